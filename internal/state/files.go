package state

import (
	"context"
	"database/sql"
)

// A File is a source file that was taken once under version 2 of the state. Package loads keeps the later ones.
type File struct {
	Name, Version, Run string
	Stage              Stage
}

// A Stage is how far a file has got.
type Stage int

// The numbers are part of the stored state.
const (
	Started Stage = iota
	TakenWithRejects
	Taken
)

// Files returns, by name, the files that this shard has started, or that all
// the shards of another count have, whichever happened last.
func (st *Stream) Files(ctx context.Context) (map[string]File, error) {
	files := map[string]File{}
	return files, st.store.read(ctx, func(q querier) error {
		return q.each(`SELECT name, version, max(run), min(stage) FROM files WHERE stream = ?1 AND (shards <> ?2 OR shard = ?3)
			GROUP BY name, version, shards HAVING shards = ?2 OR count(*) = shards ORDER BY max(seq)`,
			[]any{st.id, st.shard.Count, st.shard.Index}, func(rows *sql.Rows) error {
				var f File
				err := rows.Scan(&f.Name, &f.Version, &f.Run, &f.Stage)
				files[f.Name] = f
				return err
			})
	})
}

// ReopenFiles makes the files of a run count as started again and, with later, all that were taken since.
func (st *Stream) ReopenFiles(ctx context.Context, run string, later bool) error {
	return st.exec(ctx, `UPDATE files SET stage = ?1 WHERE stream = ?2 AND
		(run = ?3 OR ?4 AND seq > (SELECT min(seq) FROM files WHERE stream = ?2 AND run = ?3))`, int(Started), st.id, run, later)
}
