package draft

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/words"
)

const (
	usersTable   = "systemuser"
	usersAddress = "internalemailaddress"
	usersMap     = "users"
	usersPrefix  = "005"
)

// isUsers reports whether a table holds Dataverse's users, who come from Entra ID and are never loaded.
func isUsers(table string) bool { return strings.EqualFold(table, usersTable) }

var errUsers = fault.Invalidf(fault.Pos{}, "users cannot be loaded into %s: they come from Entra ID", usersTable).
	WithFix("refer to those that are there, as in ownerid: {table: systemuser, match: internalemailaddress, key: Owner}")

// mapFields gives a load its recipe's fields, and then the other columns whose names or labels say where they go.
func (m *migration) mapFields(l *load) {
	common := commonFields
	if l.id != "" { // its rows are not the file's, and have no owner or date
		common = "transactioncurrencyid CurrencyIsoCode"
	}
	for line := range strings.Lines(common + "\n" + l.recipe.fields) {
		if name, source, ok := strings.Cut(strings.TrimSpace(line), " "); ok {
			m.addField(l, name, source)
		}
	}
	if !m.canRead(l, l.where) {
		l.where = ""
	}
	if deleted := l.from.column("IsDeleted"); deleted != nil && deleted.values["1"]+deleted.values["true"] > 0 {
		l.where = strings.TrimSuffix("=not "+deleted.name+" and "+strings.TrimPrefix(l.where, "="), " and ")
	}
	if l.isByProduct() {
		return
	}
	for _, c := range l.from.columns {
		if !l.used[c] && c.filled > 0 && !slices.Contains(bookkeeping, c.name) {
			m.addByName(l, c)
		}
	}
}

// isByProduct reports whether the load only serves others, and so takes no more than its recipe names.
func (l *load) isByProduct() bool { return l.id != "" || l.table == "list" }

func (m *migration) addByName(l *load, c *objectColumn) {
	name := strings.TrimSuffix(c.name, "__c")
	i, _ := best(len(l.to.Schema), func(i int) int {
		named := endpoint.Named{Name: l.to.Schema[i].Name}
		if k := slices.IndexFunc(l.labels, func(n endpoint.Named) bool { return n.Name == named.Name }); k >= 0 {
			named = l.labels[k]
		}
		// A state decides whether a row can still be changed, so a likeness of names is not enough for it.
		if l.to.Rules[named.Name].Waits != nil {
			return 0
		}
		return likeness(name, named, true)
	})
	if i >= 0 && l.to.Schema[i].Name != l.to.ID {
		m.addField(l, l.to.Schema[i].Name, c.name)
	}
}

// addField maps a column, if the table has it free and the file has something to put in it.
func (m *migration) addField(l *load, name, source string) {
	i := l.to.Schema.Index(name)
	if i < 0 || l.to.Schema[i].ReadOnly != "" || slices.ContainsFunc(l.fields, func(f draftField) bool { return f.name == name }) {
		return
	}
	var value string
	switch to, c := l.to.Schema[i], l.from.column(source); {
	case strings.HasPrefix(source, "="):
		value = m.formula(l, to, source)
	case name == "transactioncurrencyid" && c != nil:
		l.used[c], value = true, "{table: transactioncurrency, match: isocurrencycode, key: "+scalar(c.name)+"}"
	case to.Targets != nil:
		value = m.references(l, to, strings.Fields(source))
	case c != nil && c.filled > 0:
		l.used[c], value = true, m.plain(l, to, c)
	}
	if value != "" {
		l.fields = append(l.fields, draftField{name, value})
	}
}

// plain spells a column that is copied, through a value map if some of its values are no choices.
func (m *migration) plain(l *load, to data.Field, c *objectColumn) string {
	if to.Choices == nil || to.Kind == data.Bool || c.many {
		m.cuts = m.cuts || to.Kind == data.Text && to.Length > 0 && c.longest > to.Length
		// An amount may have only the places of its row's currency.
		byCurrency := to.Unit != "" && l.from.column("CurrencyIsoCode") != nil
		m.rounds = m.rounds || c.places > 0 && (to.Kind == data.Int || to.Precision > 0 && c.places > to.Scale || byCurrency)
		return scalar(sourceValue(c.name))
	}
	counts, separator := c.values, ""
	if to.Kind == data.Text {
		counts, separator = map[string]int64{}, ", ';'"
		for list, n := range c.values {
			for item := range strings.SplitSeq(list, ";") {
				counts[strings.TrimSpace(item)] += n
			}
		}
	}
	rows, needed := choiceRows(to, counts)
	if !needed {
		return scalar(sourceValue(c.name))
	}
	return scalar(fmt.Sprintf("=Map('%s', %s%s)", m.addMap(l, c, rows), inFormula(c.name), separator))
}

// choiceRows drafts a map of values, the commonest first. It is needed unless each is a choice as it is.
func choiceRows(to data.Field, counts map[string]int64) (rows []valuemap.Row, needed bool) {
	converter := convert.New(to, convert.Options{})
	isChoice := func(value string) bool {
		_, err := converter.Convert(data.TextValue(value))
		return value != "" && err == nil
	}
	values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for _, value := range values {
		row := valuemap.Row{From: value, To: value, Note: words.Plural(counts[value], "row")}
		switch {
		case value == "":
			continue
		case isChoice(value):
		case isChoice(sameChoices[value]):
			row.To, needed = sameChoices[value], true
		default:
			row.To, needed = valuemap.Unfilled, true
			row.Note += "; " + adviceOn(value, to)
		}
		rows = append(rows, row)
	}
	return rows, needed
}

// adviceOn lists the choices that a value could become, if they fit in a spreadsheet's cell.
func adviceOn(value string, f data.Field) string {
	var labels []string
	for _, c := range f.Choices {
		labels = append(labels, c.Labels...)
	}
	if len(labels) > 50 {
		return fault.Suggest(value, labels)
	}
	return "use one of: " + strings.Join(labels, "; ")
}

// addMap returns the name of a map of those rows, which it adds unless another load has.
func (m *migration) addMap(l *load, c *objectColumn, rows []valuemap.Row) string {
	for _, name := range []string{fold(strings.TrimSuffix(c.name, "__c")), fold(l.from.name) + "_" + fold(c.name), l.name + "_" + fold(c.name)} {
		i := slices.IndexFunc(m.maps, func(other valueMap) bool { return other.name == name })
		switch {
		case i >= 0 && slices.Equal(m.maps[i].rows, rows):
			return name
		case i < 0 && name != usersMap:
			m.maps = append(m.maps, valueMap{name, rows})
			return name
		}
	}
	panic("a load has two columns of one name")
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func inFormula(column string) string {
	if plainName.MatchString(column) {
		return column
	}
	return quote(column, `"`)
}

var (
	// formulaPart matches a recipe's text in quotes, or a name with any bracket after it.
	formulaPart = regexp.MustCompile(`'[^']*'|\b[A-Z]\w*\(?`)
	lookedUp    = regexp.MustCompile(`DBLookup\('SOURCEDS', '(\w+)'`)
)

// canRead reports whether the export has every column and file that a recipe's formula names. If so, those count as used.
func (m *migration) canRead(l *load, formula string) bool {
	var columns []*objectColumn
	for _, part := range formulaPart.FindAllString(formula, -1) {
		if !strings.HasPrefix(part, "'") && !strings.HasSuffix(part, "(") {
			columns = append(columns, l.from.column(part))
		}
	}
	if slices.Contains(columns, nil) || slices.ContainsFunc(lookedUp.FindAllStringSubmatch(formula, -1), func(table []string) bool { return m.object(table[1]) == nil }) {
		return false
	}
	for _, c := range columns {
		l.used[c] = true
	}
	return true
}

// formula spells a recipe's formula for this export, or returns "" if it cannot be computed.
func (m *migration) formula(l *load, to data.Field, formula string) string {
	if !m.canRead(l, formula) {
		return ""
	}
	formula = m.forThisExport(formula)
	if !strings.Contains(formula, "{folder}") {
		return scalar(formula)
	}
	// A field can read only the files under the job's folder.
	folder, err := filepath.Rel(cmp.Or(m.Dir, m.From.Dir), filepath.Dir((&job.Job{Dir: m.From.Dir}).Path(l.from.file.Path)))
	if err != nil || !filepath.IsLocal(folder) {
		folder = "."
	}
	if m.Dir == "" || folder == "." && m.path(l.from.file.Path) != filepath.Base(l.from.file.Path) {
		l.remarks = append(l.remarks, "The path in "+to.Name+" starts at the job's folder, which must hold those files")
	}
	folder = strings.TrimPrefix(filepath.ToSlash(folder)+"/", "./")
	return "{file: " + scalar(strings.ReplaceAll(formula, "{folder}", strings.ReplaceAll(folder, "'", "''"))) + "}"
}

// forThisExport spells the files that a formula looks in, and true, as the export does.
func (m *migration) forThisExport(formula string) string {
	yes := "1"
	if versions := m.object("ContentVersion"); versions != nil && versions.column("IsLatest") != nil && versions.column("IsLatest").values["true"] > 0 {
		yes = "true"
	}
	formula = strings.ReplaceAll(formula, "{yes}", yes)
	return lookedUp.ReplaceAllStringFunc(formula, func(start string) string {
		file := filepath.Base(m.object(lookedUp.FindStringSubmatch(start)[1]).file.Path)
		return "DBLookup('SOURCEDS', " + quote(strings.TrimSuffix(file, ".csv"), "'")
	})
}
