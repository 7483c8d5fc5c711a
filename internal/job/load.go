package job

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/fault"
)

// maxSize is far above any job that a person or a generator writes.
const maxSize = 8 << 20

// Load reads and checks a job file, in one of its environments unless that is "". Its errors are Invalid.
func Load(path, environment string) (*Job, error) {
	text, err := readFile(path, "the job file")
	if err != nil {
		return nil, err
	}
	return ParseIn(environment, path, text, os.LookupEnv)
}

func readFile(path, what string) ([]byte, error) {
	at := fault.Pos{File: path}
	text, err := readAtMost(path, maxSize+1)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Invalidf(at, "cannot read %s: %v", what, e.Err)
	}
	if len(text) > maxSize {
		return nil, fault.Invalidf(at, "%s is larger than the limit of %d MB", what, maxSize>>20)
	}
	return text, nil
}

func readAtMost(path string, n int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, n))
}

// Parse reads and checks the text of the job file at path.
func Parse(path string, text []byte, env func(string) (string, bool)) (*Job, error) {
	return ParseIn("", path, text, env)
}

// ParseIn is Parse for one of the job's environments.
func ParseIn(environment, path string, text []byte, env func(string) (string, bool)) (*Job, error) {
	root, err := parseYAML(path, text, "add a transfer under transfers")
	if err != nil {
		return nil, err
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	j := &Job{File: abs, Name: stem(abs), Dir: filepath.Dir(abs)}
	d := decoder{file: path, env: env}
	d.job(root, j, environment)
	if len(d.problems) == 0 {
		return j, j.Check()
	}
	// A setting that could not be read would be reported a second time, as missing.
	c := Checker{job: j, problems: d.problems, partial: true}
	return nil, c.run()
}

// job fills in a job from its file, the files that it includes, its environment and its defaults.
func (d *decoder) job(root *yaml.Node, j *Job, environment string) {
	if root.Kind != yaml.MappingNode {
		d.value(root, reflect.ValueOf(j).Elem(), "the job")
		return
	}
	root = d.withIncludes(root, j, []string{d.file})
	environments := d.get(root, "environments")
	root = d.without(root, func(key string) bool { return key == "environments" || strings.HasPrefix(key, "x-") })
	root = d.inEnvironment(root, environments, j, environment)
	d.value(d.withDefaults(root), reflect.ValueOf(j).Elem(), "the job")
	if environment == "" {
		d.recogniseEnvironment(j)
	}
	d.keyLinks(j)
	j.joinFolders()
	j.loadNests()
	j.addSyncTransfers()
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// NameIn returns the name of the job in a file's text, whatever is wrong with the rest.
func NameIn(path string, text []byte) string {
	j := Job{Name: stem(path)}
	if root, err := parseYAML(path, text, ""); err == nil {
		d := decoder{file: path, env: os.LookupEnv}
		d.job(root, &j, "")
	}
	return j.Name
}

func parseYAML(path string, text []byte, ifEmpty string) (*yaml.Node, error) {
	at := fault.Pos{File: path}
	in := yaml.NewDecoder(bytes.NewReader(text))
	var doc, extra yaml.Node
	err := in.Decode(&doc)
	if err == nil {
		err = in.Decode(&extra)
		if err == nil && extra.Content[0].ShortTag() != "!!null" {
			at.Line = extra.Line
			return nil, fault.Invalidf(at, "the file must hold one YAML document").WithFix(`remove the "---"`)
		} else if err == nil || err == io.EOF {
			return doc.Content[0], nil
		}
	}
	if err == io.EOF {
		return nil, fault.Invalidf(at, "the file is empty").WithFix("%s", ifEmpty)
	}
	reason := err.Error()
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		at.Line, at.Col, reason = e.Mark.Line, e.Mark.Column, e.Message
	}
	return nil, fault.Invalidf(at, "not valid YAML: %s", reason).
		WithFix(`indent with spaces, and put quotes around a value (a formula too) that holds ": " or " #", or that stands inside { } and holds a comma or ${...}`)
}
