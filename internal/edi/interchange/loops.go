package interchange

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

// X12Namespace is that of BizTalk's X12 schemas.
const X12Namespace = "http://schemas.microsoft.com/BizTalk/EDI/X12/2006"

// A loopFile is a user's description of X12 sets: their loops and, where it cares, their segments' elements.
type loopFile struct {
	path string
	// sets has each set's entries, under a name such as 850 or X12_00401_850.
	sets  map[string][]item
	rules directory
	items int
	err   error // the first
}

var (
	setName     = regexp.MustCompile(`^(X12_\d{5}_)?\d{3}$`)
	segmentName = regexp.MustCompile(`^([A-Z][A-Z0-9]{1,2})(_\d+)?$`)
	loopName    = regexp.MustCompile(`^[A-Za-z][\w.-]{3,}$`)
	formatWord  = regexp.MustCompile(`^((an|a|n)(\d+|\d*\.\.\d+)|date|time|[A-Z0-9]+(\|[A-Z0-9]+)*\|?)!?(\*\d+)?$`)
)

func readLoopFile(path string, text []byte) (*loopFile, error) {
	var doc yaml.Node
	err := yaml.Unmarshal(text, &doc)
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		return nil, fault.Invalidf(fault.Pos{File: path, Line: e.Mark.Line}, "not valid YAML: %s", e.Message)
	}
	if err != nil || len(doc.Content) == 0 || doc.Content[0].Kind != yaml.MappingNode {
		return nil, fault.Invalidf(fault.Pos{File: path}, "this is not a file of X12 loops").WithFix("start it with a set, as in 850: [BEG, REF]")
	}
	f := &loopFile{path: path, sets: map[string][]item{}, rules: directory{}}
	pairs := slices.Collect(slices.Chunk(doc.Content[0].Content, 2))
	for _, pair := range pairs {
		if !setName.MatchString(pair[0].Value) {
			f.readRule(pair[0], pair[1])
		}
	}
	for _, pair := range pairs {
		if setName.MatchString(pair[0].Value) {
			f.sets[pair[0].Value] = f.entries(pair[1])
		}
	}
	return f, f.err
}

func (f *loopFile) fail(at *yaml.Node, fix, format string, args ...any) {
	if f.err == nil {
		f.err = fault.Invalidf(fault.Pos{File: f.path, Line: at.Line}, format, args...).WithFix("%s", fix)
	}
}

// readRule reads the formats of a segment's elements.
func (f *loopFile) readRule(key, value *yaml.Node) {
	if x12TagOf(key.Value) == 0 || value.Kind != yaml.ScalarNode {
		f.fail(key, "write a set as 850: [BEG, REF], and a segment's elements as BEG: an2! an2! an..22! an..30 date!", "%q is neither a set nor a segment", key.Value)
	}
	f.rules[key.Value] = strings.Fields(value.Value)
	for _, word := range f.rules[key.Value] {
		if !formatWord.MatchString(word) {
			f.fail(value, "use a format such as an..22, an2, n..10, date, time or 00|05, with ! after it if it is mandatory", "%q is not a format", word)
		}
	}
}

func (f *loopFile) entries(list *yaml.Node) (entries []item) {
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		f.fail(list, "write them as [N1, N2, N3]", "a set or a loop is a list of segments and loops")
		return nil
	}
	for _, n := range list.Content {
		f.items++
		if f.items > maxSchemaItems {
			f.fail(n, "list only the segments that partners send", "the file has more than %d entries", maxSchemaItems)
			return nil
		}
		if n.Kind == yaml.MappingNode && len(n.Content) == 2 {
			entries = append(entries, f.loop(n.Content[0], n.Content[1]))
		} else {
			entries = append(entries, f.segment(n))
		}
	}
	return entries
}

// occurrence starts the item for a word such as N1Loop1! or REF*12. With no count it may repeat without end.
func occurrence(word string) (name string, it item) {
	name, parsed := parseWord(word)
	it = item{required: parsed.required, repeats: parsed.repeats, name: xmltree.NewName(X12Namespace, prefix, name)}
	if !strings.Contains(word, "*") {
		it.repeats = math.MaxInt
	}
	return name, it
}

func (f *loopFile) loop(key, value *yaml.Node) item {
	name, it := occurrence(key.Value)
	parts := f.entries(value)
	if !loopName.MatchString(name) || segmentName.MatchString(name) || len(parts) == 0 || parts[0].group {
		f.fail(key, "write it as N1Loop1: [N1, N3, N4]", "%q is not a loop that starts with a segment", key.Value)
		return it
	}
	it.group = true
	it.hold(parts)
	return it
}

func (f *loopFile) segment(n *yaml.Node) item {
	name, it := occurrence(n.Value)
	found := segmentName.FindStringSubmatch(name)
	if found == nil {
		f.fail(n, "write a segment as REF or REF_2, and a loop as N1Loop1: [N1, N3, N4]", "%q is not a segment", n.Value)
		return it
	}
	it.tag = x12TagOf(found[1])
	it.hold(f.elements(found[1]))
	return it
}

// elements returns nil for a segment that the file has no rule for, which may hold anything.
func (f *loopFile) elements(id string) (parts []item) {
	for i, word := range f.rules[id] {
		format, it := parseWord(word)
		it.name = xmltree.NewName("", "", fmt.Sprintf("%s%02d", id, i+1))
		if it.longest == 0 {
			it.format = x12Format(format)
		}
		parts = append(parts, it)
	}
	return parts
}

// x12Format returns date, time, or a list of codes such as 00|05.
func x12Format(word string) format {
	f := format{shortest: 1, longest: MaxSegment}
	switch word {
	case "date":
		f.class = calendar
	case "time":
		f.class = clock
	default:
		f.codes = map[string]bool{}
		for code := range strings.SplitSeq(word, "|") {
			f.codes[code] = true
		}
	}
	return f
}

// enclose returns a set's definition, with ST and SE around its entries. With none it is flat.
func (f *loopFile) enclose(root string, entries []item) *Definition {
	service := func(id string) item {
		it := item{tag: x12TagOf(id), required: true, repeats: 1, name: xmltree.NewName("", "", id)}
		it.hold(f.elements(id))
		return it
	}
	d := &Definition{Flat: entries == nil, root: item{group: true, name: xmltree.NewName(X12Namespace, prefix, root)}}
	entries = slices.DeleteFunc(slices.Clone(entries), func(it item) bool { return it.tag == st || it.tag == se })
	d.root.hold(slices.Concat([]item{service("ST")}, entries, []item{service("SE")}))
	return d
}

// findSet returns the definition of a set in a version such as 004010.
func (c *Catalog) findSet(set, version string) *Definition {
	const named = len("00401")
	set = nameable(set)
	root := "X12_" + nameable(version[:min(len(version), named)]) + "_" + set
	c.mu.Lock()
	defer c.mu.Unlock()
	if d := c.compiled[root]; d != nil {
		return d
	}
	for _, name := range []string{root, set} {
		if f := c.loops[name]; f != nil {
			d := builtInLoops().enclose(root, f.sets[name])
			d.File = f.path
			c.keep(root, d)
			return d
		}
	}
	d := builtInLoops().enclose(root, builtInLoops().sets[set])
	c.keep(root, d)
	return d
}

// addLoops takes the sets of a user's file.
func (c *Catalog) addLoops(path string, text []byte) error {
	f, err := readLoopFile(path, text)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(f.sets)) {
		if other := c.loops[name]; other != nil {
			return fault.Invalidf(fault.Pos{File: path}, "%s is also defined in %s", name, other.path).WithFix("keep one of them")
		}
		c.loops[name] = f
	}
	return nil
}
