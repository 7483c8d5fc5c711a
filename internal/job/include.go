package job

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/fault"
)

// maxIncludes is far above what a job needs.
const maxIncludes = 100

// withIncludes returns a file's keys over those of the files that it includes.
// chain has the paths of the files that led to it, and its own last.
func (d *decoder) withIncludes(root *yaml.Node, j *Job, chain []string) *yaml.Node {
	include := d.get(root, "include")
	if include == nil {
		return root
	}
	var names []string
	d.value(include, reflect.ValueOf(&names).Elem(), "include")
	var merged *yaml.Node
	for _, name := range names {
		path := filepath.FromSlash(name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(chain[len(chain)-1]), path)
		}
		other := d.readIncluded(include, path, j, chain)
		if other != nil {
			merged = d.merge(merged, d.withIncludes(other, j, append(slices.Clip(chain), path)), d.mergeSection)
		}
	}
	return d.merge(merged, root, d.mergeSection)
}

// readIncluded returns the keys of a file, or nil if it has a problem.
func (d *decoder) readIncluded(at *yaml.Node, path string, j *Job, chain []string) *yaml.Node {
	switch {
	case slices.ContainsFunc(chain, func(earlier string) bool { return filepath.Clean(earlier) == path }):
		d.fail(at, "%s includes itself, by way of %s", path, strings.Join(chain, ", "))
		return nil
	case len(j.Included) == maxIncludes:
		d.fail(at, "the job includes more than the limit of %d files", maxIncludes)
		return nil
	}
	abs, _ := filepath.Abs(path) // it has worked for the job's own
	j.Included = append(j.Included, abs)
	text, err := readFile(path, "the included file")
	if err != nil {
		d.fail(at, "%v", err)
		return nil
	}
	root, err := parseYAML(path, text, "remove it from include")
	if err == nil && root.Kind != yaml.MappingNode {
		err = fault.Invalidf(fault.Pos{File: path}, `an included file takes settings of the form "key: value"`)
	}
	if err != nil {
		d.problems = append(d.problems, fault.As(err))
		return nil
	}
	d.noteIncluded(root, path)
	return root
}

func (d *decoder) noteIncluded(n *yaml.Node, path string) {
	if d.included == nil {
		d.included = map[*yaml.Node]string{}
	}
	d.included[n] = path
	for _, child := range n.Content {
		d.noteIncluded(child, path)
	}
}

// mergeSection merges a top-level key that two files have. Its entries merge by name, and so
// do the settings of a transfer, a connection or an environment that both have.
func (d *decoder) mergeSection(section string, base, over *yaml.Node) *yaml.Node {
	switch section {
	case "connections":
		return d.merge(base, over, d.mergeConnection)
	case "transfers", "environments":
		return d.merge(base, over, func(_ string, base, over *yaml.Node) *yaml.Node { return d.merge(base, over, d.mergeSetting) })
	}
	return d.merge(base, over, laterWins)
}

func (d *decoder) mergeSetting(key string, base, over *yaml.Node) *yaml.Node {
	switch key {
	case "fields", "types", "mask", "connections":
		return d.mergeSection(key, base, over)
	}
	return over
}

// mergeConnection keeps the settings that over lacks, unless it is another kind of location.
func (d *decoder) mergeConnection(_ string, base, over *yaml.Node) *yaml.Node {
	was, now := peek[Connection](d, base), peek[Connection](d, over)
	if was.URL != "" && now.URL != "" && was.Syntax() != now.Syntax() {
		return over
	}
	return d.merge(d.longForm(base, "url"), d.longForm(over, "url"), laterWins)
}
