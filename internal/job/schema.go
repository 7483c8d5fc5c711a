package job

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"reflect"
	"strings"
)

// descriptions says what each key means, one a line, as "Type.key text" or,
// where it means the same everywhere, ".key text". A line may end in " = a b c", its values.
// A help tag on a field takes the place of its line.
//
//go:embed keys.txt
var descriptions string

type schema = map[string]any

// Schema returns the JSON Schema of a job file, made from the types that the file is read into.
func Schema() []byte {
	definitions := schema{}
	root := describe(reflect.TypeFor[Job](), definitions)
	root["patternProperties"] = schema{"^x-": schema{}}
	root["$schema"], root["title"], root["definitions"] = "http://json-schema.org/draft-07/schema#", "Sluice job", definitions
	text, _ := json.MarshalIndent(root, "", "  ") // it holds nothing but maps, lists and text
	return append(text, '\n')
}

// schemaOf follows the decoder, which takes any lone value as text, and a lone value for a list.
func schemaOf(t reflect.Type, definitions schema) schema {
	orVariable := func(kind string) schema {
		return schema{"anyOf": []schema{{"type": kind}, {"type": "string", "pattern": `\$\{`}}}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return schemaOf(t.Elem(), definitions)
	case kind == reflect.Slice:
		item := schemaOf(t.Elem(), definitions)
		if _, named := tagged(t.Elem(), "name"); named {
			return schema{"type": "object", "additionalProperties": item}
		}
		return schema{"anyOf": []schema{{"type": "array", "items": item}, item}}
	case kind == reflect.Struct && t != reflect.TypeFor[Expression]():
		if definitions[t.Name()] == nil {
			definitions[t.Name()] = schema{} // for a part that holds others of its type
			definitions[t.Name()] = describe(t, definitions)
		}
		return schema{"$ref": "#/definitions/" + t.Name()}
	case kind == reflect.Int:
		return orVariable("integer")
	case kind == reflect.Bool:
		return orVariable("boolean")
	}
	return schema{"type": []string{"string", "number", "boolean", "null"}}
}

// describe gives the forms in which a part can be written.
func describe(t reflect.Type, definitions schema) schema {
	properties := schema{}
	var forms []schema
	var rest any = false
	for _, f := range append(reflect.VisibleFields(t), driverFields(t)...) {
		key, option, _ := strings.Cut(f.Tag.Get("job"), ",")
		if option == "short" || option == "long" {
			forms = append(forms, schemaOf(f.Type, definitions))
		}
		if option == "rest" {
			rest = schemaOf(f.Type.Elem(), definitions)
		}
		if key == "" {
			continue
		}
		if t == reflect.TypeFor[Reference]() && key == "ref" {
			f.Type = reflect.SliceOf(f.Type) // see spreadRefs
		}
		property := schema{"allOf": []schema{schemaOf(f.Type, definitions)}}
		text, values, listed := strings.Cut(cmp.Or(f.Tag.Get("help"), description(t.Name(), key)), " = ")
		property["description"] = text
		if listed {
			property["examples"] = strings.Fields(values)
		}
		properties[key] = property
	}
	if len(properties) > 0 {
		forms = append(forms, schema{"type": "object", "properties": properties, "additionalProperties": rest})
	}
	if len(forms) == 1 {
		return forms[0]
	}
	return schema{"anyOf": forms}
}

func description(part, key string) (text string) {
	for line := range strings.Lines(descriptions) {
		if name, rest, _ := strings.Cut(line, " "); name == part+"."+key || name == "."+key && text == "" {
			text = strings.TrimSpace(rest)
		}
	}
	// A destination has some of a file's settings as fields of its own.
	for _, s := range new(FileOptions).Settings() {
		if s.Key == key && text == "" {
			text = s.help
		}
	}
	return text
}
