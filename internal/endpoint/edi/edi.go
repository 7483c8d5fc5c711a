// Package edi puts EDIFACT and X12 files to work: it splits them into XML documents,
// checks and acknowledges them, and gives their messages to a job as rows. It also
// writes interchanges, and sends them to partners. A [Desk] is what a run's transfers share.
//
// Unless it is lenient, it delivers nothing from a file whose envelope is
// faulty, and rejects a faulty message alone.
package edi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/words"
)

// Options say which files to read, and how.
type Options struct {
	Parts []files.Part
	Stdin io.Reader

	// Schema is a BizTalk XSD, a file of X12 loops or a folder of those, and Map an XSLT file.
	Schema, Map string
	// Database serves the map's database functoids. It is nil outside a job.
	Database xslt.Database
	// Encoding overrides the character set that UNB declares.
	Encoding string
	Lenient  bool
	// DecimalPoint writes the decimal comma of a number as a point in XML.
	DecimalPoint bool

	// Warn, if set, is given a sentence about anything that is amiss but goes through.
	Warn func(string)
}

// A Reader is a set of files, with their definitions and map compiled.
type Reader struct {
	options Options
	read    interchange.Options
	files   []*file
	mapping *xslt.Map // nil if there is none
}

// Open finds the files and compiles the map. Its errors are Invalid.
func Open(ctx context.Context, o Options) (*Reader, error) {
	r := &Reader{options: o, read: interchange.Options{Lenient: o.Lenient}}
	var badEncoding, badSchema, badMap, badFiles error
	r.read.Encoding, badEncoding = findEncoding(o.Encoding)
	r.read.Catalog, badSchema = interchange.NewCatalog(o.Schema)
	if o.Map != "" {
		r.mapping, badMap = xslt.Compile(o.Map)
	}
	if r.mapping != nil {
		badMap = r.mapping.Connect(ctx, o.Database)
	}
	r.files, badFiles = findFiles(ctx, o)
	if err := errors.Join(badEncoding, badSchema, badMap, badFiles); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func findEncoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	e, err := htmlindex.Get(name)
	if err != nil {
		e, _ = ianaindex.IANA.Encoding(name) // which has the code pages of DOS and EBCDIC
	}
	if e == nil {
		return nil, fault.Invalidf(fault.Pos{}, "unknown encoding %q", name).
			WithFix("use a name such as utf-8, windows-1252, utf-16le, ibm850 or ibm037")
	}
	return e, nil
}

// Close frees the copies of files that could be read only once.
func (r *Reader) Close() error {
	var err error
	for _, f := range r.files {
		err = errors.Join(err, f.close())
	}
	return err
}

func (r *Reader) warn(format string, args ...any) {
	if r.options.Warn != nil {
		r.options.Warn(fmt.Sprintf(format, args...))
	}
}

// survey reads the envelopes of every file, so that no schema or envelope
// turns out to be faulty after something has been delivered.
func (r *Reader) survey(ctx context.Context) ([]interchange.Summary, error) {
	summaries := make([]interchange.Summary, len(r.files))
	for i, f := range r.files {
		err := f.read(func(in io.Reader) (err error) {
			summaries[i], err = interchange.Survey(ctx, in, r.read, nil)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	definitions := definitionsOf(summaries)
	r.warnOfDefinitions(definitions)
	r.warnOfPaths(definitions)
	return summaries, nil
}

// warnOfPaths names the paths of the map that the definitions in use cannot have.
func (r *Reader) warnOfPaths(definitions []*interchange.Definition) {
	if r.mapping == nil {
		return
	}
	var outlines []xmltree.Node
	for _, d := range definitions {
		if !d.Flat { // which can hold anything
			outlines = append(outlines, d.Outline())
		}
	}
	const mostShown = 20
	strays := r.mapping.Strays(outlines)
	for _, s := range strays[:min(len(strays), mostShown)] {
		r.warn("%v", s)
	}
	if len(strays) > 0 {
		r.warn("%s of the map cannot match; if it was built on another schema, such as EANCOM's, give that XSD as the schema", words.Plural(len(strays), "path"))
	}
}

// definitionsOf returns the definitions that some files call for, each once.
func definitionsOf(summaries []interchange.Summary) (all []*interchange.Definition) {
	for _, s := range summaries {
		for _, d := range s.Definitions {
			if !slices.ContainsFunc(all, func(e *interchange.Definition) bool { return e.Name() == d.Name() }) {
				all = append(all, d)
			}
		}
	}
	return all
}

func (r *Reader) warnOfDefinitions(definitions []*interchange.Definition) {
	for _, d := range definitions {
		if d.Flat && strings.HasPrefix(d.Name(), "X12") {
			r.warn("there are no loops for %s, so its segments stay flat and only its envelope is checked; give a file of loops as the schema", d.Name())
		} else if d.Flat {
			r.warn("there is no definition of %s, so its segments stay flat and are not validated; give its BizTalk XSD as the schema", d.Name())
		}
	}
	supplied := func(d *interchange.Definition) bool { return d.File != "" }
	if r.options.Schema != "" && len(definitions) > 0 && !slices.ContainsFunc(definitions, supplied) {
		r.warn("%s defines none of these messages, such as %s", r.options.Schema, definitions[0].Name())
	}
}
