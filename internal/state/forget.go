package state

import (
	"context"
	"strconv"
)

// Forget drops all that the stream holds as a cache. Its id stays, and so does whatever other tables keep under that.
func (st *Stream) Forget(ctx context.Context) error {
	return st.transact(ctx, func(tx querier) error {
		for _, table := range []string{"facts", "blocks", "files", "rejects", "journal", "records"} {
			if _, err := tx.Exec("DELETE FROM "+table+" WHERE stream IN (?1, ?2)", st.id, st.SecondLog().id); err != nil {
				return err
			}
		}
		return nil
	})
}

// ForgetRuns drops a job's history, but for a run that serve has under way.
func (s *Store) ForgetRuns(ctx context.Context, job string) error {
	return s.transact(ctx, func(tx querier) error {
		if _, err := tx.Exec("DELETE FROM runs WHERE name = ?1 AND id NOT IN (SELECT run FROM parts)", job); err != nil {
			return err
		}
		_, err := tx.Exec("UPDATE settings SET value = ?1 WHERE name = ?2", strconv.Quote(NewRunID()), historySetting+job)
		return err
	})
}
