package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type action struct {
	name string
	do   func()
}

func (o *operator) actions() []action {
	return []action{
		{"change people", o.changePeople},
		{"change people", o.changePeople},
		{"hire", o.hire},
		{"dismiss", o.dismiss},
		{"move", o.move},
		{"change orders", o.changeOrders},
		{"change a country", o.changeCountry},
		{"drop a file", o.dropFile},
		{"grow a file", o.growFile},
		{"rename a file", o.renameFile},
		{"new batch", o.newBatch},
		{"touch", o.touch},
		{"cut and regrow", o.cutPeople},
		{"cut and regrow a taken file", o.cutTaken},
		{"copy the folder", o.copyFolder},
		{"rename a transfer", o.renameTransfer},
		{"rename the job", o.renameJob},
		{"respell the URL", o.respell},
		{"edit the mapping", o.editMapping},
		{"edit a row", o.editRow},
		{"edit a row", o.editRow},
		{"back up the state", o.backUpState},
		{"restore the state", o.restoreState},
		{"lose the state", o.loseState},
		{"back up the database", o.backUpDatabase},
		{"restore the database", o.restoreDatabase},
		{"back up Dataverse", o.backUpCRM},
		{"restore Dataverse", o.restoreCRM},
	}
}

func (o *operator) exportOf(region string) string {
	text := "email,name,city,title,region\n"
	for _, p := range o.people {
		if p.region == region {
			text += strings.Join([]string{p.email, p.cells["name"], p.cells["city"], p.cells["title"], region}, ",") + "\n"
		}
	}
	return text
}

func (o *operator) export() {
	for _, region := range regions {
		o.write(region+".csv", o.exportOf(region))
	}
}

// changePeople has few values, so that a cell often goes back to what it was.
func (o *operator) changePeople() {
	for range 6 {
		p, field := pickOne(o.Rand, o.people), pickOne(o.Rand, []string{"name", "city", "title"})
		p.cells[field] = fmt.Sprint(field, "-", o.IntN(3))
		o.changed(cell{p.email, field})
	}
	o.export()
}

func (o *operator) hire() {
	for _, region := range regions {
		if len(o.people) < 60 {
			p := &person{email: fmt.Sprintf("p%d@example.com", o.next()), region: region, cells: map[string]string{"name": "name-0", "city": "city-0", "title": "title-0"}}
			o.people = slices.Insert(o.people, o.IntN(len(o.people)+1), p)
		}
	}
	o.export()
}

// leave notes that a person has left a file, perhaps from its end.
func (o *operator) leave(p *person) {
	o.lostTail = true
	for _, d := range o.in {
		d.loosenRow(p.email)
	}
}

func (o *operator) spare() *person {
	p := pickOne(o.Rand, o.people)
	if strings.Count(o.exportOf(p.region), "\n") < 10 {
		return nil
	}
	return p
}

func (o *operator) dismiss() {
	for range 2 {
		if p := o.spare(); p != nil {
			o.people = slices.DeleteFunc(o.people, func(other *person) bool { return other == p })
			o.leave(p)
		}
	}
	o.export()
}

func (o *operator) move() {
	if p := o.spare(); p != nil {
		p.region = regions[1-slices.Index(regions, p.region)]
		o.leave(p)
	}
	o.export()
}

func (o *operator) changeOrders() {
	for range 6 {
		o.erp.Run(fmt.Sprintf("INSERT OR REPLACE INTO orders VALUES ('o%d', '%d', '%d', %d)", o.IntN(40), o.IntN(3), o.IntN(2), o.next()))
	}
}

func (o *operator) changeCountry() {
	o.erp.Run(fmt.Sprintf("UPDATE countries SET name = 'Country-%d' WHERE code = '%d'", o.IntN(3), o.IntN(2)))
}

func (o *operator) writeDrop(f *drop, rows []string) {
	o.write("inbox/"+f.name, "id,event\n"+strings.Join(rows, "\n")+"\n")
}

func (o *operator) addDrop(rows []string) {
	f := &drop{name: fmt.Sprintf("%06d.csv", o.next()), rows: rows}
	o.drops = append(o.drops, f)
	o.writeDrop(f, rows)
}

func (o *operator) dropFile() {
	var rows []string
	for _, id := range o.Perm(12)[:6] {
		rows = append(rows, fmt.Sprintf("k%d,e%d", id, o.next()))
	}
	o.addDrop(rows)
}

func (o *operator) growFile() {
	f := pickOne(o.Rand, o.drops)
	for range 3 {
		f.rows = append(f.rows, fmt.Sprintf("k%d,e%d", 100+o.next(), o.next()))
	}
	o.writeDrop(f, f.rows)
}

// renameFile copies one under a new name, which makes it a new file.
func (o *operator) renameFile() { o.addDrop(slices.Clone(pickOne(o.Rand, o.drops).rows[:6])) }

func (o *operator) newBatch() {
	o.unfinishedBatch = o.unfinishedBatch || o.batchPending
	o.batch, o.batchPending = nil, true
	for range 9 {
		o.batch = append(o.batch, fmt.Sprint("n", o.next()))
	}
	o.write("batch.csv", "subject\n"+strings.Join(o.batch, "\n")+"\n")
}

func (o *operator) touch() {
	for _, name := range []string{"inbox/" + pickOne(o.Rand, o.drops).name, "batch.csv", "north.csv"} {
		when := time.Now().Add(-time.Duration(o.IntN(1e6)) * time.Second)
		o.must(os.Chtimes(o.path(name), when, when))
	}
}

// cutPeople runs the job on an export that stops short, between two rows or within one. No row may change.
func (o *operator) cutPeople() {
	o.settle()
	region := pickOne(o.Rand, regions)
	whole := o.exportOf(region)
	lines := strings.SplitAfter(whole, "\n")
	cut := strings.Join(lines[:len(lines)-2-o.IntN(4)], "")
	if o.IntN(2) == 0 {
		cut = cut[:len(cut)-1-o.IntN(20)]
	}
	before := o.rows(database) + o.rows(crm)
	o.write(region+".csv", cut)
	for range 2 {
		run := o.attempt()
		if run.ProcessState.ExitCode() != 1 || !strings.Contains(run.stderr.String(), region+".csv") || o.rows(database)+o.rows(crm) != before {
			o.t.Errorf("a run on\n%s\nended with %d, or changed rows:\n%s", cut, run.ProcessState.ExitCode(), &run.stderr)
		}
		o.kill()
	}
	o.write(region+".csv", whole)
}

func (o *operator) cutTaken() {
	o.settle()
	f := pickOne(o.Rand, o.drops)
	o.writeDrop(f, f.rows[:1+o.IntN(len(f.rows)-1)])
	o.kill()
	if o.IntN(2) == 0 {
		o.attempt()
	}
	o.writeDrop(f, f.rows)
}

func (o *operator) copyFolder() {
	old := o.dir
	o.dir = o.t.TempDir()
	o.must(os.CopyFS(o.dir, os.DirFS(old)))
	if o.IntN(2) == 0 {
		o.must(os.RemoveAll(old))
	}
}

func (o *operator) renameTransfer() {
	o.renames[pickOne(o.Rand, []string{"db_north", "crm_south", "orders", "latest", "events", "db_notes", "crm_notes"})] = o.next()
	o.writeJob()
}

func (o *operator) renameJob() {
	if o.IntN(2) == 0 {
		o.must(os.Remove(o.path(o.file)))
		o.file = fmt.Sprintf("job%d.yaml", o.next())
	} else {
		o.name = pickOne(o.Rand, []string{"", fmt.Sprint("Nightly ", o.next())})
	}
	o.writeJob()
}

func (o *operator) respell() {
	if strings.Contains(o.warehouse.URL, "127.0.0.1") {
		o.host = map[string]string{"127.0.0.1": "localhost", "localhost": "127.0.0.1"}[o.host]
		o.forget(database)
		o.writeJob()
	}
}

func (o *operator) editMapping() {
	o.titles = !o.titles
	o.writeJob()
}

func (o *operator) editRow() {
	p, field, value := pickOne(o.Rand, o.people), pickOne(o.Rand, []string{"name", "city"}), fmt.Sprint(editPrefix, o.next())
	if strings.Contains(o.rows(database), p.email) {
		o.warehouse.Run(fmt.Sprintf("UPDATE people SET %s = '%s' WHERE email = '%s'", field, value, p.email))
		o.edited(database, cell{p.email, field}, value)
	}
	for _, row := range o.crm.Load().Rows("contact") {
		if row["emailaddress1"] == p.email {
			o.must(o.crm.Load().Edit("contact", row["contactid"].(string), map[string]any{contactColumns[field]: value}))
			o.edited(crm, cell{p.email, field}, value)
		}
	}
}

// backups are the latest of each, and what the model said of their notes.
type backups struct {
	state, crm string
	database   bool
	notes      [2]map[string]bool
	// replacedAs is the job's identity when its state was first lost since the backup, if it has been.
	replacedAs string
	// tainted is set once the state has forgotten anything since the database's backup.
	tainted bool
}

func (o *operator) identity() string { return fmt.Sprint(o.dir, o.file, o.name, o.renames) }

func (o *operator) copyOf(dir string) string {
	copied := filepath.Join(o.t.TempDir(), "copy")
	o.must(os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func (o *operator) replaceDir(dir, with string) {
	o.must(os.RemoveAll(dir))
	o.must(os.CopyFS(dir, os.DirFS(with)))
}

// forget notes that the state no longer knows all that it has sent to a destination.
func (o *operator) forget(to int) {
	o.in[to].extras, o.in[to].unsure, o.lostTail = true, true, true
	if to == database {
		o.in[to].loosen() // a database is compared and overwritten, as it is with no mirror
		o.backups.tainted = true
	}
}

func (o *operator) backUpState() {
	if _, err := os.Stat(o.path(".sluice")); err == nil {
		o.backups.state, o.backups.replacedAs = o.copyOf(o.path(".sluice")), ""
	}
}

func (o *operator) restoreState() {
	if o.backups.state != "" {
		o.replaceDir(o.path(".sluice"), o.backups.state)
		o.unfinishedBatch = true
		// Nothing on the machine links this state to one that took its place under other names.
		if o.backups.replacedAs != "" && o.backups.replacedAs != o.identity() {
			o.in[crm].loosen()
		}
		o.forget(database)
		o.forget(crm)
	}
}

func (o *operator) loseState() {
	o.must(os.RemoveAll(o.path(".sluice")))
	o.unfinishedBatch, o.backups.replacedAs = true, cmp.Or(o.backups.replacedAs, o.identity())
	o.forget(database)
	o.forget(crm)
}

var warehouseTables = []string{"people", "orders", "latest", "events", "notes", "sluice_ledger"}

func (o *operator) backUpDatabase() {
	for _, table := range warehouseTables {
		o.warehouse.Run("DROP TABLE IF EXISTS backup_"+table, "CREATE TABLE backup_"+table+" AS SELECT * FROM "+table)
	}
	o.backups.database, o.backups.tainted, o.backups.notes[database] = true, o.in[database].extras, maps.Clone(o.in[database].notes)
}

func (o *operator) restoreDatabase() {
	if !o.backups.database {
		return
	}
	for _, table := range warehouseTables {
		o.warehouse.Run("DELETE FROM "+table, "INSERT INTO "+table+" SELECT * FROM backup_"+table)
	}
	d := o.in[database]
	d.loosen()
	d.notes, d.extras = maps.Clone(o.backups.notes[database]), d.extras || o.backups.tainted
	o.unfinishedBatch, o.lostTail = true, true
}

func (o *operator) backUpCRM() {
	o.settle()
	o.backups.crm, o.backups.notes[crm] = o.copyOf(o.crmDir), maps.Clone(o.in[crm].notes)
}

func (o *operator) restoreCRM() {
	if o.backups.crm == "" {
		return
	}
	o.settle()
	o.must(o.crm.Load().Close())
	o.replaceDir(o.crmDir, o.backups.crm)
	o.openCRM()
	o.forget(crm)
	o.in[crm].loosen()
	o.in[crm].notes, o.in[crm].restored = maps.Clone(o.backups.notes[crm]), true
	o.settle()
}
