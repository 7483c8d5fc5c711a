package undo

import (
	"slices"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
)

// An Account is what an undo does, or would do, to one transfer's rows.
type Account struct {
	Name string `json:"name"`
	// Deleted rows were created by the run, and Restored ones overwritten.
	Deleted  int64 `json:"deleted"`
	Restored int64 `json:"restored"`
	// Already counts the rows that are as they were before the run.
	Already int64 `json:"already"`
	// Left rows stay as they are. Lost ones were deleted by the run, and cannot be brought back.
	Left int64     `json:"left"`
	Lost int64     `json:"lost"`
	Rows []Remnant `json:"rows,omitempty"`
}

// A Remnant is a row that was left or lost.
type Remnant struct {
	Key    string `json:"key"`
	ID     string `json:"id,omitempty"`
	Reason string `json:"reason"`
	// row is the same for every undo of the same transfers.
	row rowID
}

const whyLost = "the run deleted it, which cannot be taken back"

// Accounts returns what has been decided or done, for each transfer that the run wrote with.
func (u *Undo) Accounts() (accounts []Account, _ error) {
	for _, t := range u.transfers {
		if t.touched {
			accounts = append(accounts, u.account(t))
		}
	}
	return accounts, u.store.err()
}

func (u *Undo) account(t *transfer) Account {
	a := Account{Name: t.Name}
	for n := range u.rowsOf(t, row.written) {
		switch r := u.store.get(n); {
		case r.left != 0:
			a.Left++
			a.Rows = append(a.Rows, u.remnant(n, u.store.reasons.all[r.left]))
		case r.already:
			a.Already++
		case r.created():
			a.Deleted++
		default:
			a.Restored++
		}
	}
	for n := range u.passing(u.doomed(t), func(r row) bool { return r.gone }) {
		a.Lost++
		a.Rows = append(a.Rows, u.remnant(n, whyLost))
	}
	return a
}

func (u *Undo) remnant(n int, reason string) Remnant {
	e := u.store.first(n)
	key := keyOf(e)
	r := Remnant{Key: data.KeyText(key, data.Span(0, len(key))), Reason: reason, row: u.store.rows.Key(n)}
	if e.ID != uuid.Nil {
		r.ID = e.ID.String()
	}
	return r
}

// Add returns the accounts of some later runs, with this run's added by transfer.
func (u *Undo) Add(sums, accounts []Account) ([]Account, error) {
	for _, a := range accounts {
		i := slices.IndexFunc(sums, func(sum Account) bool { return sum.Name == a.Name })
		if i < 0 {
			i, sums = len(sums), append(sums, Account{Name: a.Name})
		}
		s := u.forgive(sums[i])
		sums[i] = Account{a.Name, s.Deleted + a.Deleted, s.Restored + a.Restored, s.Already + a.Already, s.Left + a.Left, s.Lost + a.Lost, append(s.Rows, a.Rows...)}
	}
	return sums, u.store.err()
}

// forgive returns the account of later runs without the remnants that this run created, and
// that are gone already. Taking this run back would have deleted them.
func (u *Undo) forgive(a Account) Account {
	a.Rows = slices.DeleteFunc(a.Rows, func(remnant Remnant) bool {
		r := u.store.get(u.store.rows.Find(remnant.row))
		switch {
		case !r.already || !r.created() || u.transfers[r.transfer].Name != a.Name:
			return false
		case remnant.Reason == whyLost:
			a.Lost--
		default:
			a.Left--
		}
		return true
	})
	return a
}
