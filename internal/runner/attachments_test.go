package runner

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/simulator"
)

func (w *world) binary(name, content string) {
	w.Helper()
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o666); err != nil {
		w.Fatal(err)
	}
}

func encoded(content string) string { return base64.StdEncoding.EncodeToString([]byte(content)) }

func TestAnEmptyAttachmentVerifiesAndIsUndone(t *testing.T) {
	eachQuirk(t, func(w *world) {
		w.transfer = "to: {connection: crm, table: annotation}, fields: {filename: Name, documentbody: {file: Name}}"
		w.binary("empty.txt", "")
		w.write("Name", "empty.txt")
		w.run(counts{Created: 1})
		w.verifies("")
		w.undo(apply, "people 1/0/0/0")
	})
}

func TestAnEmailTakesItsAttachmentsBeforeItIsSent(t *testing.T) {
	eachQuirk(t, func(w *world) {
		w.transfers = `
  mail: {from: in.csv, ` + into("email", "subject") + `, fields: {subject: Subject, statuscode: "='Sent'"}}
  files: {from: in.csv, ` + into("activitymimeattachment", "[objectid, filename]") + `, fields: {objectid: {ref: mail, key: Subject}, filename: File, body: {file: File}}}`
		w.binary("a.bin", "\x00\xff")
		w.binary("b.bin", "")
		w.write("Subject,File", "One,a.bin", "Two,b.bin")
		w.runAll(plain, counts{Created: 2}, counts{Created: 2})
		w.expect("a.bin/email/2 b.bin/email/0", "activitymimeattachment", "filename", "objecttypecode", "filesize")
		w.verifies("")
		w.undo(apply, "mail 2/0/0/0 files 2/0/0/0")
	})
}

var picture = "GIF89a" + strings.Repeat("pixels", 20)

func TestFileAndImageColumns(t *testing.T) {
	eachQuirk(t, func(w *world) {
		w.transfer = into("new_vessel", "new_hull") + ", fields: {new_hull: Hull, new_plan: {file: Plan}, new_plan_name: Plan, new_photo: {file: Photo}, statecode: State}"
		columns := []string{"new_hull", "new_plan_name", "new_plan", "new_photo"}
		w.binary("plan.pdf", "one")
		w.binary("Übersicht 2.pdf", "one")
		w.binary("photo.gif", picture)
		w.write("Hull,Plan,Photo,State", "A,./plan.pdf,photo.gif,1", "B,,,0", "C,plan.pdf,,0")
		w.run(counts{Created: 3})
		first := "A/plan.pdf/" + encoded("one") + "/" + encoded(picture) + " B/-/-/- C/plan.pdf/" + encoded("one") + "/-"
		w.expect(first, "new_vessel", columns...)
		w.verifies("")
		w.run(counts{Unchanged: 3}, full)

		w.binary("plan.pdf", "two")
		w.write("Hull,Plan,Photo,State", "A,,,1", "B,plan.pdf,,0", "C,Übersicht 2.pdf,,0")
		w.run(counts{Updated: 3})
		w.expect("A/-/-/- B/plan.pdf/"+encoded("two")+"/- C/Übersicht 2.pdf/"+encoded("one")+"/-", "new_vessel", columns...)
		w.undo(apply, "people 0/3/0/0")
		w.expect(first, "new_vessel", columns...)
	})
}

func TestAFileThatItsColumnCannotTakeIsRejectedBeforeItsRowIsCreated(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = into("new_vessel", "new_hull") + ", fields: {new_hull: Hull, new_plan: {file: Plan}, new_plan_name: Name, new_photo: {file: Photo}}"
		w.binary("text", "no picture")
		w.binary("huge", picture+strings.Repeat(" ", 10<<20))
		w.write("Hull,Plan,Name,Photo", "A,,,text", "B,,,huge", "C,text,,", "D,,name.txt,")
		w.run(counts{Rejected: 4})
		w.expectReject("people", 0, "GIF, JPEG, BMP or PNG")
		w.expectReject("people", 2, "a file and its name")
		w.transfer = strings.Replace(w.transfer, "key: new_hull", "key: new_plan_name", 1)
		w.fails("cannot be in the key")
	})
}

func TestAThumbnailIsLoadedButNotCompared(t *testing.T) {
	inWorld(t, simulator.Config{}, func(w *world) {
		w.transfer = into("account", "name") + ", fields: {name: Name, entityimage: {file: Logo}}"
		w.binary("logo.gif", picture)
		w.write("Name,Logo", "A,logo.gif")
		if notes := w.run(counts{Created: 1}).Notes; notes != nil {
			w.Errorf("notes: %q", notes)
		}
		w.expect(encoded(picture[:48]), "account", "entityimage")
		w.verifies("")
		w.undo(apply, "people 1/0/0/0")
	})
}

func TestFilesSurviveKillsAndFaults(t *testing.T) {
	for seed := range uint64(4) {
		inWorld(t, stormy(seed), func(w *world) {
			w.transfer = into("new_vessel", "new_hull") + ", fields: {new_hull: Hull, new_plan: {file: Plan}}"
			w.binary("plan", "%PDF-1.7")
			w.write("Hull,Plan", "A,plan", "B,plan", "C,plan", "D,plan", "E,plan", "F,plan")
			for i := range 3 {
				w.kill(time.Duration(3+2*i)*time.Second, Options{})
			}
			w.finish(plain)
			w.expect(strings.TrimSpace(strings.Repeat("new_plan.pdf/"+encoded("%PDF-1.7")+" ", 6)), "new_vessel", "new_plan_name", "new_plan")
		})
	}
}

func TestAFileFollowsItsRowThroughClosingAndReopening(t *testing.T) {
	tables := simulator.BuiltinTables()
	task := tables[slices.IndexFunc(tables, func(t simulator.Table) bool { return t.Name == "task" })]
	task.Columns = append(task.Columns, simulator.Column{Name: "new_scan", Type: simulator.File, MaxKB: 1})
	inWorld(t, simulator.Config{Tables: []simulator.Table{task}}, func(w *world) {
		w.transfer = into("task", "subject") + ", fields: {subject: \"='A'\", statecode: State, new_scan: {file: Scan}}"
		w.binary("one", "1")
		w.binary("two", "2")
		for _, step := range []struct {
			source, want string
			counts       counts
		}{
			{"Completed,one", "1/" + encoded("1"), counts{Created: 1}},
			{"Canceled,one", "2/" + encoded("1"), counts{Updated: 1}},
			{"Canceled,two", "2/" + encoded("1"), counts{Rejected: 1}},
			{"Open,two", "0/" + encoded("2"), counts{Updated: 1}},
		} {
			w.write("State,Scan", step.source)
			w.run(step.counts)
			w.expect(step.want, "task", "statecode", "new_scan")
		}
	})
}
