package xslt

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

// A compiler turns a stylesheet's elements into a Map. After a problem it goes
// on with something harmless in the faulty part's place, to find the rest.
type compiler struct {
	*Map
	problems []error

	files        map[node]string // by root
	reading      []string        // the files whose includes are being followed
	declarations []declaration
	precedence   int

	modes     map[xmltree.ID]*mode
	templates map[xmltree.ID]*template
	sets      map[xmltree.ID][]*template // attribute sets
	aliases   map[string]*xmltree.Name   // by the namespace in the stylesheet
	global    map[xmltree.ID]int         // indexes into globals

	// What is known within the template at hand.
	locals    []*variable
	frameSize int
	site      *site // nil where the nodes in focus cannot be told
	// effects counts the calls of scripts and functoids, which may keep state.
	effects  int
	declared []node // the namespaces that the enclosing result element has
}

func newCompiler(dir string) *compiler {
	c := &compiler{
		Map: &Map{
			dir: dir, keys: map[xmltree.ID][]*key{}, documents: map[string]node{},
			formats: map[xmltree.ID]*decimalFormat{{}: newDecimalFormat()},
		},
		files: map[node]string{}, modes: map[xmltree.ID]*mode{}, templates: map[xmltree.ID]*template{},
		sets: map[xmltree.ID][]*template{}, aliases: map[string]*xmltree.Name{}, global: map[xmltree.ID]int{},
	}
	c.initial = c.mode(xmltree.ID{})
	return c
}

// compile declares every name first, since any part of a map may use any other.
func (c *compiler) compile(file string) {
	c.importFile(node{}, file)
	var bodies []func()
	for _, d := range c.declarations {
		if body := c.declare(d); body != nil {
			bodies = append(bodies, body)
		}
	}
	c.compileScripts()
	slices.SortFunc(c.spaces, func(a, b spaceRule) int { return a.compare(b.rank) })
	for _, body := range bodies {
		c.locals, c.frameSize, c.declared, c.site = nil, 0, nil, nil
		body()
	}
	for _, m := range c.modes {
		m.arrange()
	}
	c.namesTop = c.initial.namesTop()
	c.at = fault.Pos{File: filepath.Join(c.dir, file)}
	slices.SortStableFunc(c.problems, func(a, b error) int {
		x, y := fault.As(a).Pos, fault.As(b).Pos
		if x.File != y.File {
			return strings.Compare(x.File, y.File)
		}
		return x.Line - y.Line
	})
}

func (c *compiler) pos(e node) *fault.Pos {
	if !e.Exists() {
		return &fault.Pos{}
	}
	return &fault.Pos{File: filepath.Join(c.dir, c.files[e.Root()]), Line: e.Line()}
}

func (c *compiler) fail(e node, format string, args ...any) {
	c.problems = append(c.problems, fault.Invalidf(*c.pos(e), format, args...))
}

// A declaration is a top-level element.
type declaration struct {
	element node
	// precedence is that of its stylesheet, and imports the least among those that it imports.
	precedence, imports int
	order               int
}

// importFile gathers the declarations of a stylesheet, after those that it imports.
func (c *compiler) importFile(from node, file string) {
	imports := c.precedence + 1
	elements := c.includeFile(from, file)
	c.precedence++
	for _, e := range elements {
		c.declarations = append(c.declarations, declaration{e, c.precedence, imports, len(c.declarations)})
	}
}

// includeFile returns the top-level elements of a file and of those that it includes.
func (c *compiler) includeFile(from node, file string) (elements []node) {
	const mostFiles = 256
	if slices.Contains(c.reading, file) || len(c.files) >= mostFiles {
		c.fail(from, "%s includes itself, or the map has more than %d files", file, mostFiles)
		return nil
	}
	root, err := c.read(file)
	if fault.Is(err, fault.Invalid) {
		c.problems = append(c.problems, err)
		return nil
	} else if err != nil {
		c.fail(from, "%v", err)
		return nil
	}
	c.files[root], c.reading = file, append(c.reading, file)
	defer func() { c.reading = c.reading[:len(c.reading)-1] }()

	top := firstElement(root)
	if _, simplified := top.Attribute(xslSpace, "version"); simplified {
		return []node{top}
	}
	if !is(top, "stylesheet") && !is(top, "transform") {
		c.fail(top, "<%s> is not xsl:stylesheet; a BizTalk .btm file must first be compiled to XSLT, with Validate Map", top.Name().Qualified)
		return nil
	}
	c.checkAttributes(top)
	for e := range c.elements(top) {
		if !is(e, "include") && !is(e, "import") {
			elements = append(elements, e)
			continue
		}
		c.checkAttributes(e)
		switch next, err := locate(file, c.required(e, "href")); {
		case err != nil:
			c.fail(e, "%v", err)
		case is(e, "import"):
			c.importFile(e, next)
		default:
			elements = append(elements, c.includeFile(e, next)...)
		}
	}
	return elements
}
