package edifact

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/fault"
)

// A Catalog finds message definitions, among a user's schemas first and then
// those built in. It compiles each when it is first needed. It is safe for
// concurrent use.
type Catalog struct {
	schemas map[string][]string // the files that define each root element

	mu       sync.Mutex
	compiled map[string]*Definition
	service  directory
}

// NewCatalog returns the built-in definitions, overlaid with a BizTalk schema
// or a folder of them unless path is empty.
func NewCatalog(path string) (*Catalog, error) {
	c := &Catalog{schemas: map[string][]string{}, compiled: map[string]*Definition{}, service: readDirectory("")}
	if path == "" {
		return c, nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path += string(filepath.Separator) // so that a link to a folder is followed
	}
	err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || file != path && !strings.EqualFold(filepath.Ext(file), ".xsd") {
			return err
		}
		src, err := os.ReadFile(file)
		for _, root := range schemaRoots(src) {
			c.schemas[root] = append(c.schemas[root], file)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, fault.Invalidf(fault.Pos{}, "cannot read the schema: %v", err)
	case len(c.schemas) == 0:
		return nil, fault.Invalidf(fault.Pos{File: path}, "no BizTalk EDIFACT schema is here").
			WithFix("name an XSD whose root element is like EFACT_D96A_ORDERS, or a folder of them")
	}
	return c, nil
}

// Find returns the definition of a message such as ORDERS, in a release such
// as D96A. A schema for the association code, such as EAN008, comes first.
func (c *Catalog) Find(message, release, association string) (*Definition, error) {
	message, release = nameable(message), nameable(release)
	root := "EFACT_" + release + "_" + message
	if special := root + "_" + association; c.schemas[special] != nil {
		root = special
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
		if d.Flat {
			return d, nil // not kept, since input can name any number of them
		}
	case 1:
		var err error
		if d, err = loadSchema(files[0], root, c.service); err != nil {
			return nil, err
		}
	default:
		return nil, fault.Invalidf(fault.Pos{File: files[1]}, "%s is also defined in %s", root, files[0]).WithFix("keep one of them")
	}
	c.compiled[root] = d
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
