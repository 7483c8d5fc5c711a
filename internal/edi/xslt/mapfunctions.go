package xslt

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// mapFunction returns a function that XSLT adds to XPath. A query has none of them.
func (s scope) mapFunction(name string) function {
	if s.compiler == nil {
		return function{}
	}
	m, element, file := s.compiler.Map, s.element, s.compiler.files[s.element.Root()]
	named := func(k kind, answer func(*xmltree.Name) value) function {
		return function{kind: k, least: 1, most: 1, call: func(r *Runner, f focus, args []expr) value {
			return answer(r.name(element, args[0].eval(r, f).string(), false))
		}}
	}
	switch name {
	case "key":
		return function{kind: nodeSet, least: 2, most: 2, call: func(r *Runner, f focus, args []expr) value {
			return r.lookUp(r.name(element, args[0].eval(r, f).string(), false), f.node.Root(), args[1].eval(r, f))
		}}
	case "format-number":
		return function{kind: text, least: 2, most: 3, call: func(r *Runner, f focus, args []expr) value {
			var id xmltree.ID
			if len(args) == 3 {
				id = r.name(element, args[2].eval(r, f).string(), false).ID
			}
			return textValue(r.formatDecimal(args[0].eval(r, f).number(), args[1].eval(r, f).string(), id))
		}}
	case "document":
		return function{kind: nodeSet, least: 1, most: 1, call: func(r *Runner, f focus, args []expr) value {
			return r.readDocuments(file, args[0].eval(r, f))
		}}
	case "generate-id":
		return function{kind: text, most: 1, onFocus: true, onNodes: true, call: generateID}
	case "unparsed-entity-uri":
		return function{kind: text, least: 1, most: 1, call: func(*Runner, focus, []expr) value { return textValue("") }}
	case "system-property":
		return named(anyKind, systemProperty)
	case "function-available":
		return named(boolean, func(n *xmltree.Name) value { return boolValue(s.function(n).call != nil || m.isExtension(n)) })
	case "element-available":
		return named(boolean, func(n *xmltree.Name) value {
			return boolValue(n.Space == xslSpace && instructionCompiler(n.Local) != nil)
		})
	}
	return function{}
}

// checkLiteral reports at once a key, format or document that a call names in vain.
func (p *parser) checkLiteral(function string, args []expr) {
	arg := args[0]
	if function == "format-number" {
		if len(args) < 3 {
			return
		}
		arg = args[2]
	}
	if arg.literal == nil {
		return
	}
	switch name, m := arg.literal.string(), p.compiler.Map; function {
	case "key":
		if m.keys[p.name(name).ID] == nil {
			p.fail("there is no key %q", name)
		}
	case "format-number":
		if m.formats[p.name(name).ID] == nil {
			p.fail("there is no decimal format %q", name)
		}
	default:
		if _, err := m.document(p.compiler.files[p.element.Root()], name); err != nil {
			p.fail("%v", err)
		}
	}
}

// name resolves a name that was computed, by the namespaces at an element of the map.
func (r *Runner) name(element node, qualified string, useDefault bool) *xmltree.Name {
	name, ok := resolveName(element, qualified, useDefault)
	if !ok {
		r.fail("a name is not valid, or its prefix is not declared", strconv.Quote(qualified))
	}
	return r.intern(name[0], name[1], name[2])
}

// intern returns a name that shares no memory with a document.
func (r *Runner) intern(space, prefix, local string) *xmltree.Name {
	name := r.names[[3]string{space, prefix, local}]
	if name == nil {
		const mostNames = 10_000
		if len(r.names) == mostNames {
			clear(r.names)
		}
		name = xmltree.NewName(strings.Clone(space), strings.Clone(prefix), strings.Clone(local))
		r.names[[3]string{name.Space, name.Prefix, name.Local}] = name
	}
	return name
}

func toNodeSet(r *Runner, f focus, args []expr) value {
	v := args[0].eval(r, f)
	if v.hasNodes() {
		return nodesValue(v.nodes())
	}
	tree := r.tree()
	tree.Text(v.string())
	if n := tree.Root().FirstChild(); n.Exists() {
		return nodesValue(r.only(n))
	}
	return nodesValue(nil)
}

// generateID numbers documents as it meets them, so that ids are the same in every run.
func generateID(r *Runner, f focus, args []expr) value {
	nodes := r.set(args[0].eval(r, f))
	if len(nodes) == 0 {
		return textValue("")
	}
	key := nodes[0].Key()
	id := strconv.AppendInt(append(make([]byte, 0, 32), "id"...), int64(key.Index), 10)
	if key.Document != r.source.Key().Document || key.Namespace != 0 {
		if r.documents[key.Document] == 0 {
			r.documents[key.Document] = len(r.documents) + 1
		}
		id = fmt.Appendf(id, "d%dn%d", r.documents[key.Document], key.Namespace)
	}
	return textValue(string(id))
}

func systemProperty(name *xmltree.Name) value {
	switch {
	case name.Space == xslSpace && name.Local == "version":
		return numberValue(1)
	case name.Space == xslSpace && name.Local == "vendor":
		return textValue("Sluice")
	}
	return textValue("")
}
