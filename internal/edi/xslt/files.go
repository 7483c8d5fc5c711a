package xslt

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/edi/xmltree"
)

// locate returns the file that href names from another file of the map. Both
// are relative to the map's folder.
func locate(from, href string) (string, error) {
	if href == "" {
		return from, nil
	}
	u, err := url.Parse(strings.ReplaceAll(href, `\`, "/"))
	if err == nil && u.Scheme == "" && u.Host == "" && !strings.HasPrefix(u.Path, "/") {
		if file := filepath.Join(filepath.Dir(from), filepath.FromSlash(u.Path)); filepath.IsLocal(file) {
			return file, nil
		}
	}
	return "", fmt.Errorf("%q is outside the map's folder, which is all that a map may read", href)
}

// read parses a file in the map's folder. No link can lead it outside.
func (m *Map) read(file string) (node, error) {
	root, err := os.OpenRoot(m.dir)
	if err != nil {
		return node{}, err
	}
	defer root.Close()
	src, err := root.ReadFile(file)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return node{}, fmt.Errorf("cannot read %s: %w", filepath.Join(m.dir, file), failed.Err)
	} else if err != nil {
		return node{}, err
	}
	return xmltree.Parse(filepath.Join(m.dir, file), src)
}

// document returns a file for document(). It is read once, for all runners.
func (m *Map) document(from, href string) (node, error) {
	file, err := locate(from, href)
	if err != nil {
		return node{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.documents[file].Exists() {
		root, err := m.read(file)
		if err != nil {
			return node{}, err
		}
		m.documents[strings.Clone(file)] = m.stripSpace(root, xmltree.New)
	}
	return m.documents[file], nil
}

func (r *Runner) readDocuments(from string, hrefs value) value {
	start := len(r.nodes)
	hrefs.eachString(func(href string) {
		root, err := r.m.document(from, href)
		if err != nil {
			r.fail("document() failed", err.Error())
		}
		r.nodes = append(r.nodes, root)
	})
	return nodesValue(r.ordered(start))
}

// A spaceRule is one name in xsl:strip-space or xsl:preserve-space.
type spaceRule struct {
	rank
	test  test
	strip bool
}

func isBlank(s string) bool { return strings.TrimLeft(s, whitespace) == "" }

func preservesSpace(n node) bool {
	setting, _ := inherited(n, "space")
	return setting == "preserve"
}

// stripSpace returns a document without the blank text that the map wants
// gone: root itself if it has none, and otherwise a copy in a new tree.
func (m *Map) stripSpace(root node, newTree func() *xmltree.Document) node {
	strips := func(n node) bool {
		if n.Kind() != xmltree.Text || !isBlank(n.Value()) || preservesSpace(n) {
			return false
		}
		i := slices.IndexFunc(m.spaces, func(rule spaceRule) bool { return rule.test.passes(n.Parent()) })
		return i >= 0 && m.spaces[i].strip
	}
	for n := root; len(m.spaces) > 0 && n.Exists(); n = n.Next(root) {
		if strips(n) {
			tree := newTree()
			tree.CopyWithout(root, strips)
			return tree.Root()
		}
	}
	return root
}
