package data

import "testing"

func TestKeysThatFoldAccents(t *testing.T) {
	key := func(text string, foldsAccents bool) Key {
		schema := Schema{{Name: "k", Type: Type{Kind: Text, FoldsCase: true, FoldsAccents: foldsAccents}}}
		return NewKeyer(schema, []int{0}).Key([]Value{TextValue(text)})
	}
	for _, tc := range []struct{ name, text, plain string }{
		{"an accent is dropped", "JOSÉ Müller", "jose muller"},
		{"so is one that is written apart", "Jose\u0301", "jose"},
		{"and so are two on one letter", "Nguyễn", "nguyen"},
		{"plain text keeps its key", "A-100", "A-100"},
		{"so do letters of their own", "Søren ß", "Søren ß"},
		{"and other scripts", "한국 किताब が", "한국 किताब が"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if key(tc.text, true) != key(tc.plain, false) {
				t.Errorf("%q does not have the key of %q", tc.text, tc.plain)
			}
		})
	}
	if key("José", false) == key("Jose", false) {
		t.Error("accents were dropped where they count")
	}
}
