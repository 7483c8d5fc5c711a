package job

import (
	"iter"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Includes, environments and defaults are applied to the YAML before it is decoded.
// These functions never change a node, since an alias may share it.

// mapping returns the node that n stands for if that has keys, and otherwise nil.
func (d *decoder) mapping(n *yaml.Node) *yaml.Node {
	if n != nil {
		n = d.follow(n)
	}
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	return n
}

// pairs yields the keys and values of a mapping, and nothing for any other node.
func (d *decoder) pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	n = d.mapping(n)
	if n == nil {
		n = new(yaml.Node)
	}
	return d.entries(n)
}

// get returns the value of a key, or nil.
func (d *decoder) get(n *yaml.Node, key string) *yaml.Node {
	for k, value := range d.pairs(n) {
		if k.Value == key {
			return value
		}
	}
	return nil
}

// nodeAt returns a new node that stands where another does.
func (d *decoder) nodeAt(at *yaml.Node, kind yaml.Kind, content ...*yaml.Node) *yaml.Node {
	n := &yaml.Node{Kind: kind, Line: at.Line, Column: at.Column, Content: content}
	if file := d.included[at]; file != "" {
		d.included[n] = file
	}
	return n
}

func (d *decoder) textAt(at *yaml.Node, text string) *yaml.Node {
	n := d.nodeAt(at, yaml.ScalarNode)
	n.Value = text
	return n
}

// rewrite returns a mapping with what edit makes of each value. It leaves out those that become nil.
func (d *decoder) rewrite(n *yaml.Node, edit func(key, value *yaml.Node) *yaml.Node) *yaml.Node {
	out := d.nodeAt(n, yaml.MappingNode)
	for key, value := range d.pairs(n) {
		value = edit(key, value)
		if value != nil {
			out.Content = append(out.Content, key, value)
		}
	}
	return out
}

func (d *decoder) without(n *yaml.Node, unwanted func(key string) bool) *yaml.Node {
	return d.rewrite(n, func(key, value *yaml.Node) *yaml.Node {
		if unwanted(key.Value) {
			return nil
		}
		return value
	})
}

// with returns a mapping in which a key has that value.
func (d *decoder) with(n *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	out := d.without(n, func(k string) bool { return k == key })
	out.Content = append(out.Content, d.textAt(value, key), value)
	return out
}

// merge returns the keys of both mappings, those of base first. both decides a key that they share.
// Unless both are mappings, it returns over.
func (d *decoder) merge(base, over *yaml.Node, both func(key string, base, over *yaml.Node) *yaml.Node) *yaml.Node {
	if d.mapping(base) == nil || d.mapping(over) == nil {
		return over
	}
	out, places := d.nodeAt(over, yaml.MappingNode), map[string]int{}
	for key, value := range d.pairs(base) {
		places[key.Value] = len(out.Content)
		out.Content = append(out.Content, key, value)
	}
	for key, value := range d.pairs(over) {
		i, shared := places[key.Value]
		if shared {
			out.Content[i], out.Content[i+1] = key, both(key.Value, out.Content[i+1], value)
		} else {
			out.Content = append(out.Content, key, value)
		}
	}
	return out
}

func laterWins(_ string, _, over *yaml.Node) *yaml.Node { return over }

// longForm returns a part that may be written as one value as a mapping, with that value under key.
func (d *decoder) longForm(n *yaml.Node, key string) *yaml.Node {
	value := d.follow(n)
	if value == nil || value.Kind != yaml.ScalarNode {
		return n
	}
	return d.nodeAt(value, yaml.MappingNode, d.textAt(value, key), value)
}

// peek decodes a node, which may be nil, and reports none of its problems.
func peek[T any](d *decoder, n *yaml.Node) (v T) {
	if n != nil {
		quiet := decoder{file: d.file, env: d.env, included: d.included, nodes: d.nodes}
		quiet.value(n, reflect.ValueOf(&v).Elem(), "")
		d.nodes = min(quiet.nodes, max(d.nodes, maxNodes-1)) // the next value reports the limit
	}
	return v
}

// spreadRefs returns a field's references, with one for each transfer where ref lists several.
func (d *decoder) spreadRefs(n *yaml.Node) *yaml.Node {
	options := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		options = n.Content
	}
	spread := d.nodeAt(n, yaml.SequenceNode)
	for _, option := range options {
		refs := d.get(option, "ref")
		if refs != nil {
			refs = d.follow(refs)
		}
		if refs == nil || refs.Kind != yaml.SequenceNode || len(refs.Content) == 0 {
			spread.Content = append(spread.Content, option)
			continue
		}
		for _, ref := range refs.Content {
			spread.Content = append(spread.Content, d.with(option, "ref", ref))
		}
	}
	if slices.Equal(spread.Content, options) {
		return n
	}
	return spread
}
