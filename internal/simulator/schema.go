package simulator

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
)

// A form is how a type's values are written and compared.
type form int

const (
	textForm form = iota + 1
	wholeForm
	decimalForm
	boolForm
	timeForm
	guidForm
	listForm
)

// types holds each type's form and the platform's bounds for it.
var types = map[Type]struct {
	form      form
	min, max  string
	maxLength int
}{
	Text:        {form: textForm, maxLength: 4000},
	Memo:        {form: textForm, maxLength: 1 << 20},
	Integer:     {form: wholeForm, min: "-2147483648", max: "2147483647"},
	BigInt:      {form: wholeForm, min: "-9223372036854775808", max: "9223372036854775807"},
	Decimal:     {form: decimalForm, min: "-100000000000", max: "100000000000"},
	Float:       {form: decimalForm, min: "-100000000000", max: "100000000000"},
	Money:       {form: decimalForm, min: "-922337203685477", max: "922337203685477"},
	Boolean:     {form: boolForm},
	DateTime:    {form: timeForm},
	Picklist:    {form: wholeForm},
	MultiSelect: {form: listForm},
	State:       {form: wholeForm},
	Status:      {form: wholeForm},
	GUID:        {form: guidForm},
	Lookup:      {form: guidForm},
	Customer:    {form: guidForm},
	Owner:       {form: guidForm},
	PartyList:   {},
	EntityName:  {form: textForm, maxLength: 64},
	File:        {form: textForm},
	Image:       {form: textForm},
}

// A column is a Column made ready for use.
type column struct {
	Column
	form     form
	property string // its name in the Web API
	tag      uint32 // marks its value in a row; taken from the name, so stored rows outlive schema changes
	place    place
	parts    []*column // the columns of Joins
	quirks   *Quirks

	targets []*table // the tables of Targets
	kind    *column  // among several targets, a hidden column that names the row's; null means the first
}

func (c *column) isLookup() bool { return c.form == guidForm && c.Type != GUID }

// A schema is a Table made ready for use.
type schema struct {
	Table
	columns    []*column
	byName     map[string]*column
	byProperty map[string]*column
	byTag      map[uint32]*column // hidden columns too
	keys       []*index
	partyLists []*column // in metadata only: their values are rows of activityparty
	private    []*column // in metadata only
	quirks     *Quirks

	// Columns with rules of their own. State and status may be nil.
	id, overridden, state, status *column
	defaulted, computed, required []*column
}

// compileTables lets a later definition replace an earlier one of its name.
func compileTables(definitions []Table, q *Quirks) ([]*table, error) {
	var kept []Table
	for _, def := range definitions {
		kept = append(slices.DeleteFunc(kept, func(t Table) bool { return t.Name == def.Name }), def)
	}
	intersects, err := intersectTables(kept, q)
	if err != nil {
		return nil, err
	}
	var tables []*table
	byName := map[string]*table{}
	for _, def := range slices.Concat(kept, intersects, []Table{activityParty(kept)}) {
		sc, err := compileTable(def, q)
		if err != nil {
			return nil, fmt.Errorf("table %q: %w", def.Name, err)
		}
		if slices.ContainsFunc(tables, func(t *table) bool { return t.Set == def.Set || t.Name == def.Name }) {
			return nil, fmt.Errorf("table %q: its name or the entity set name %q is taken", def.Name, def.Set)
		}
		byName[def.Name] = newTable(sc)
		tables = append(tables, byName[def.Name])
	}
	for _, t := range tables {
		if err := t.relate(byName); err != nil {
			return nil, fmt.Errorf("table %q: %w", t.Name, err)
		}
	}
	return tables, nil
}

func compileTable(def Table, q *Quirks) (*schema, error) {
	if def.Name == "" || def.Set == "" {
		return nil, fmt.Errorf("it needs both a Name and a Set")
	}
	def.ID, def.Label = cmp.Or(def.ID, def.Name+"id"), cmp.Or(def.Label, def.Name)
	if def.Elastic && (def.TrackChanges || def.Keys != nil) {
		return nil, fmt.Errorf("an elastic table can have neither TrackChanges nor Keys")
	}
	if def.Elastic {
		def = partitioned(def)
	}
	if def.ID == "activityid" {
		def.life = lifeCycle{locked: []int{1, 2}, cleared: []string{"actualend"}}
	}
	sc := &schema{Table: def, byName: map[string]*column{}, byProperty: map[string]*column{}, byTag: map[uint32]*column{}, quirks: q}
	for _, c := range slices.Concat([]Column{
		{Name: def.ID, Label: def.Label, Type: GUID, Required: SystemRequired, NoUpdate: true},
		{Name: "createdon", Label: "Created On", Type: DateTime, NoCreate: true, NoUpdate: true},
		{Name: "modifiedon", Label: "Modified On", Type: DateTime, NoCreate: true, NoUpdate: true},
		{Name: "versionnumber", Label: "Version Number", Type: BigInt, NoCreate: true, NoUpdate: true},
		{Name: "overriddencreatedon", Label: "Record Created On", Type: DateTime, NoUpdate: true},
	}, def.Columns) {
		if err := sc.add(c); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	sc.id, sc.overridden = sc.byName[def.ID], sc.byName["overriddencreatedon"]
	if def.Elastic {
		sc.id.place = inCells
	}
	if (sc.state == nil) != (sc.status == nil) {
		return nil, fmt.Errorf("state and status columns come as a pair")
	}
	var err error
	for _, c := range sc.computed {
		if c.parts, err = sc.resolve(c.Joins); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	for _, k := range def.Keys {
		columns, err := sc.resolve(k.Columns)
		if err != nil {
			return nil, fmt.Errorf("key %q: %w", k.Name, err)
		}
		sc.keys = append(sc.keys, newIndex(columns...))
	}
	return sc, nil
}

func (sc *schema) add(def Column) error {
	info, ok := types[def.Type]
	if !ok {
		return fmt.Errorf("there is no type %q", def.Type)
	}
	c := &column{Column: def, form: info.form, property: def.Name, tag: crc32.ChecksumIEEE([]byte(def.Name)), quirks: sc.quirks}
	if sc.byTag[c.tag] != nil {
		return fmt.Errorf("it clashes with another column")
	}
	c.Label, c.Behavior = cmp.Or(c.Label, c.Name), cmp.Or(c.Behavior, UserLocal)
	if c.Type == PartyList {
		sc.partyLists = append(sc.partyLists, c)
		return nil
	}
	c.Min, c.Max, c.MaxLength = cmp.Or(c.Min, info.min), cmp.Or(c.Max, info.max), cmp.Or(c.MaxLength, info.maxLength)
	for _, text := range []*string{&c.Min, &c.Max, &c.Default} {
		if *text == "" {
			continue
		}
		canonical, ok := c.parse(*text)
		if !ok {
			return fmt.Errorf("%q is not a value of type %s", *text, c.Type)
		}
		*text = canonical
	}
	if c.Type == Boolean && c.Choices == nil {
		c.Choices = numbered(0, "No", "Yes")
	}
	if c.NoOData {
		sc.private = append(sc.private, c)
		return nil
	}
	if c.isLookup() {
		c.property = "_" + c.Name + "_value"
	}
	if len(c.Targets) > 1 {
		c.kind = &column{Column: Column{Name: c.Name, NoCreate: c.NoCreate, NoUpdate: c.NoUpdate}, tag: ^c.tag}
		sc.byTag[c.kind.tag] = c.kind
	}
	c.place = map[string]place{sc.ID: inID, "createdon": inCreated, "modifiedon": inModified, "versionnumber": inVersion}[c.Name]
	switch {
	case (c.Type == State || c.Type == Status) && len(c.Choices) == 0:
		return fmt.Errorf("it needs choices")
	case c.Type == State:
		sc.state = c
	case c.Type == Status:
		sc.status = c
	case c.Joins != nil:
		c.NoCreate, c.NoUpdate = true, true
		sc.computed = append(sc.computed, c)
	case c.Default != "":
		sc.defaulted = append(sc.defaulted, c)
	}
	if c.Required == SystemRequired && c.place == inCells {
		sc.required = append(sc.required, c)
	}
	sc.columns = append(sc.columns, c)
	sc.byName[c.Name], sc.byProperty[c.property], sc.byTag[c.tag] = c, c, c
	if c.Type == File {
		c.NoCreate, c.NoUpdate = true, true
		return sc.add(fileName(def))
	}
	return nil
}

func (sc *schema) resolve(names []string) ([]*column, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("it names no columns")
	}
	columns := make([]*column, len(names))
	for i, name := range names {
		columns[i] = sc.byName[name]
		if columns[i] == nil {
			return nil, fmt.Errorf("there is no column %q", name)
		}
	}
	return columns, nil
}

// property finds a column by its name in the Web API.
func (sc *schema) property(name string) (*column, error) {
	switch c := sc.byProperty[name]; {
	case c == nil:
		return nil, noProperty(sc.Name, name)
	case c.NoRead:
		return nil, badArgument.errorf("Retrieve can only return columns that are valid for read. Column: %s.", name)
	default:
		return c, nil
	}
}

func (sc *schema) checkWritable(message string) error {
	if sc.ReadOnly {
		return sc.refuse(message)
	}
	return nil
}

func (sc *schema) refuse(message string) error {
	return unsupported.errorf("The '%s' method does not support entities of type '%s'.", message, sc.Name)
}
