package draft

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/words"
)

func quote(s, mark string) string { return mark + strings.ReplaceAll(s, mark, mark+mark) + mark }

// sourceValue returns what gives a field a source column, whose name may look like a formula.
func sourceValue(name string) string {
	if strings.HasPrefix(name, "=") {
		return "=" + quote(name, `"`)
	}
	return name
}

// bare is compiled only when it is needed. Its classes of letters would slow the start of every command.
var bare = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL_/][\pL\pN_./-]*( [\pL\pN_./-]+)*$`) })

// scalar spells text for YAML, so that it stays text wherever it stands.
func scalar(text string) string { return literal(strings.ReplaceAll(text, "${", "$${")) }

// literal is scalar for text whose ${NAME} is meant as one.
func literal(text string) string {
	if bare().MatchString(text) {
		return text
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) && strings.Contains(text, `"`) {
		return quote(text, "'")
	}
	var b strings.Builder
	out := json.NewEncoder(&b)
	out.SetEscapeHTML(false)
	_ = out.Encode(text) // text always encodes
	return strings.TrimSpace(b.String())
}

func list(items []string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = scalar(item)
	}
	return "[" + strings.Join(spelled, ", ") + "]"
}

// A page is the draft's text.
type page struct{ bytes.Buffer }

// line writes a setting, a comment or both.
func (p *page) line(depth int, setting, comment string) {
	const commentsAt = 44
	text := strings.Repeat("  ", depth) + setting
	if comment != "" && setting != "" {
		text += strings.Repeat(" ", max(commentsAt-utf8.RuneCountInString(text), 2))
	}
	if comment != "" {
		text += "# " + words.Printable(comment)
	}
	p.WriteString(text + "\n")
}

func (d *drafter) text() []byte {
	var p page
	p.line(0, "", "A draft. Read the comments, then try it with: sluice run JOB --dry-run")
	for _, why := range d.LeftOut {
		p.line(0, "", "Left out: "+why)
	}
	p.line(0, "\nconnections:", "")
	if d.From.Store != nil {
		d.connection(&p, From, d.From)
	}
	d.connection(&p, To, d.To)
	p.line(0, "\ntransfers:", "")
	for i, t := range d.transfers {
		if i > 0 {
			p.WriteString("\n")
		}
		d.transfer(&p, t)
	}
	return p.Bytes()
}

// password matches a URL up to its password, and then that.
var password = regexp.MustCompile(`(?i)^([a-z+]+://[^/:@?]*:)(.*)(@[^@]*)$|([?&;](?:password|pwd|sig)=)([^&;]*)`)

// withoutSecret returns a location with a variable in place of its password.
func withoutSecret(location, variable string) (safe, comment string) {
	safe = password.ReplaceAllStringFunc(location, func(match string) string {
		m := password.FindStringSubmatch(match)
		if secret := m[2] + m[5]; secret == "" || strings.HasPrefix(secret, "${") && strings.HasSuffix(secret, "}") {
			return match
		}
		comment = "set " + variable + " to the password"
		return m[1] + m[4] + "${" + variable + "}" + m[3]
	})
	return safe, comment
}

func (d *drafter) connection(p *page, name string, e End) {
	location, comment := d.location(name, e)
	p.line(1, name+": "+literal(location), comment)
}

// location returns an end's as the draft has it, and what to say of that.
func (d *drafter) location(name string, e End) (location, comment string) {
	location = e.Location
	if job.Scheme(location) == "sqlite" {
		location = "sqlite:" + d.path(strings.TrimPrefix(location[len("sqlite:"):], "//"))
	}
	if before, rest, ok := strings.Cut(location, "metadata="); ok && job.Scheme(location) == "dataverse+sim" {
		location = before + "metadata=" + d.path(rest)
	}
	return withoutSecret(location, strings.ToUpper(name)+"_PASSWORD")
}

// path returns a path that holds wherever the draft is kept.
func (d *drafter) path(typed string) string {
	if job.Scheme(typed) != "" || strings.HasPrefix(typed, "${") {
		safe, _ := withoutSecret(typed, "SOURCE_SIGNATURE")
		return safe
	}
	path := (&job.Job{Dir: d.From.Dir}).Path(typed)
	if relative, err := filepath.Rel(d.Dir, path); d.Dir != "" && err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	return filepath.ToSlash(path)
}

func (d *drafter) transfer(p *page, t *transfer) {
	p.line(1, scalar(t.name)+":", words.Plural(t.rows+t.unsplit, "row"))
	if t.isFile() {
		p.line(2, "from: {file: "+literal(d.path(t.file.Path))+settings(t.file.FileOptions)+"}", "")
	} else {
		p.line(2, "from: {connection: "+From+", table: "+scalar(t.table)+"}", "")
	}
	comment := ""
	if t.to.Schema == nil {
		comment = "the run creates it"
	}
	p.line(2, "to: {connection: "+To+", table: "+scalar(t.to.Place.Table)+"}", comment)
	var key []string
	for _, c := range t.key {
		key = append(key, c.name(t))
	}
	switch {
	case len(t.key) == 1 && t.key[0] == t.exportedID():
		comment = "the id that the rows were exported with"
	case t.outline.Keys == nil:
		comment = "unique in these rows; check that it always is"
	default:
		comment = ""
	}
	if t.linked {
		p.line(2, "link: {system: "+From+", id: "+scalar(sourceValue(t.key[0].Name))+"}", "name the system before the first run: another name makes other rows")
	} else if key != nil {
		p.line(2, "key: "+list(key), comment)
	}
	if t.unsplit > 0 {
		p.line(2, "", words.Plural(t.unsplit, "row")+" cannot be split into columns, and will be rejected.")
	}
	if slices.ContainsFunc(t.columns, (*column).needsZone) {
		p.line(2, "", "TODO: some times have no zone. Say which they are in, as with timezone: Europe/Berlin")
	}
	for _, note := range t.notes {
		p.line(2, "", note)
	}
	t.fields(p)
	t.types(p)
}

// settingOrder has those that are spelled first, from the file as a whole down to its values.
var settingOrder = strings.Fields("format sheet encoding delimiter quote escape rows header_row names footer_rows nulls")

// settings spells those that are set, each after a comma.
func settings(o job.FileOptions) (text string) {
	rank := func(s job.FileSetting) int {
		return cmp.Or(slices.Index(settingOrder, s.Key)+1, len(settingOrder)+1)
	}
	given := slices.DeleteFunc(o.Settings(), func(s job.FileSetting) bool { return !s.Given })
	slices.SortStableFunc(given, func(a, b job.FileSetting) int { return rank(a) - rank(b) })
	for _, s := range given {
		switch value := s.Value.(type) {
		case *string:
			text += ", " + s.Key + ": " + scalar(*value)
		case *[]string:
			text += ", " + s.Key + ": " + list(*value)
		case **int:
			text += ", " + s.Key + ": " + strconv.Itoa(**value)
		}
	}
	return text
}

func (c *column) needsZone() bool { return c.to != nil && c.refusals[convert.ErrNoZone.Msg] > 0 }

func (t *transfer) fields(p *page) {
	p.line(2, "fields:", "")
	for _, c := range t.columns {
		if c.name(t) == "" {
			continue
		}
		value := scalar(sourceValue(c.Name))
		if c.parent != nil {
			value = c.parent.spell()
		}
		p.line(3, literal(c.name(t))+": "+value, strings.Join(t.remarks(c), "; "))
	}
	for _, c := range t.columns {
		if c.name(t) == "" && !(t.linked && c == t.key[0]) {
			p.line(3, "", fmt.Sprintf("Not mapped: %s (%s): %s", c.Name, strings.Join(t.remarks(c), "; "), c.why))
		}
	}
	for _, f := range t.to.Schema {
		if f.Needed && !slices.ContainsFunc(t.columns, func(c *column) bool { return c.name(t) == f.Name }) {
			p.line(3, "", "TODO: a new row needs "+f.Name)
		}
	}
}

func (r *reference) spell() string {
	names := []string{r.to.name}
	for _, other := range r.also {
		names = append(names, other.name)
	}
	oneOrList := func(items []string) string {
		if len(items) == 1 {
			return scalar(items[0])
		}
		return list(items)
	}
	return fmt.Sprintf("{ref: %s, key: %s}", oneOrList(names), oneOrList(r.key))
}

// remarks are what the profile has to say of a column.
func (t *transfer) remarks(c *column) (remarks []string) {
	switch filled := c.filled - c.blank; {
	case filled == 0 && t.rows > 0:
		remarks = append(remarks, "always empty")
	case filled+c.unreadable < t.rows:
		remarks = append(remarks, fmt.Sprintf("filled in %s", words.Grouped(filled)))
	case c.name(t) == "":
		remarks = append(remarks, "always filled")
	}
	if c.name(t) == "" && c.longest > 0 {
		return append(remarks, "up to "+words.Plural(int64(c.longest), "character"))
	}
	if c.unreadable > 0 {
		remarks = append(remarks, words.Plural(c.unreadable, "value")+" cannot be read")
	}
	for _, cause := range slices.Sorted(maps.Keys(c.refusals)) {
		if cause != convert.ErrNoZone.Msg {
			remarks = append(remarks, fmt.Sprintf("rejects %s: %s", words.Plural(c.refusals[cause], "row"), cause))
		}
	}
	if _, doubt := c.proposedType(slices.Contains(t.key, c)); doubt != "" {
		remarks = append(remarks, doubt)
	}
	return remarks
}

func (t *transfer) types(p *page) {
	started := false
	for _, c := range t.columns {
		// A reference takes the type of its parent's key.
		if name, _ := c.proposedType(slices.Contains(t.key, c)); name != "" && c.parent == nil {
			if !started {
				p.line(2, "types:", "")
			}
			p.line(3, literal(c.Name)+": "+literal(name), "")
			started = true
		}
	}
}
