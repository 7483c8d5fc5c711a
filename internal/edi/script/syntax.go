package script

import "github.com/sluice/sluice/internal/fault"

// A node is a part of a script as it is written. Its form says what its fields hold.
type node struct {
	form form
	at   *fault.Pos
	// text is a name, an operator or a literal.
	text string
	// typ is a type as it is written, with no spaces.
	typ string
	// parts has nil for one that is left out.
	parts []*node
}

type form uint8

// The forms of expression, each with its parts.
const (
	numberForm form = iota
	stringForm
	charForm
	wordForm // true, false, null or this
	nameForm
	memberForm      // owner
	callForm        // method, arguments
	indexForm       // collection, index
	refForm         // variable
	newForm         // initializer, arguments
	newArrayForm    // initializer, length
	initializerForm // items
	castForm        // operand
	testForm        // operand of is or as
	unaryForm       // operand
	stepForm        // variable before ++ or --
	binaryForm      // left, right
	assignForm      // variable, value; text is the operator without its =
	conditionalForm // condition, then, else
)

// The forms of statement and of member.
const (
	blockForm        form = iota + conditionalForm + 1 // statements
	declarationsForm                                   // variables
	variableForm                                       // value
	ifForm                                             // condition, then, else
	forForm                                            // start, condition, advance, body
	doForm                                             // the same, with the first turn unconditional
	foreachForm                                        // collection, body
	switchForm                                         // subject, sections
	sectionForm                                        // body, labels; nil is default
	jumpForm                                           // the value of return or throw
	tryForm                                            // body, finally, catches
	catchForm                                          // body
	methodForm                                         // body, parameters
	parameterForm                                      // its mode such as ref, its default
)

// A parser reads the tokens of one source.
type parser struct {
	tokens []token
	depth  int
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind == endToken {
		p.unexpected()
	}
	p.tokens = p.tokens[1:]
	return t
}

func (t token) is(symbol string) bool { return t.kind == symbolToken && t.text == symbol }

func (p *parser) at(symbol string) bool { return p.tokens[0].is(symbol) }

func (p *parser) accept(symbol string) bool {
	found := p.at(symbol)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.unexpected()
	}
}

func (p *parser) unexpected() {
	switch t := p.peek(0); t.kind {
	case endToken:
		refuse(t.at, "the script ends too soon")
	case stringToken:
		refuse(t.at, "the script has a string where none can stand")
	default:
		refuse(t.at, "%q is not supported at this place in a script", t.text)
	}
}

func (p *parser) name() string {
	if p.peek(0).kind != nameToken {
		p.unexpected()
	}
	return p.next().text
}

func (p *parser) node(f form, parts ...*node) *node {
	return &node{form: f, at: p.peek(0).at, parts: parts}
}

// deeper notes one more level of nesting, and returns the depth to go back to.
func (p *parser) deeper() (outer int) {
	const deepest = 500
	p.depth++
	if p.depth > deepest {
		refuse(p.peek(0).at, "the script nests more than %d deep", deepest)
	}
	return p.depth - 1
}

func (p *parser) restore(depth int) { p.depth = depth }

// list reads items with commas between them, and the symbol that closes them.
func (p *parser) list(closing string, item func() *node) (items []*node) {
	for !p.accept(closing) {
		items = append(items, item())
		if !p.at(closing) {
			p.expect(",")
		}
	}
	return items
}

// tryType reads a type if one may start here, and otherwise returns "" and stays.
func (p *parser) tryType() string {
	const longest = 64 // tokens
	text, open, wantsName := "", 0, true
	for i := range longest {
		t := p.peek(i)
		switch {
		case wantsName && t.kind != nameToken:
			return ""
		case wantsName:
			wantsName = false
		case t.is("<"):
			wantsName = true
			open++
		case t.is("."), t.is(",") && open > 0:
			wantsName = true
		case t.is(">") && open > 0:
			open--
		case t.is("[") && p.peek(i+1).is("]"), t.is("]") && p.peek(i-1).is("["):
		case open > 0:
			return ""
		default:
			p.tokens = p.tokens[i:]
			return text
		}
		text += t.text
	}
	return ""
}

func (p *parser) typeName() string {
	typ := p.tryType()
	if typ == "" {
		p.unexpected()
	}
	return typ
}
