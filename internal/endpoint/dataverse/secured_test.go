package dataverse

import (
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/simulator"
)

func TestASecuredColumnThatIsHiddenIsNotTakenForEmpty(t *testing.T) {
	for _, tc := range []struct {
		name   string
		pin    any
		hidden bool
	}{
		{"a hidden value is not null", "1234", true},
		{"a column that the user may read can be empty", nil, false},
		{"or hold a value", "1234", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, c := connect(t, simulator.Config{Tables: []simulator.Table{{
				Name: "new_card", Set: "new_cards", Rows: []map[string]any{{"pin": tc.pin}},
				Columns: []simulator.Column{{Name: "pin", Type: simulator.Text, Secured: true, Hidden: tc.hidden}},
			}}})
			cards, err := c.Source(t.Context(), "new_card", "")
			if err != nil {
				t.Fatal(err)
			}
			pin := cards.Schema().Index("pin")
			for _, err = range endpoint.ReadColumn(t.Context(), cards, pin) {
			}
			if tc.hidden != fault.Is(err, fault.Invalid) || !tc.hidden && err != nil {
				t.Errorf("reading it gave %v", err)
			}
			if got := cards.Schema()[pin].Hidden(); got != tc.hidden {
				t.Errorf("Hidden() = %t", got)
			}
		})
	}
}

func TestAMaskedColumnIsNotTakenForItsValues(t *testing.T) {
	_, c := connect(t, simulator.Config{Tables: []simulator.Table{{
		Name: "new_card", Set: "new_cards", Rows: []map[string]any{{"pin": "**34", "holder": "Ann"}},
		Columns: []simulator.Column{{Name: "pin", Type: simulator.Text, Secured: true}, {Name: "holder", Type: simulator.Text, Secured: true}},
	}, {
		Name: "attributemaskingrule", Set: "attributemaskingrules", Rows: []map[string]any{{"entityname": "new_card", "attributelogicalname": "pin"}},
		Columns: []simulator.Column{{Name: "entityname", Type: simulator.Text}, {Name: "attributelogicalname", Type: simulator.Text}},
	}}})
	cards, err := c.Source(t.Context(), "new_card", "")
	if err != nil {
		t.Fatal(err)
	}
	for name, masked := range map[string]bool{"pin": true, "holder": false} {
		column := cards.Schema().Index(name)
		for _, err = range endpoint.ReadColumn(t.Context(), cards, column) {
		}
		if masked != fault.Is(err, fault.Invalid) || masked != cards.Schema()[column].Hidden() {
			t.Errorf("reading %s gave %v", name, err)
		}
	}
}
