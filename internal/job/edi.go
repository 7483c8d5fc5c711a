package job

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/fault"
)

// EDI is who the job is to its trading partners, and who they are.
type EDI struct {
	Located
	Us       Party     `job:"us" help:"Our own id, as envelopes give it."`
	Partners []Partner `job:"partners" help:"The trading partners, by name."`
}

// A Party is a sender or a recipient.
type Party struct {
	Located
	ID        string `job:"id,short" help:"The id in the envelope, such as a GLN."`
	Qualifier string `job:"qualifier" help:"The code that says what kind of id it is. = 14 ZZ 01"`
}

// A Partner sends us interchanges, or is sent ours.
type Partner struct {
	Located
	ID        string `job:"id" help:"Its id in the envelope, such as a GLN."`
	Qualifier string `job:"qualifier" help:"The code that says what kind of id it is. = 14 ZZ 01"`
	Name      string `job:",name"`
	Us        Party  `job:"us" help:"Our id with this partner, where it is not the usual one."`
	// Acks has no File if the partner's interchanges are not acknowledged.
	Acks           Folder        `job:"acks" help:"The folder that takes our acknowledgements of its interchanges. Without it, none are written."`
	Syntax         string        `job:"syntax" help:"The standard that it is sent. The default is edifact. = edifact x12"`
	Charset        string        `job:"charset" help:"The character set that it is sent: UNOA to UNOL, UNOQ, UNOW or UNOY. The default is UNOC, which is Latin-1, and UTF-8 for X12. = UNOA UNOB UNOC UNOY"`
	Version        string        `job:"version" help:"EDIFACT's syntax version, which is 3 unless set, or X12's GS08. = 3 4 004010 005010"`
	Group          string        `job:"group" help:"X12's functional group, for a set that is not a usual one."`
	AckSet         string        `job:"ack_set" help:"The set that acknowledges its X12. = 997 999"`
	Test           bool          `job:"test" help:"Mark what it is sent as a test, and load its own tests. A key that was sent as a test is sent again once this is removed."`
	AckWithin      time.Duration `job:"ack_within" help:"How long its acknowledgement may take before it is overdue. The default is 24h."`
	SendsAcks      *bool         `job:"sends_acks" help:"Whether it acknowledges what it is sent. The default is true."`
	FirstReference int           `job:"first_reference" help:"The least control number to use, to follow on from another system."`
}

// A Folder is one on this machine, or in a file store.
type Folder struct {
	Located
	File       string `job:"file,short" help:"The folder, which ends in a slash."`
	Connection string `job:"connection"`
}

// A Nest gives each row of a source the rows of another table that belong to it.
type Nest struct {
	Located
	Name  string   `job:",name"`
	Table string   `job:"table" help:"The table of the rows, in the source's connection."`
	File  string   `job:"file" help:"The file of the rows."`
	Match []string `job:"match" help:"The columns that both have alike. Write invoice=number where the nested rows call one otherwise."`
	Order []string `job:"order" help:"The columns to sort them by. The default is the table's primary key, and then every column."`
	Nest  Nests    `job:"nest" help:"The rows that belong to each of these in turn."`
}

// Nests are by the name of their elements.
type Nests []Nest

// Columns returns those that match: the nested table's, and its parent's.
func (n *Nest) Columns() (own, parent []string) {
	for _, pair := range n.Match {
		a, b, _ := strings.Cut(pair, "=")
		own, parent = append(own, strings.TrimSpace(a)), append(parent, strings.TrimSpace(cmp.Or(b, a)))
	}
	return own, parent
}

// Party returns it as envelopes have it.
func (p Party) Party() interchange.Party { return interchange.Party{ID: p.ID, Qualifier: p.Qualifier} }

// Party returns it as envelopes have it.
func (p *Partner) Party() interchange.Party {
	return interchange.Party{ID: p.ID, Qualifier: p.Qualifier}
}

// Partner returns the partner of that name, or nil.
func (e *EDI) Partner(name string) *Partner {
	return e.find(func(p Partner) bool { return p.Name == name })
}

// Sender returns the partner who sent an interchange, or nil. Of two with one id, it prefers the one that it is addressed as.
func (e *EDI) Sender(envelope *interchange.Envelope) *Partner {
	sent := func(p Partner) bool { return p.Party().Is(envelope.Sender()) }
	addressed := func(p Partner) bool { return sent(p) && e.UsWith(&p).Is(envelope.Recipient()) }
	return cmp.Or(e.find(func(p Partner) bool { return addressed(p) && p.Test == envelope.Test() }), e.find(addressed), e.find(sent))
}

func (e *EDI) find(is func(Partner) bool) *Partner {
	if i := slices.IndexFunc(e.Partners, is); i >= 0 {
		return &e.Partners[i]
	}
	return nil
}

// UsWith returns who we are to a partner, who may be nil.
func (e *EDI) UsWith(p *Partner) interchange.Party {
	if p != nil && p.Us.ID != "" {
		return p.Us.Party()
	}
	return e.Us.Party()
}

// Standard returns the one that the partner is sent.
func (p *Partner) Standard() interchange.Standard {
	if strings.EqualFold(p.Syntax, "x12") {
		return interchange.X12
	}
	return interchange.EDIFACT
}

// Style returns how a partner wants its interchanges.
func (e *EDI) Style(p *Partner) interchange.Style {
	return interchange.Style{
		Sender: e.UsWith(p), Recipient: p.Party(), Charset: p.Charset, Version: p.Version, Group: p.Group, Test: p.Test,
		Acknowledged: p.SendsAcks == nil || *p.SendsAcks,
	}
}

// Patience is how long the partner's acknowledgement may take.
func (p *Partner) Patience() time.Duration { return cmp.Or(p.AckWithin, 24*time.Hour) }

// PartnerEnvironment names the environment whose connections are in use, whether or not it was asked for. Each has its own record of interchanges.
func (j *Job) PartnerEnvironment() string {
	for _, e := range j.Environments {
		elsewhere := slices.ContainsFunc(e.Connections, func(c Connection) bool {
			own := j.Connection(c.Name)
			return own == nil || own.URL != c.URL
		})
		if len(e.Connections) > 0 && !elsewhere {
			return e.Name
		}
	}
	return ""
}

// plainName is one that can be an XML element's, and part of a file's.
var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)

func (c *Checker) edi() {
	e := &c.job.EDI
	for i := range e.Partners {
		p := &e.Partners[i]
		c.OneOf(p.Located, "syntax", strings.ToLower(p.Syntax), "edifact", "x12")
		c.OneOf(p.Located, "ack_set", p.AckSet, "997", "999")
		switch err := e.Style(p).Check(p.Standard()); {
		case p.ID == "":
			c.Missing(p.Pos, "partner %s has no id", p.Name)
		case e.UsWith(p).ID == "":
			c.Missing(e.Pos, "edi needs us, with our own id").WithFix(`write us: {id: "5400000000009", qualifier: "14"}`)
		case err != nil:
			c.Fail(p.Pos, "partner %s: %v", p.Name, err)
		}
		if p.Acks.File != "" || p.Acks.Connection != "" {
			c.folder(p.Acks.Located, p.Acks.File, p.Acks.Connection)
		}
	}
}

// folder checks one that takes interchanges.
func (c *Checker) folder(in Located, file, connection string) {
	switch {
	case connection != "" && c.job.Connection(connection) == nil:
		c.problems = append(c.problems, c.job.noConnection(in.At("connection"), connection))
	case connection != "" || !SyntaxOf(file).Files || !strings.HasSuffix(WithoutQuery(file), "/"):
		c.Fail(in.At("file"), "interchanges go to a folder").WithFix("name one with file, and end it with /")
	}
}

// messages checks the keys of a transfer that reads or sends messages.
func (c *Checker) messages(t *Transfer) {
	if t.From.Connection != "" {
		c.onlyFor(t.From.Located, "EDI files", map[string]bool{"type": t.From.Type != nil, "test": t.From.Test})
	}
	if t.To.Partner == "" {
		c.onlyFor(t.To.Located, "a partner", map[string]bool{"map": t.To.Map != "", "schema": t.To.Schema != ""})
		c.onlyFor(t.From.Located, "messages to a partner", map[string]bool{"nest": t.From.Nest != nil})
		return
	}
	if c.job.EDI.Partner(t.To.Partner) == nil && !c.partial {
		var names []string
		for _, p := range c.job.EDI.Partners {
			names = append(names, p.Name)
		}
		c.problems = append(c.problems, fault.NoSuch(t.To.At("partner"), "edi", "partner", t.To.Partner, names))
	}
	if t.To.File != "" || t.To.Connection != "" {
		c.folder(t.To.Located, t.To.File, t.To.Connection)
	}
	c.onlyFor(t.To.Located, "files of rows", t.To.FileOptions().set())
	if len(t.Key) == 0 {
		c.Missing(t.Pos, "transfer %s sends one message for each key, and has no key", t.Name).WithFix("name the columns that identify a document, as in key: [number]")
	}
	c.onlyFor(t.Located, "tables", map[string]bool{"mirror": t.Mirror != nil && *t.Mirror})
	c.nests(t.From.Nest, t.From.Connection != "")
}

func (c *Checker) nests(nests Nests, hasTables bool) {
	for _, n := range nests {
		switch {
		case !plainName.MatchString(n.Name):
			c.Fail(n.Pos, "%q cannot be the name of an XML element", n.Name)
		case (n.Table == "") == (n.File == "") || len(n.Match) == 0:
			c.Missing(n.Pos, "nest %s needs match, and a table or a file", n.Name).WithFix("write {table: invoice_lines, match: number}")
		case n.Table != "" && !hasTables:
			c.Fail(n.At("table"), "the source is a file, so it has no tables to nest").WithFix("name the other file with file")
		}
		c.nests(n.Nest, hasTables)
	}
}

// joinFolders spells out each file that is named within a connection to a folder, as in {connection: partner, file: in/*.edi}.
func (j *Job) joinFolders() {
	join := func(file, connection *string) {
		c := j.Connection(*connection)
		if *file == "" || c == nil || !c.Syntax().Files || c.URL == "" {
			return
		}
		folder := WithoutQuery(string(c.URL))
		*file, *connection = strings.TrimSuffix(folder, "/")+"/"+strings.TrimPrefix(strings.TrimPrefix(*file, "./"), "/")+string(c.URL)[len(folder):], ""
	}
	for i := range j.Transfers {
		t := &j.Transfers[i]
		join(&t.From.File, &t.From.Connection)
		join(&t.To.File, &t.To.Connection)
	}
	for i := range j.EDI.Partners {
		acks := &j.EDI.Partners[i].Acks
		join(&acks.File, &acks.Connection)
	}
}

// loadNests adds what is nested to the fields of a transfer that lists them, since the map would otherwise lose its lines.
func (j *Job) loadNests() {
	for i := range j.Transfers {
		t := &j.Transfers[i]
		for _, n := range t.From.Nest {
			if t.Fields != nil && !slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Name == n.Name }) {
				t.Fields = append(t.Fields, Field{Located: n.Located, Name: n.Name, Value: Expression{Text: n.Name, Pos: n.Pos}})
			}
		}
	}
}

// Names returns the name of each.
func (nests Nests) Names() (names []string) {
	for _, n := range nests {
		names = append(names, n.Name)
	}
	return names
}

// Within is what a file store is told of a location: its job, and the connection that it lies within, if any.
type Within struct {
	Job        *Job
	Connection *Connection
}
