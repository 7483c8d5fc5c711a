package draft

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/words"
)

// lineWidth is where a migration's lists of fields are wrapped.
const lineWidth = 160

// wrapped writes the entries of a mapping in braces, on as few lines as fit.
func (p *page) wrapped(depth int, key string, entries []string) {
	line, indent := key+" {", 2*depth
	for i, entry := range entries {
		end := ", "
		if i == len(entries)-1 {
			end = "}"
		}
		if i > 0 && indent+len(line)+len(entry)+1 > lineWidth {
			p.line(indent/2, strings.TrimSuffix(line, " "), "")
			line, indent = "", 2*depth+2
		}
		line += entry + end
	}
	p.line(indent/2, line, "")
}

func (m *migration) text() ([]byte, error) {
	var p page
	p.line(0, "", "A draft from a Salesforce export. Replace each "+valuemap.Unfilled+" in its maps, then try it with: sluice run JOB --dry-run")
	for _, why := range slices.Concat(m.LeftOut, m.leftOut) {
		p.line(0, "", "Left out: "+why)
	}
	if m.cuts || m.rounds {
		p.line(0, "", "Some values do not fit their columns. The defaults adjust them, and each run says how many.")
	}
	location, comment := m.location(To, m.To)
	p.line(0, "connections: {crm: "+literal(location)+"}", comment)
	p.wrapped(0, "defaults:", m.defaults())
	if err := m.writeMaps(&p); err != nil {
		return nil, err
	}
	shared := m.sharedFields()
	for _, s := range shared {
		p.wrapped(0, "x-"+s.name+": &"+s.name, entriesOf(s.fields))
	}
	p.line(0, "transfers:", "")
	for _, l := range m.loads {
		m.writeLoad(&p, l, shared)
	}
	return p.Bytes(), nil
}

// sharedOptions returns the file settings that the draft gives as defaults: those of the first file.
func (m *migration) sharedOptions() job.FileOptions {
	o := m.loads[0].from.file.FileOptions.Only(func(key string) bool { return key != "sheet" && key != "format" })
	o.Nulls = append(slices.Clone(o.Nulls), noSalesforceID)
	return o
}

func (m *migration) defaults() []string {
	entries := []string{"to: {connection: crm}", "link: {system: salesforce, id: Id}", "timezone: UTC", strings.TrimPrefix(settings(m.sharedOptions()), ", ")}
	if m.cuts {
		entries = append(entries, "too_long: truncate")
	}
	if m.rounds {
		entries = append(entries, "too_precise: round")
	}
	return entries
}

// writeMaps saves each map as a file or, in a draft that is only printed, lists its values.
func (m *migration) writeMaps(p *page) error {
	if m.maps == nil {
		return nil
	}
	var files []string
	if m.SaveMap == nil {
		p.line(0, "maps:", "")
	}
	for _, drafted := range m.maps {
		if m.SaveMap == nil {
			var entries []string
			for _, r := range drafted.rows {
				entries = append(entries, literal(r.From)+": "+scalar(r.To))
			}
			entries[len(entries)-1] += "}"
			p.wrapped(1, drafted.name+": {values:", entries)
			continue
		}
		path, err := m.SaveMap(drafted.name, drafted.rows)
		if err != nil {
			return err
		}
		files = append(files, drafted.name+": "+scalar(path))
	}
	if files != nil {
		p.wrapped(0, "maps:", files)
	}
	return nil
}

// An anchor is fields that several loads have, and that the draft spells once.
type anchor struct {
	name   string
	fields []draftField
}

func (a anchor) isIn(l *load) bool {
	return !slices.ContainsFunc(a.fields, func(f draftField) bool { return !slices.Contains(l.fields, f) })
}

func (m *migration) sharedFields() (shared []anchor) {
	for _, group := range [][]string{{"audit", "ownerid", "createdby", "overriddencreatedon"}, {"currency", "transactioncurrencyid"}, {"regarding", "regardingobjectid"}} {
		a := anchor{name: group[0]}
		for _, l := range m.loads {
			own := slices.DeleteFunc(slices.Clone(l.fields), func(f draftField) bool { return !slices.Contains(group[1:], f.name) })
			if len(own) > len(a.fields) {
				a.fields = own
			}
		}
		if users := slices.DeleteFunc(slices.Clone(m.loads), func(l *load) bool { return !a.isIn(l) }); a.fields != nil && len(users) > 1 {
			shared = append(shared, a)
		}
	}
	return shared
}

func entriesOf(fields []draftField) (entries []string) {
	for _, f := range fields {
		entries = append(entries, f.name+": "+f.value)
	}
	return entries
}

func (m *migration) writeLoad(p *page, l *load, shared []anchor) {
	p.line(1, scalar(l.name)+":", m.remarksOn(l))
	from := literal(m.path(l.from.file.Path))
	if own := settings(l.from.file.FileOptions.Only(func(key string) bool { return key == "sheet" || key == "format" })); own != "" {
		from = "{file: " + from + own + "}"
	}
	p.line(2, "from: "+from, "")
	switch {
	case l.relationship != "":
		p.line(2, "to: {relationship: "+l.relationship+"}", "")
	case l.name != l.table:
		p.line(2, "to: {table: "+l.table+"}", "")
	}
	if l.id != "" {
		p.line(2, "link: {system: salesforce, id: "+scalar(l.id)+"}", "")
	}
	if l.where != "" {
		p.line(2, "where: "+scalar(l.where), "")
	}
	var aliases, entries []string
	fields := slices.Clone(l.fields)
	for _, a := range shared {
		if a.isIn(l) {
			aliases = append(aliases, "*"+a.name)
			fields = slices.DeleteFunc(fields, func(f draftField) bool { return slices.Contains(a.fields, f) })
		}
	}
	if len(aliases) == 1 {
		entries = []string{"<<: " + aliases[0]}
	} else if aliases != nil {
		entries = []string{"<<: [" + strings.Join(aliases, ", ") + "]"}
	}
	if entries = append(entries, entriesOf(fields)...); entries != nil {
		p.wrapped(2, "fields:", entries)
	}
}

// remarksOn says how many rows a load reads, and what it leaves behind.
func (m *migration) remarksOn(l *load) string {
	var unmapped []string
	for _, c := range l.from.columns {
		used := slices.ContainsFunc(m.loads, func(other *load) bool { return other.used[c] })
		if !used && c.filled > 0 && !l.isByProduct() && !slices.ContainsFunc(bookkeeping, func(name string) bool { return strings.EqualFold(name, c.name) }) {
			unmapped = append(unmapped, c.name)
		}
	}
	remarks := append([]string{words.Plural(l.from.rows, "row")}, l.remarks...)
	if unmapped != nil {
		remarks = append(remarks, "Not mapped: "+strings.Join(unmapped, ", "))
	}
	return strings.Join(remarks, ". ")
}
