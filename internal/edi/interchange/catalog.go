package interchange

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/fault"
)

// A Catalog finds message definitions, among a user's schemas first and then
// those built in. It compiles each when it is first needed. It is safe for
// concurrent use.
type Catalog struct {
	schemas map[string][]string  // the files that define each root element
	loops   map[string]*loopFile // the file that defines each X12 set

	mu       sync.Mutex
	compiled map[string]*Definition
	service  directory
}

// NewCatalog returns the built-in definitions, overlaid with a BizTalk schema
// or a file of X12 loops, or a folder of those, unless path is empty.
func NewCatalog(path string) (*Catalog, error) {
	c := &Catalog{schemas: map[string][]string{}, loops: map[string]*loopFile{}, compiled: map[string]*Definition{}, service: readDirectory("")}
	if path == "" {
		return c, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path += string(filepath.Separator) // so that a link to a folder is followed
	}
	err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		extension := strings.ToLower(filepath.Ext(file))
		hasLoops := extension == ".yaml" || extension == ".yml"
		if err != nil || entry.IsDir() || file != path && extension != ".xsd" && !hasLoops {
			return err
		}
		src, err := os.ReadFile(file)
		// A folder may hold other YAML too, such as the job.
		if err == nil && hasLoops && (file == path || namesSet.Match(src)) {
			return c.addLoops(file, src)
		}
		for _, root := range schemaRoots(src) {
			c.schemas[root] = append(c.schemas[root], file)
		}
		return err
	})
	switch {
	case fault.Is(err, fault.Invalid):
		return nil, err
	case err != nil:
		return nil, fault.Invalidf(fault.Pos{}, "cannot read the schema: %v", err)
	case len(c.schemas)+len(c.loops) == 0:
		return nil, fault.Invalidf(fault.Pos{File: path}, "no BizTalk EDIFACT schema is here, and no file of X12 loops").
			WithFix("name an XSD whose root element is like EFACT_D96A_ORDERS, a .yaml file of loops, or a folder of them")
	}
	return c, nil
}

var namesSet = regexp.MustCompile(`(?m)^["']?(X12_\d{5}_)?\d{3}["']?:`)

// mostKinds bounds what is kept for the kinds of message that input names. Real files have a handful.
const mostKinds = 256

func (c *Catalog) keep(root string, d *Definition) {
	if len(c.compiled) < mostKinds || !d.Flat && d.root.name.Space != X12Namespace {
		c.compiled[root] = d
	}
}

// Define returns the definition of a kind of message.
func (c *Catalog) Define(k *Kind) (*Definition, error) {
	if k.Standard == X12 {
		return c.findSet(k.Type, k.Version), nil
	}
	return c.Find(k.Type, k.Version+k.Release, k.Association)
}

// Find returns the definition of a message such as ORDERS, in a release such
// as D96A. A schema for the association code, such as EAN008, comes first.
func (c *Catalog) Find(message, release, association string) (*Definition, error) {
	message, release = nameable(message), nameable(release)
	root := "EFACT_" + release + "_" + message
	if special := root + "_" + association; c.schemas[special] != nil {
		root = special
	}
	if message == "CONTRL" && c.schemas[root] == nil {
		root = contrlRoot
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.compiled[root]
	if d != nil {
		return d, nil
	}
	switch files := c.schemas[root]; len(files) {
	case 0:
		rules := c.service
		if _, err := fs.Stat(directories, "directory/"+release+".txt"); err == nil {
			rules = readDirectory(release)
		}
		d = rules.define(root, message)
		if root == contrlRoot {
			d = rules.contrl()
		}
	case 1:
		var err error
		if d, err = loadSchema(files[0], root, c.service); err != nil {
			return nil, err
		}
	default:
		return nil, fault.Invalidf(fault.Pos{File: files[1]}, "%s is also defined in %s", root, files[0]).WithFix("keep one of them")
	}
	c.keep(root, d)
	return d, nil
}

// nameable makes part of a message's identifier fit for an XML name.
func nameable(s string) string {
	const longest = 16
	b := []byte(s[:min(len(s), longest)])
	for i, c := range b {
		if !isTagByte(c) && (c < 'a' || c > 'z') {
			b[i] = '-'
		}
	}
	return string(b)
}
