package dataverse

import (
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// A rowCheck returns the column at fault in a row, and why.
type rowCheck = func(row []data.Value) (column int, err error)

// RowCheck implements [endpoint.RowChecker].
func (t *table) RowCheck(columns data.Schema) rowCheck {
	var checks []rowCheck
	for _, check := range append(t.fileNameChecks(columns), t.amountCheck(columns), t.statusCheck(columns)) {
		if check != nil {
			checks = append(checks, check)
		}
	}
	if checks == nil {
		return nil
	}
	return func(row []data.Value) (int, error) {
		for _, check := range checks {
			if column, err := check(row); err != nil {
				return column, err
			}
		}
		return 0, nil
	}
}

var errStatus = fault.Rowf("%s", known[codeBadStatus].Msg)

// statusCheck refuses a status reason of another state. Dataverse would do so only once the row had been created.
func (t *table) statusCheck(columns data.Schema) rowCheck {
	state, reason := columns.Index(stateColumn), columns.Index(statusColumn)
	if state < 0 || reason < 0 {
		return nil
	}
	reasons := t.column(statusColumn)
	return func(row []data.Value) (int, error) {
		if row[state].Absent() || row[reason].Absent() || reasons.option(row[reason].Int()).State == row[state].Int() {
			return 0, nil
		}
		return reason, errStatus
	}
}

var errLoneName = fault.Rowf("a file and its name are given together, or not at all")

func (t *table) fileNameChecks(columns data.Schema) (checks []rowCheck) {
	for name, f := range columns {
		of := t.column(f.Name).nameOf
		if of == "" {
			continue
		}
		file := columns.Index(of)
		checks = append(checks, func(row []data.Value) (int, error) {
			if file < 0 || (row[file].Kind() == data.Null) != (row[name].Kind() == data.Null) {
				return name, errLoneName
			}
			return 0, nil
		})
	}
	return checks
}
