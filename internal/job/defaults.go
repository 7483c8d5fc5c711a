package job

import (
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/endpoint"
)

// Defaults are keys of a transfer, or of its source, for all that do not set them.
type Defaults struct {
	Transfer
	source
}

type source = From

// withDefaults returns the job's keys with the defaults written into each transfer.
func (d *decoder) withDefaults(root *yaml.Node) *yaml.Node {
	defaults, transfers := d.mapping(d.get(root, "defaults")), d.mapping(d.get(root, "transfers"))
	if defaults == nil || transfers == nil {
		return root
	}
	c := &Checker{job: &Job{Connections: peek[[]Connection](d, d.get(root, "connections"))}}
	return d.with(root, "transfers", d.rewrite(transfers, func(name, transfer *yaml.Node) *yaml.Node {
		if d.mapping(transfer) == nil {
			return transfer
		}
		return d.giveDefaults(c, defaults, name, transfer)
	}))
}

// giveDefaults returns a transfer with each default that it lacks and can take.
func (d *decoder) giveDefaults(c *Checker, defaults, name, transfer *yaml.Node) *yaml.Node {
	for _, side := range []string{"from", "to"} {
		end := d.defaultEnd(d.get(defaults, side), d.get(transfer, side), name)
		if end != nil {
			transfer = d.with(transfer, side, end)
		}
	}
	// Whether one default applies may depend on another, such as max_deletes on deletes.
	t := peek[Transfer](d, d.merge(defaults, transfer, laterWins))
	own := peek[Transfer](d, transfer)
	from := d.get(transfer, "from")
	if from != nil {
		from = d.longForm(from, "file")
	}
	for key, value := range d.pairs(defaults) {
		switch {
		case hasKey[Transfer](key.Value) && d.get(transfer, key.Value) == nil && c.takesDefault(&t, &own, key.Value):
			transfer = d.with(transfer, key.Value, d.forFields(&t, key.Value, value))
		case hasKey[From](key.Value) && d.mapping(from) != nil && d.get(from, key.Value) == nil && c.sourceTakesDefault(t.From, key.Value):
			from = d.with(from, key.Value, value)
			transfer = d.with(transfer, "from", from)
		}
	}
	return transfer
}

// defaultEnd completes an end that names no file. Under a default connection, a table is named as its transfer unless it says otherwise.
func (d *decoder) defaultEnd(defaults, own, name *yaml.Node) *yaml.Node {
	has := func(n *yaml.Node, keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return d.get(n, key) != nil })
	}
	switch {
	case defaults == nil:
		return own
	case own == nil:
		own = defaults
	case d.mapping(own) == nil || has(own, "file") && has(defaults, "connection") || has(own, "connection") && has(defaults, "file"):
		return own
	default:
		own = d.merge(defaults, own, laterWins)
	}
	if has(defaults, "connection") && !has(own, "table", "query", "relationship") {
		return d.with(own, "table", name)
	}
	return own
}

func hasKey[T any](key string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[T]()), func(f reflect.StructField) bool { return keyOf(f) == key })
}

// takesDefault reports whether a key means something for t, whose own keys are those of own.
func (c *Checker) takesDefault(t, own *Transfer, key string) bool {
	switch key {
	case "key", "link":
		known := own.Key != nil || own.Link != nil || t.To.Relationship != "" || t.Mode == endpoint.Append
		return !known && (key == "key" || t.To.File == "" && t.Mode != endpoint.Replace)
	case "new_columns", "parallel":
		return c.takes(t.To.End, key)
	case "deletes", "mirror", "on_create":
		return t.To.File == ""
	case "max_deletes", "cascade":
		return t.Deletes && t.To.File == ""
	case "stale_lookups":
		return t.From.Watermark != ""
	}
	return true
}

func (c *Checker) sourceTakesDefault(from From, key string) bool {
	_, isFileSetting := from.set()[key]
	switch {
	case key == "file" || key == "connection" || key == "table" || key == "query":
		return from.File == ""
	case from.File != "" && isFileSetting:
		takes := syntaxFor("").TakesSetting
		return takes == nil || key == "format" || takes(from.File, from.FileOptions, key)
	case key == "nulls" || key == "filter":
		return c.takes(from.End, key)
	}
	return from.File != "" || key == "watermark"
}

// forFields cuts a default on_create down to the columns that the transfer loads.
func (d *decoder) forFields(t *Transfer, key string, value *yaml.Node) *yaml.Node {
	if key != "on_create" || t.Fields == nil {
		return value
	}
	loaded := d.nodeAt(value, yaml.SequenceNode)
	for _, name := range t.OnCreate {
		if slices.ContainsFunc(t.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) }) {
			loaded.Content = append(loaded.Content, d.textAt(value, name))
		}
	}
	return loaded
}

// defaults reports a column in a default on_create that no transfer loads, which is likely to be misspelled.
func (c *Checker) defaults() {
	for _, name := range c.job.Defaults.OnCreate {
		loaded := slices.ContainsFunc(c.job.Transfers, func(t Transfer) bool {
			return t.Fields == nil || slices.ContainsFunc(t.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
		})
		if !loaded {
			c.Missing(c.job.Defaults.At("on_create"), "on_create lists %s, which is no field of any transfer", name)
		}
	}
}
