// Package xslt compiles XSLT 1.0 maps, and XPath 1.0 queries, and runs them on
// documents of package xmltree.
//
// A map is compiled once into closures, and all that is unsupported in it is
// reported then. It can read files in its own folder, and reach nothing else but
// the [Database] that it is given.
package xslt

import (
	"errors"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

// The limits on a map at work. Breaking one fails the document at hand.
const (
	MaxRecursion = 10_000    // templates within templates
	MaxResult    = 256 << 20 // bytes of memory in one result tree
	MaxString    = 64 << 20  // bytes
	MaxHeld      = 128 << 20 // bytes in the strings and fragments of all the templates at work
)

const xslSpace = "http://www.w3.org/1999/XSL/Transform"

// A Map is a compiled stylesheet. Any number of runners may share it.
type Map struct {
	dir     string
	initial *mode
	globals []*variable
	keys    map[xmltree.ID][]*key
	formats map[xmltree.ID]*decimalFormat
	spaces  []spaceRule
	output  output
	at      fault.Pos // of the stylesheet
	// namesTop is set if it has a template for a path such as /Order.
	namesTop bool
	uses     []pathUse

	scripts  []*scriptBlock
	lookups  []lookupCall
	database Database

	idle  sync.Pool  // of fileRunners
	heavy sync.Mutex // held by the run that is using much memory

	mu        sync.Mutex
	documents map[string]xmltree.Node // those that document() has read
}

// Compile reads the map in a file. It reports every problem at once, each an
// Invalid error with its line.
func Compile(file string) (*Map, error) {
	c := newCompiler(filepath.Dir(file))
	c.compile(filepath.Base(file))
	if len(c.problems) > 0 {
		return nil, errors.Join(c.problems...)
	}
	return c.Map, nil
}

func firstElement(parent xmltree.Node) xmltree.Node {
	for n := range parent.Children() {
		if n.Kind() == xmltree.Element {
			return n
		}
	}
	return xmltree.Node{}
}
