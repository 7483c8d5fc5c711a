package job

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Settings spells each setting that the transfer has, apart from the named, such as from.file.
// It does not depend on where or in which order they were written.
func (t *Transfer) Settings(except ...string) string {
	return strings.Join(appendSettings(nil, "", reflect.ValueOf(t).Elem(), except), "")
}

func appendSettings(all []string, path string, v reflect.Value, except []string) []string {
	if v.IsZero() || slices.Contains(except, path) {
		return all
	}
	if e, ok := v.Interface().(Expression); ok {
		return append(all, fmt.Sprintf(" %s:%t%q", path, e.Formula, e.Text))
	}
	switch v.Kind() {
	case reflect.Pointer:
		return append(all, fmt.Sprintf(" %s:%v", path, v.Elem()))
	case reflect.Slice:
		var items []string
		for i := range v.Len() {
			items = append(items, strings.Join(appendSettings(nil, path, v.Index(i), except), ""))
		}
		if path == "fields" || path == "types" {
			slices.Sort(items)
		}
		return append(all, "["+strings.Join(items, ";")+"]")
	case reflect.Struct:
		for field, value := range v.Fields() {
			tag, tagged := field.Tag.Lookup("job")
			key, _, _ := strings.Cut(tag, ",")
			switch {
			case field.Anonymous, tagged && key == "" && path != "": // the transfer's own name is no setting
				all = appendSettings(all, path, value, except)
			case key != "":
				all = appendSettings(all, strings.TrimPrefix(path+"."+key, "."), value, except)
			}
		}
		return all
	}
	return append(all, fmt.Sprintf(" %s:%q", path, fmt.Sprint(v)))
}
