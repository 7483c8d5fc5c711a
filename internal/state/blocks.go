package state

import (
	"context"
	"database/sql"
	"fmt"
)

// A Block is one entry of a stream's log. What it says is up to package mirror.
type Block struct {
	ID int64
	// Pending marks a block that announces a write whose outcome is not recorded.
	Pending bool
	// Mixed marks one that was written under another count of shards, and so
	// may hold keys of other shards.
	Mixed bool
	// Segment is 0 for a loose block. Only the methods that know of segments set it.
	Segment int64
	Body    []byte
}

// Blocks calls visit for each block that may hold keys of the shard, oldest
// first, or for the pending ones alone. The body lasts until visit returns.
func (st *Stream) Blocks(ctx context.Context, onlyPending bool, visit func(Block) error) error {
	return st.eachBlock(ctx, st.store.read, onlyPending, visit)
}

// A Rewriter changes a log within one transaction.
type Rewriter struct {
	st *Stream
	tx querier
}

// Rewrite applies all the changes that edit makes, or none. If the connection breaks, edit starts again.
func (st *Stream) Rewrite(ctx context.Context, edit func(Rewriter) error) error {
	return st.transact(ctx, func(tx querier) error { return edit(Rewriter{st, tx}) })
}

// Blocks is [Stream.Blocks]. It does not visit what is appended meanwhile.
func (r Rewriter) Blocks(ctx context.Context, visit func(Block) error) error {
	// Other shards may be rewriting the same mixed blocks.
	if err := r.tx.lock(fmt.Sprint("stream ", r.st.id)); err != nil {
		return err
	}
	return r.st.eachBlock(ctx, func(_ context.Context, f func(querier) error) error { return f(r.tx) }, false, visit)
}

// Append adds a block to the end of the log, and returns its id.
func (r Rewriter) Append(body []byte, pending bool) (id int64, err error) {
	err = r.tx.QueryRow("INSERT INTO blocks (stream, shard, shards, pending, body) VALUES (?1, ?2, ?3, ?4, ?5) RETURNING id",
		r.st.id, r.st.shard.Index, r.st.shard.Count, pending, body).Scan(&id)
	return id, err
}

// AppendMixed is Append for a block that may hold the keys of any shard.
func (r Rewriter) AppendMixed(body []byte) error {
	_, err := r.tx.Exec("INSERT INTO blocks (stream, shard, shards, pending, body) VALUES (?1, 0, 0, false, ?2)", r.st.id, body)
	return err
}

// MixAll makes the blocks of every shard count as mixed, and visits them.
func (r Rewriter) MixAll(ctx context.Context, visit func(Block) error) error {
	if _, err := r.tx.Exec("UPDATE blocks SET shard = 0, shards = 0, segment = 0, high = 0 WHERE stream = ?1", r.st.id); err != nil {
		return err
	}
	return r.Blocks(ctx, visit)
}

// Change is [Stream.Change] within the transaction.
func (r Rewriter) Change(name string, v any, edit func() error) error {
	return r.st.change(r.tx, name, v, edit)
}

// Replace changes a block where it stands, and makes it loose. An empty body removes it.
func (r Rewriter) Replace(id int64, body []byte, pending bool) (err error) {
	if len(body) == 0 {
		_, err = r.tx.Exec("DELETE FROM blocks WHERE id = ?1", id)
	} else {
		_, err = r.tx.Exec("UPDATE blocks SET body = ?1, pending = ?2, segment = 0, high = 0 WHERE id = ?3", body, pending, id)
	}
	return err
}

type reader func(context.Context, func(querier) error) error

func (st *Stream) eachBlock(ctx context.Context, read reader, onlyPending bool, visit func(Block) error) error {
	var last int64
	err := read(ctx, func(q querier) error {
		return q.QueryRow("SELECT coalesce(max(id), 0) FROM blocks WHERE stream = ?1", st.id).Scan(&last)
	})
	if err != nil {
		return err
	}
	query := "SELECT id, pending, shards <> ?3, body FROM blocks WHERE id > ?1 AND stream = ?2 AND (shards <> ?3 OR shard = ?4) AND id <= ?5"
	if onlyPending { // only a loose block can be, and the index finds those
		query += " AND segment = 0 AND high = 0 AND pending"
	}
	return eachInPages(ctx, read, query, st.shardArgs(last), visit)
}

// eachInPages visits the blocks that a query selects, whose first parameter is
// the id to go on from. It reads a few at a time and holds no cursor during a
// visit, which may use the state itself or take long.
func eachInPages(ctx context.Context, read reader, query string, args []any, visit func(Block) error) error {
	var bodies [4][]byte
	var page []Block
	for after := int64(0); ; {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		err := read(ctx, func(q querier) error {
			page = page[:0]
			return q.each(fmt.Sprint(query, " ORDER BY id LIMIT ", len(bodies)), append([]any{after}, args...), func(rows *sql.Rows) error {
				var b Block
				var body sql.RawBytes
				err := rows.Scan(&b.ID, &b.Pending, &b.Mixed, &body)
				b.Body = append(bodies[len(page)][:0], body...)
				bodies[len(page)] = b.Body
				page = append(page, b)
				return err
			})
		})
		if err != nil || len(page) == 0 {
			return err
		}
		for _, b := range page {
			if err := visit(b); err != nil {
				return err
			}
			after = b.ID
		}
	}
}
