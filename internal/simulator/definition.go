package simulator

// A Table defines a table. Its primary key, createdon, modifiedon,
// overriddencreatedon and versionnumber are added to Columns.
type Table struct {
	Name         string // logical name
	Set          string // entity set name
	Label        string
	ID           string // the primary key; Name + "id" if empty
	PrimaryName  string
	Columns      []Column
	Keys         []Key
	NoBulk       bool             // CreateMultiple and its kin are not supported
	Activity     bool             // its rows have parties, listed by its PartyList columns
	Elastic      bool             // rows have a partitionid, and bulk messages succeed in part
	TrackChanges bool             // change tracking is enabled
	ReadOnly     bool             // the Web API cannot write its rows directly
	Rows         []map[string]any // what a new environment holds

	Relationships []Relationship // of its lookup columns
	ManyToMany    []ManyToMany

	joins      *ManyToMany // set on an intersect table
	life       lifeCycle
	unreadable error                            // the answer to every query, if set
	finish     func(*txn, *table, *draft) error // a built-in table's own logic
}

// A Key is an alternate key.
type Key struct {
	Name    string
	Columns []string
}

// A Column defines a column. Fields that do not concern its Type are ignored.
type Column struct {
	Name     string
	Label    string
	Type     Type
	Required Level
	NoCreate bool   // not valid for create
	NoUpdate bool   // not valid for update
	NoRead   bool   // not valid for read
	NoOData  bool   // listed in metadata, but no property of the Web API
	Secured  bool   // under column security
	Hidden   bool   // secured, and in no caller's profile: it reads as null and cannot be written
	Default  string // what a new row gets if it brings no value

	MaxLength  int      // in UTF-16 units; zero means the most that the type allows
	Joins      []string // text computed by joining these columns with spaces
	Min, Max   string   // empty means the type's own bound
	Precision  int      // decimal places
	ByCurrency bool     // money has the places of the row's transactioncurrencyid instead
	Behavior   Behavior // UserLocal if empty
	Choices    []Choice
	Targets    []string // the tables that a lookup may point at

	Participation int // the participationtypemask of a PartyList

	MaxKB     int  // the largest File or Image
	FullImage bool // an Image is kept whole, and not as a thumbnail alone

	attributeOf string // the column that this one describes
}

// A Choice is one option of a choice, state or status column.
type Choice struct {
	Value int
	Label string
	State int // for a status: its state. A state's first status is its default
}

// A Type is a column type, by its name in metadata.
type Type string

const (
	Text        Type = "String"
	Memo        Type = "Memo"
	Integer     Type = "Integer"
	BigInt      Type = "BigInt"
	Decimal     Type = "Decimal"
	Float       Type = "Double"
	Money       Type = "Money"
	Boolean     Type = "Boolean"
	DateTime    Type = "DateTime"
	Picklist    Type = "Picklist"
	MultiSelect Type = "MultiSelectPicklist"
	State       Type = "State"
	Status      Type = "Status"
	GUID        Type = "Uniqueidentifier"
	Lookup      Type = "Lookup"
	Customer    Type = "Customer"
	Owner       Type = "Owner"
	PartyList   Type = "PartyList"
	EntityName  Type = "EntityName"
	File        Type = "File"
	Image       Type = "Image"
)

// A Behavior says what a date and time column stores.
type Behavior string

const (
	UserLocal           Behavior = "UserLocal"
	DateOnly            Behavior = "DateOnly"
	TimeZoneIndependent Behavior = "TimeZoneIndependent"
)

// A Level says how far a column is required. The empty Level is None.
type Level string

const (
	ApplicationRequired Level = "ApplicationRequired" // enforced by forms only
	SystemRequired      Level = "SystemRequired"
)
