package job

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fault"
)

// A Sync keeps two tables alike, although both are edited.
type Sync struct {
	Located
	Name string `job:",name"`
	// Between has the two tables. A side is known by the name of its connection.
	Between []Side      `job:"between" help:"The two tables, each under the name of its connection. Both must exist, unless a transfer of the job creates one."`
	Pair    []Columns   `job:"pair" help:"For each side, the columns whose equal values make two rows one record."`
	Fields  []SyncField `job:"fields" help:"The fields to keep alike, each with its column on either side."`
	// Create is nil unless the job sets it.
	Create  *[]string `job:"create" help:"The sides on which to create the rows that the other has. The default is both, and [] is neither."`
	Changes []string  `job:"changes" help:"The sides whose own record of changes to read, in place of the whole table."`

	Deletes    bool     `job:"deletes" help:"Delete a row when its partner has been deleted."`
	MaxDeletes *int     `job:"max_deletes"`
	Cascade    []string `job:"cascade"`
	KeyCase    string   `job:"key_case"`
	Timezone   string   `job:"timezone"`
	TooPrecise string   `job:"too_precise"`
}

// A Side is one of a sync's tables.
type Side struct {
	Located
	Connection string `job:",name"`
	Table      string `job:",short"`
}

// Columns are some columns of one side.
type Columns struct {
	Located
	Side  string   `job:",name"`
	Names []string `job:",short"`
}

// A SyncField is a column on either side.
type SyncField struct {
	Located
	Columns  []Columns `job:",rest"`
	Owner    string    `job:"owner" help:"The side that alone may edit the field. The other side's edits are put back."`
	Conflict string    `job:"conflict" help:"The side that wins if both have edited the field."`
	Map      string    `job:"map" help:"A value map from the first side's values to the second's. It is read both ways."`
	Ref      string    `job:"ref" help:"The sync whose records the two columns refer to."`
}

// On returns the columns of a side, which are none if it has not been given any.
func On(all []Columns, side string) Columns {
	for _, c := range all {
		if c.Side == side {
			return c
		}
	}
	return Columns{}
}

// Creates reports whether new rows are created on a side.
func (s *Sync) Creates(side string) bool { return s.Create == nil || slices.Contains(*s.Create, side) }

// Sync returns the sync of that name, or nil.
func (j *Job) Sync(name string) *Sync {
	for i := range j.Syncs {
		if j.Syncs[i].Name == name {
			return &j.Syncs[i]
		}
	}
	return nil
}

// SyncNames returns the names of the syncs, in file order.
func (j *Job) SyncNames() (names []string) {
	for _, s := range j.Syncs {
		names = append(names, s.Name)
	}
	return names
}

// TransferInto returns the name of the transfer that stands for what a sync writes to a side.
func (s *Sync) TransferInto(side string) string { return s.Name + "." + side }

// Title returns the name of a transfer or, if it stands for a side, of its sync.
func (t *Transfer) Title() string {
	if t.Sync != nil {
		return t.Sync.Name
	}
	return t.Name
}

// addSyncTransfers puts a transfer for each side of each sync before the job's own. Their
// rejects, counts and history are then kept as any transfer's are.
func (j *Job) addSyncTransfers() {
	var transfers []Transfer
	for i := range j.Syncs {
		s := &j.Syncs[i]
		s.Timezone = cmp.Or(s.Timezone, j.Defaults.Timezone)
		s.TooPrecise = cmp.Or(s.TooPrecise, j.Defaults.TooPrecise)
		s.KeyCase = cmp.Or(s.KeyCase, j.Defaults.KeyCase)
		if len(s.Between) == 2 {
			transfers = append(transfers, s.transfer(s.Between[1], s.Between[0]), s.transfer(s.Between[0], s.Between[1]))
		}
	}
	j.Transfers = append(transfers, j.Transfers...)
}

func (s *Sync) transfer(from, to Side) Transfer {
	t := Transfer{
		Located: s.Located, Name: s.TransferInto(to.Connection), Sync: s, Key: On(s.Pair, to.Connection).Names,
		From: From{End: from.end()}, To: To{End: to.end()},
		Deletes: s.Deletes, MaxDeletes: s.MaxDeletes, Cascade: s.Cascade,
		KeyCase: s.KeyCase, Timezone: s.Timezone, TooPrecise: s.TooPrecise,
	}
	if slices.Contains(s.Changes, from.Connection) {
		t.From.Watermark = "changes"
	}
	return t
}

func (s Side) end() End { return End{Located: s.Located, Connection: s.Connection, Table: s.Table} }

func (s *Sync) sideNames() []string {
	return []string{s.Between[0].Connection, s.Between[1].Connection}
}

func (c *Checker) sync(s *Sync) {
	if len(s.Between) != 2 {
		c.Missing(s.At("between"), "sync %s needs between, with two tables", s.Name).WithFix("write between: {erp: customer, crm: account}")
		return
	}
	for _, side := range s.Between {
		c.side(s, side)
	}
	if c.job.Address(s.Between[0].end()) == c.job.Address(s.Between[1].end()) {
		c.Fail(s.At("between"), "both sides of sync %s are the same table", s.Name)
	}
	c.syncColumns(s, "pair", s.At("pair"), s.Pair)
	if len(s.Pair) == 2 && len(s.Pair[0].Names) != len(s.Pair[1].Names) {
		c.Fail(s.At("pair"), "pair needs as many columns on one side as on the other")
	}
	if len(s.Fields) == 0 {
		c.Missing(s.Pos, "sync %s has no fields", s.Name)
	}
	for _, f := range s.Fields {
		c.syncField(s, f)
	}
	if s.Create != nil {
		c.sides(s, s.Located, "create", *s.Create...)
	}
	c.sides(s, s.Located, "changes", s.Changes...)
	if (s.MaxDeletes != nil || s.Cascade != nil) && !s.Deletes {
		c.Missing(s.At("deletes"), "max_deletes and cascade need deletes: true")
	}
	c.conversion(new(s.transfer(s.Between[0], s.Between[1])))
}

func (c *Checker) side(s *Sync, side Side) {
	conn := c.job.Connection(side.Connection)
	switch {
	case conn == nil:
		c.Add(fault.NoSuch(side.Pos, "the job", "connection", side.Connection, c.job.ConnectionNames()))
	case conn.Syntax().Files:
		c.Fail(side.Pos, "connection %s is a file, and a sync is between tables", conn.Name)
	case side.Table == "":
		c.Missing(side.Pos, "side %s needs a table", conn.Name)
	case hasKey[SyncField](conn.Name):
		c.Fail(side.Pos, "a side cannot be called %s, which is a key of a sync's field", conn.Name).WithFix("rename the connection")
	}
	for _, m := range c.job.Environment.Masks {
		if table, _ := m.Column(); SameTable(table, side.Table) {
			c.Fail(m.Pos, "%s is a side of sync %s, so what is masked there would flow back to the other", side.Table, s.Name).
				WithFix("give this environment masked copies of both sides")
		}
	}
	named := func(t Transfer) bool {
		return t.Sync == nil && (t.Name == s.Name || t.Name == s.TransferInto(side.Connection))
	}
	if i := slices.IndexFunc(c.job.Transfers, named); i >= 0 {
		c.Fail(c.job.Transfers[i].Pos, "the name %s is taken by a sync", c.job.Transfers[i].Name)
	}
}

// sides reports the values of a key that name no side.
func (c *Checker) sides(s *Sync, in Located, key string, values ...string) {
	for _, value := range values {
		c.OneOf(in, key, value, s.sideNames()...)
	}
}

func (c *Checker) syncColumns(s *Sync, what string, at fault.Pos, all []Columns) {
	sides := s.sideNames()
	for _, columns := range all {
		if !slices.Contains(sides, columns.Side) {
			c.Fail(columns.Pos, "%q in %s is neither a side nor a key", columns.Side, what).Fix = fault.Suggest(columns.Side, append(sides, "owner", "conflict", "map", "ref"))
			return
		}
	}
	for _, side := range sides {
		if len(On(all, side).Names) == 0 {
			c.Missing(at, "%s needs a column for %s", what, side)
		}
	}
}

func (c *Checker) syncField(s *Sync, f SyncField) {
	c.syncColumns(s, "a field", f.Pos, f.Columns)
	for _, columns := range f.Columns {
		if len(columns.Names) > 1 || len(columns.Names) == 1 && strings.HasPrefix(columns.Names[0], "=") {
			c.Fail(columns.Pos, "a field of a sync is one column on each side, since it is written both ways")
		}
	}
	c.sides(s, f.Located, "owner", f.Owner)
	c.sides(s, f.Located, "conflict", f.Conflict)
	if f.Owner != "" && f.Conflict != "" {
		c.Fail(f.At("conflict"), "a field with an owner has no conflicts").WithFix("keep owner or conflict")
	}
	if f.Map != "" && c.job.Map(f.Map) == nil {
		c.Add(fault.NoSuch(f.At("map"), "the job", "map", f.Map, c.job.MapNames()))
	}
	if f.Ref == "" {
		return
	}
	switch parent := c.job.Sync(f.Ref); {
	case f.Map != "":
		c.Fail(f.At("ref"), "a field takes a map or a ref, not both")
	case parent == nil:
		c.Add(fault.NoSuch(f.At("ref"), "the job", "sync", f.Ref, c.job.SyncNames()))
	case !s.SharesConnections(parent):
		c.Fail(f.At("ref"), "sync %s is not between the same two connections", f.Ref)
	}
}

// SharesConnections reports whether two syncs are between the same connections.
func (s *Sync) SharesConnections(other *Sync) bool {
	return len(other.Between) == 2 && slices.Equal(slices.Sorted(slices.Values(s.sideNames())), slices.Sorted(slices.Values(other.sideNames())))
}
