package state

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/sluice/sluice/internal/data"
)

func encodeRejects(rejects []data.Reject) []byte {
	const usualSize = 96
	body := make([]byte, 0, usualSize*len(rejects))
	for _, r := range rejects {
		body = data.AppendValue(body, data.IntValue(r.Origin.Line))
		for _, text := range []string{r.Origin.File, r.Key, r.Column, r.Value, r.Cause, r.Detail} {
			body = data.AppendValue(body, data.TextValue(text))
		}
	}
	return body
}

func decodeRejects(body []byte) (rejects []data.Reject, err error) {
	for v := make([]data.Value, 7); len(body) > 0; {
		if body, err = data.DecodeRow(v, body); err != nil {
			return nil, err
		}
		rejects = append(rejects, data.Reject{
			Origin: data.Origin{Line: v[0].Int(), File: v[1].Raw()},
			Key:    v[2].Raw(), Column: v[3].Raw(), Value: v[4].Raw(), Cause: v[5].Raw(), Detail: v[6].Raw(),
		})
	}
	return rejects, nil
}

// AddRejects records rejected rows or, with superseded, rows that lost to another.
func (st *Stream) AddRejects(ctx context.Context, rejects []data.Reject, superseded bool) error {
	return st.exec(ctx, "INSERT INTO rejects (stream, shard, shards, attempt, superseded, body) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
		st.id, st.shard.Index, st.shard.Count, st.attempt, superseded, encodeRejects(rejects))
}

// closeRejects drops what earlier attempts of this shard listed and, once all
// the shards have finished, what those of another count did. A reject that was
// not retried stays.
func (st *Stream) closeRejects(tx querier, retried func(data.Reject) bool, allFinished bool) error {
	const earlier = " WHERE stream = ?1 AND attempt < ?2 AND (shard = ?3 AND shards = ?4 OR ?5 AND shards <> ?4)"
	args := []any{st.id, st.attempt, st.shard.Index, st.shard.Count, allFinished}
	if _, err := tx.Exec("DELETE FROM rejects"+earlier+" AND superseded", args...); err != nil {
		return err
	}
	for id := int64(0); ; {
		var body []byte
		err := tx.QueryRow("SELECT id, body FROM rejects"+earlier+" AND id > ?6 ORDER BY id LIMIT 1", append(args, id)...).Scan(&id, &body)
		if err == sql.ErrNoRows {
			return nil
		} else if err != nil {
			return err
		}
		all, err := decodeRejects(body)
		if open := slices.DeleteFunc(all, retried); err == nil && len(open) == 0 {
			_, err = tx.Exec("DELETE FROM rejects WHERE id = ?1", id)
		} else if err == nil && len(open) < len(all) {
			_, err = tx.Exec("UPDATE rejects SET body = ?1 WHERE id = ?2", encodeRejects(open), id)
		}
		if err != nil {
			return err
		}
	}
}

// Rejects returns the open rejects of a transfer, in source order, or the rows
// that were superseded in its last run. The name needs no Place or Source.
func (s *Store) Rejects(ctx context.Context, n Name, superseded bool) ([]data.Reject, error) {
	type row struct {
		origin data.Origin
		key    string
	}
	var all []data.Reject
	err := s.read(ctx, func(q querier) error {
		all = nil
		latest := map[row]int64{} // an unfinished run repeats some of the one before
		return q.each(`SELECT attempt, body FROM rejects WHERE superseded = ?1 AND stream =
			(SELECT id FROM streams WHERE job IN (?2, '') AND transfer = ?3 AND address = ?4 ORDER BY job = '', id DESC LIMIT 1) ORDER BY attempt DESC, id`,
			[]any{superseded, n.Job, n.Transfer, n.Address}, func(rows *sql.Rows) error {
				var attempt int64
				var body []byte
				if err := rows.Scan(&attempt, &body); err != nil {
					return err
				}
				rejects, err := decodeRejects(body)
				for _, r := range rejects {
					if id := (row{r.Origin, r.Key}); latest[id] <= attempt {
						latest[id] = attempt
						all = append(all, r)
					}
				}
				return err
			})
	})
	slices.SortStableFunc(all, func(a, b data.Reject) int {
		return cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), cmp.Compare(a.Origin.Line, b.Origin.Line))
	})
	return all, err
}
