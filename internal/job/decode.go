package job

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/fault"
)

// maxNodes bounds what aliases can blow a small file up to.
const maxNodes = 1 << 20

// A decoder fills the job's types from YAML nodes, going by their tags:
//
//	job:"key"        the value of that key
//	job:"key,short"  the same, or the whole part if it is written as one value
//	job:",long"      the whole part, if it is not written as one value
//	job:",rest"      the entries whose keys are no other field's, each as a named part
//	job:",name"      the key under which the part itself stands
//
// It takes text as typed, so 1.10 and No stay what they are.
type decoder struct {
	file     string
	env      func(string) (string, bool)
	nodes    int
	problems []*fault.Error
	// included has the file of each node that is not the job file's own.
	included map[*yaml.Node]string
	// lenient passes over a value whose variable is not set.
	lenient bool
}

func (d *decoder) pos(n *yaml.Node) fault.Pos {
	return fault.Pos{File: cmp.Or(d.included[n], d.file), Line: n.Line, Col: n.Column}
}

func (d *decoder) fail(n *yaml.Node, format string, args ...any) *fault.Error {
	e := fault.Invalidf(d.pos(n), format, args...)
	d.problems = append(d.problems, e)
	return e
}

// follow returns the node that n stands for, or nil if there is nothing to read.
func (d *decoder) follow(n *yaml.Node) *yaml.Node {
	d.nodes++
	if d.nodes == maxNodes {
		d.fail(n, "the job has more than %d values once its aliases are followed", maxNodes)
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if d.nodes >= maxNodes || n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value == "" {
		return nil
	}
	return n
}

func (d *decoder) value(n *yaml.Node, v reflect.Value, what string) {
	n = d.follow(n)
	if n == nil {
		return
	}
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(n, v.Elem(), what)
	case v.Kind() == reflect.Slice:
		d.list(n, v, what)
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[Expression]():
		d.part(n, v, what)
	case n.Kind != yaml.ScalarNode:
		d.fail(n, "%s takes a single value", what).WithFix("put quotes around it if it starts with { or [")
	default:
		if text, ok := d.expand(n); ok {
			d.scalar(n, text, v, what)
		}
	}
}

func (d *decoder) scalar(n *yaml.Node, text string, v reflect.Value, what string) {
	switch target := v.Addr().Interface().(type) {
	case *Expression:
		*target = d.expression(n, text)
	case *time.Duration:
		var err error
		*target, err = time.ParseDuration(text)
		if err != nil || *target <= 0 {
			d.fail(n, "%s takes a length of time, such as 90s or 2m", what)
		}
	case *int:
		var err error
		*target, err = strconv.Atoi(text)
		if err != nil || *target < 0 {
			d.fail(n, "%s takes a whole number, 0 or more", what)
		}
	case *bool:
		word := strings.ToLower(text)
		*target = word == "true" || word == "yes" || word == "on"
		if !*target && word != "false" && word != "no" && word != "off" {
			d.fail(n, "%s takes true or false", what)
		}
	default:
		v.SetString(text)
	}
}

func (d *decoder) expression(n *yaml.Node, text string) Expression {
	e := Expression{Pos: d.pos(n)}
	e.Text, e.Formula = strings.CutPrefix(text, "=")
	if !e.Formula {
		return e
	}
	switch {
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		e.Pos.Line, e.Pos.Col = e.Pos.Line+1, 0
	case n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		e.Pos.Col += len(`"=`)
	default:
		e.Pos.Col += len("=")
		e.Comment = n.LineComment
	}
	return e
}

// list reads named parts from a mapping, and anything else from a sequence or a lone value.
func (d *decoder) list(n *yaml.Node, v reflect.Value, what string) {
	_, named := tagged(v.Type().Elem(), "name")
	if v.Type() == reflect.TypeFor[[]Reference]() {
		n = d.spreadRefs(n)
	}
	switch {
	case named && n.Kind != yaml.MappingNode:
		d.fail(n, `%s takes entries of the form "name: ..."`, what)
	case named:
		for key, value := range d.entries(n) {
			d.addNamed(key, value, v)
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			d.value(item, grow(v), "an entry of "+what)
		}
	default:
		d.value(n, grow(v), what)
	}
}

// grow adds an element to a list, and returns it.
func grow(list reflect.Value) reflect.Value {
	list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
	return list.Index(list.Len() - 1)
}

// addNamed reads an entry into a list of named parts.
func (d *decoder) addNamed(key, value *yaml.Node, list reflect.Value) {
	part := grow(list)
	name, _ := tagged(part.Type(), "name")
	d.value(value, part, key.Value)
	part.FieldByIndex(name).SetString(key.Value)
	part.FieldByName("Pos").Set(reflect.ValueOf(d.pos(key)))
}

func (d *decoder) part(n *yaml.Node, v reflect.Value, what string) {
	located := v.FieldByName("Located").Addr().Interface().(*Located)
	*located = Located{Pos: d.pos(n), keys: map[string]fault.Pos{}}
	var keys []string
	var fields [][]int
	for _, f := range reflect.VisibleFields(v.Type()) {
		if keyOf(f) != "" {
			keys, fields = append(keys, keyOf(f)), append(fields, f.Index)
		}
	}
	for _, f := range driverFields(v.Type()) {
		if keyOf(f) != "" && !slices.Contains(keys, keyOf(f)) {
			keys = append(keys, keyOf(f))
		}
	}

	if long, ok := tagged(v.Type(), "long"); ok && n.Kind != yaml.ScalarNode {
		d.value(n, v.FieldByIndex(long), what)
		return
	}
	if short, ok := tagged(v.Type(), "short"); ok && (n.Kind == yaml.ScalarNode || keys == nil) {
		d.value(n, v.FieldByIndex(short), what)
		return
	}
	if n.Kind != yaml.MappingNode {
		d.fail(n, `%s takes settings of the form "key: value"`, what).WithFix("its keys are %s", strings.Join(keys, ", "))
		return
	}
	var forDriver []entry
	for key, value := range d.entries(n) {
		i := slices.Index(keys, key.Value)
		if rest, ok := tagged(v.Type(), "rest"); ok && i < 0 {
			d.addNamed(key, value, v.FieldByIndex(rest))
			continue
		}
		if i < 0 {
			d.fail(key, "unknown key %q in %s", key.Value, what).Fix = fault.Suggest(key.Value, keys)
			continue
		}
		located.keys[key.Value] = d.pos(value)
		if i >= len(fields) {
			forDriver = append(forDriver, entry{key.Value, value})
			continue
		}
		d.value(value, v.FieldByIndex(fields[i]), key.Value)
	}
	// The url says whose they are, and may come last.
	if forDriver != nil {
		d.driverSettings(v.Addr().Interface().(*Connection), forDriver)
	}
}

type entry struct {
	key   string
	value *yaml.Node
}

// driverSettings reads entries into the struct of the connection's driver, and notes those of other drivers.
func (d *decoder) driverSettings(c *Connection, entries []entry) {
	own := c.Syntax()
	var settings reflect.Value
	if own.Settings != nil {
		settings = reflect.New(own.Settings).Elem()
	}
	for _, e := range entries {
		field, isOwn := own.setting(e.key)
		if isOwn {
			d.value(e.value, settings.FieldByIndex(field.Index), e.key)
		} else if d.isSet(e) {
			c.foreign = append(c.foreign, e.key)
		}
	}
	if settings.IsValid() {
		c.Settings = settings.Interface()
	}
}

// isSet reads an entry as the first driver that has its key would, and reports whether it holds anything.
func (d *decoder) isSet(e entry) bool {
	for _, s := range syntaxes {
		field, ok := s.setting(e.key)
		if ok {
			v := reflect.New(field.Type).Elem()
			d.value(e.value, v, e.key)
			return !v.IsZero()
		}
	}
	return false
}

// keyOf returns the key that a field is read from, or "".
func keyOf(f reflect.StructField) string {
	key, _, _ := strings.Cut(f.Tag.Get("job"), ",")
	return key
}

// entries yields a mapping's own entries, then those that "<<" brings and it lacks.
func (d *decoder) entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		seen := map[string]*yaml.Node{}
		for queue := []*yaml.Node{n}; len(queue) > 0; queue = queue[1:] {
			from := d.follow(queue[0])
			if from != nil && from.Kind == yaml.SequenceNode {
				queue = append(queue, from.Content...)
			}
			for i := 0; from != nil && from.Kind == yaml.MappingNode && i < len(from.Content); i += 2 {
				key, value := from.Content[i], from.Content[i+1]
				first := seen[key.Value]
				switch {
				case key.ShortTag() == "!!merge":
					queue = append(queue, value)
				case first == nil:
					seen[key.Value] = key
					if !yield(key, value) {
						return
					}
				case from == n:
					d.fail(key, "%q is given twice, here and on line %d", key.Value, first.Line)
				}
			}
		}
	}
}

// tagged finds the field of a struct whose tag has the option.
func tagged(t reflect.Type, option string) (index []int, ok bool) {
	if t.Kind() != reflect.Struct {
		return nil, false
	}
	for _, f := range reflect.VisibleFields(t) {
		if strings.HasSuffix(f.Tag.Get("job"), ","+option) {
			return f.Index, true
		}
	}
	return nil, false
}
