package files

import (
	"context"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
)

// A partition is a column whose value is in a folder's name, as Spark and Hive write company=NO/.
type partition struct {
	column string
	value  data.Value
}

// hiveNull is what such a folder has in place of null.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// partitionsOf returns those of a file's folders that the pattern does not spell out.
func partitionsOf(pattern, file string) (list []partition) {
	steps, folders := strings.Split(pattern, "/"), strings.Split(file, "/")
	for i, folder := range folders[:len(folders)-1] {
		column, text, ok := strings.Cut(folder, "=")
		if !ok || column == "" || i < len(steps) && steps[i] == folder {
			continue
		}
		p := partition{column: unescaped(column)}
		if text != hiveNull {
			p.value = data.TextValue(unescaped(text))
		}
		list = append(list, p)
	}
	return list
}

// maxPartitions is how deep the partitions of a folder are looked for.
const maxPartitions = 5

// listFolder returns the files of a folder or, if it has none but markers, those
// in its partitions. It also returns their pattern within the folder.
func listFolder(ctx context.Context, store storage.Store, folder string) (within string, entries []storage.Entry, err error) {
	for depth := range maxPartitions + 1 {
		within = strings.Repeat("*=*/", depth) + "*"
		entries, err = glob(ctx, store, path.Join(folder, within))
		if err != nil || slices.ContainsFunc(entries, func(e storage.Entry) bool { return !isMarker(e.Path) }) {
			return within, entries, err
		}
	}
	return "*", nil, nil
}

func unescaped(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	return strings.ToValidUTF8(name, "\ufffd")
}

// addPartitions gives the source the columns in a part's folders, unless the file has them itself.
func (s *source) addPartitions(p *openPart) {
	p.constants = map[int]data.Value{}
	for _, partition := range p.partitions {
		field := data.Field{Name: partition.column, Type: data.Type{Kind: data.Text}}
		c := s.schema.Index(field.Name)
		_, inFile := p.columns[c]
		switch {
		case inFile, len(p.columns) == 0:
			continue
		case c < 0:
			c, s.schema = len(s.schema), append(s.schema, field)
		default:
			s.schema[c] = merge(s.schema[c], field)
		}
		p.constants[c] = partition.value
	}
}
