package interchange

import (
	"embed"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

//go:embed directory/*.txt directory/x12.yaml
var directories embed.FS

// A directory is the rules of one release, in the notation of directory/README.md.
type directory map[string][]string

// readDirectory returns the service segments and, if it is built in, the release.
func readDirectory(release string) directory {
	rules := directory{}
	for _, name := range []string{"service", release} {
		text, _ := directories.ReadFile("directory/" + name + ".txt")
		for line := range strings.Lines(strings.ReplaceAll(string(text), "\n ", " ")) {
			if name, rule, ok := strings.Cut(line, " = "); ok {
				rules[name] = strings.Fields(strings.NewReplacer("[", "[ ", "]", " ]").Replace(rule))
			}
		}
	}
	return rules
}

// define returns a type of message, flat if the directory lacks it.
func (d directory) define(root, message string) *Definition {
	var body []string
	if len(message) == len("ORDERS") {
		body = d[message]
	}
	n := namer{rules: d, seen: map[string]int{}}
	entries, _ := n.entries(body)
	def := &Definition{Flat: body == nil, root: item{group: true, name: xmltree.NewName(Namespace, prefix, root)}}
	def.root.hold(d.enclose(entries))
	return def
}

// contrlRoot is BizTalk's name for CONTRL, whatever its version.
const contrlRoot = "Efact_Contrl_Root"

// contrl returns CONTRL, in the names of BizTalk's schema for it.
func (d directory) contrl() *Definition {
	many := func(it item) item {
		it.repeats = math.MaxInt
		return it
	}
	loop := func(name string, parts ...item) item {
		it := item{group: true, name: xmltree.NewName("", "", name)}
		it.hold(parts)
		return many(it)
	}
	messages := func(outer, inner string) item {
		return loop(outer, d.service("UCM"), loop(inner, d.service("UCS"), many(d.service("UCD"))))
	}
	uci := d.service("UCI")
	uci.required = true
	def := &Definition{root: item{group: true, name: xmltree.NewName("http://schemas.microsoft.com/Edi/Edifact", prefix, contrlRoot)}}
	def.root.hold(d.enclose([]item{uci, messages("SG1Loop", "SG2Loop"), loop("SG3Loop", d.service("UCF"), messages("SG4Loop", "SG5Loop"))}))
	return def
}

var builtInLoops = sync.OnceValue(func() *loopFile {
	text, _ := directories.ReadFile("directory/x12.yaml") // it is embedded, and a test reads it
	f, _ := readLoopFile("", text)
	return f
})

// enclose puts UNH and UNT around the entries of a message, unless they are there.
func (d directory) enclose(entries []item) []item {
	if len(entries) == 0 || entries[0].tag != unh {
		entries = append([]item{d.service("UNH")}, entries...)
	}
	if entries[len(entries)-1].tag != unt {
		entries = append(entries, d.service("UNT"))
	}
	return entries
}

// service returns a service segment such as UNH, whose names have no namespace and a pattern of their own.
func (d directory) service(id string) item {
	var expand func(word, name, separator string) item
	expand = func(word, name, separator string) item {
		id, it := parseWord(word)
		it.name = xmltree.NewName("", "", name)
		var parts []item
		for i, word := range d[id] {
			parts = append(parts, expand(word, name+separator+strconv.Itoa(i+1), "."))
		}
		it.hold(parts)
		return it
	}
	it := expand(id, id, "")
	it.tag = tagOf(id)
	return it
}

// parseWord splits a word such as DTM!*35 into its id and what follows. If the
// id is a format such as an..35, the item has that too.
func parseWord(word string) (id string, it item) {
	word, repeats, _ := strings.Cut(word, "*")
	it.repeats, _ = strconv.Atoi(repeats)
	it.repeats = max(it.repeats, 1)
	id, it.required = strings.CutSuffix(word, "!")

	letters := strings.TrimRight(id, ".0123456789")
	if class, ok := parseClass(letters); ok {
		least, most, varies := strings.Cut(id[len(letters):], "..")
		it.shortest, _ = strconv.Atoi(least)
		it.class, it.shortest, it.longest = class, max(it.shortest, 1), it.shortest
		if varies {
			it.longest, _ = strconv.Atoi(most)
		}
	}
	return id, it
}

func parseClass(letters string) (c class, ok bool) {
	switch letters {
	case "a":
		return alphabetic, true
	case "n":
		return numeric, true
	}
	return anything, letters == "an"
}

// A namer expands the rules of one message, and names the items as BizTalk
// does: by how often each id has stood before in the definition.
type namer struct {
	rules directory
	seen  map[string]int
}

// entries expands words up to the one that closes their group, which starts rest.
func (n *namer) entries(words []string) (entries []item, rest []string) {
	for len(words) > 0 && words[0][0] != ']' {
		if words[0] != "[" {
			id, it := parseWord(words[0])
			it.tag = tagOf(id)
			n.expand(&it, id)
			entries, words = append(entries, it), words[1:]
			continue
		}
		loop := words[1][:len("TAG")] + "Loop"
		n.seen[loop]++
		name := xmltree.NewName(Namespace, prefix, loop+strconv.Itoa(n.seen[loop]))
		parts, rest := n.entries(words[1:])
		_, it := parseWord(rest[0])
		it.group, it.name = true, name
		it.hold(parts)
		entries, words = append(entries, it), rest[1:]
	}
	return entries, words
}

// expand gives a segment or a composite its name and parts.
func (n *namer) expand(it *item, id string) {
	name := id
	n.seen[id]++
	if n.seen[id] > 1 {
		name += "_" + strconv.Itoa(n.seen[id])
	}
	it.name = xmltree.NewName(Namespace, prefix, name)
	parts := make([]item, len(n.rules[id]))
	for i, word := range n.rules[id] {
		var part string
		part, parts[i] = parseWord(word)
		if n.rules[part] != nil {
			n.expand(&parts[i], part)
		} else {
			parts[i].name = xmltree.NewName("", "", fmt.Sprintf("%s%02d", id, i+1))
		}
	}
	it.hold(parts)
}
