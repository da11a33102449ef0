package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/oxygen-vcs/oxy/internal/kv"
)

// A commit waits for the disk, and for any synchronous standby, whatever the
// server's default. Only remote_apply promises more.
const transactionSettings = `SELECT set_config('idle_in_transaction_session_timeout', '15s', true),
	set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)`

type engine struct {
	readers, writer *pgxpool.Pool
	snapshots       sharer
}

func (e *engine) Read(ctx context.Context) (kv.Snapshot, error) { return e.snapshots.join(ctx), nil }

func (e *engine) beginRead(ctx context.Context) (kv.Snapshot, error) {
	return begin(ctx, e.readers, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
}

// Write reads committed data: a snapshot from before its turn would miss the last
// writer's commit, and during its turn nothing changes.
func (e *engine) Write(ctx context.Context) (kv.Transaction, error) {
	t, err := begin(ctx, e.writer, "BEGIN ISOLATION LEVEL READ COMMITTED")
	if err != nil {
		return nil, err
	}
	t.batch.Queue(transactionSettings)
	t.batch.Queue("SELECT version FROM oxy_hub_schema FOR UPDATE").QueryRow(checkVersion)
	if err := t.send(); err != nil {
		t.End()
		return nil, err
	}
	return t, nil
}

func (e *engine) Close() error {
	e.readers.Close()
	e.writer.Close()
	return nil
}

// A transaction sends its queued statements together, so BEGIN and COMMIT cost no
// round trips of their own.
type transaction struct {
	ctx   context.Context
	conn  *pgxpool.Conn
	batch *pgx.Batch
}

func begin(ctx context.Context, pool *pgxpool.Pool, statement string) (*transaction, error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	t := &transaction{ctx: ctx, conn: conn, batch: &pgx.Batch{}}
	t.batch.Queue(statement)
	return t, nil
}

func (t *transaction) send() error {
	batch := t.batch
	t.batch = &pgx.Batch{}
	return t.conn.SendBatch(t.ctx, batch).Close()
}

func (t *transaction) entries(query *pgx.QueuedQuery) (entries []kv.Entry, _ error) {
	query.Query(func(rows pgx.Rows) error {
		var key, value []byte
		_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error {
			entries = append(entries, kv.Entry{Key: string(key), Value: value})
			return nil
		})
		return err
	})
	if err := t.send(); err != nil {
		return nil, err
	}
	return entries, nil
}

func (t *transaction) GetMany(keys []string) ([][]byte, error) {
	wanted := make([][]byte, len(keys))
	for i, key := range keys {
		wanted[i] = []byte(key)
	}
	entries, err := t.entries(t.batch.Queue("SELECT key, value FROM oxy_hub WHERE key = ANY ($1)", wanted))
	if err != nil {
		return nil, err
	}
	found := make(map[string][]byte, len(entries))
	for _, entry := range entries {
		found[entry.Key] = entry.Value
	}
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = found[key]
	}
	return values, nil
}

func (t *transaction) Scan(r kv.Range) ([]kv.Entry, error) {
	var limit *int
	if r.Limit > 0 {
		limit = &r.Limit
	}
	from, to := r.Bounds()
	if to == "" {
		return t.entries(t.batch.Queue("SELECT key, value FROM oxy_hub WHERE key >= $1 ORDER BY key LIMIT $2", []byte(from), limit))
	}
	return t.entries(t.batch.Queue("SELECT key, value FROM oxy_hub WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3",
		[]byte(from), []byte(to), limit))
}

func (t *transaction) Commit(writes []kv.Entry) error {
	var deleted, keys, values [][]byte
	for _, w := range writes {
		if w.Value == nil {
			deleted = append(deleted, []byte(w.Key))
		} else {
			keys, values = append(keys, []byte(w.Key)), append(values, w.Value)
		}
	}
	if len(deleted) > 0 {
		t.batch.Queue("DELETE FROM oxy_hub WHERE key = ANY ($1)", deleted)
	}
	if len(keys) > 0 {
		t.batch.Queue(`INSERT INTO oxy_hub (key, value) SELECT * FROM unnest($1::bytea[], $2::bytea[])
			ON CONFLICT (key) DO UPDATE SET value = excluded.value`, keys, values)
	}
	t.batch.Queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" { // a failed transaction answers ROLLBACK, with no error
			return errors.New("PostgreSQL rolled the transaction back")
		}
		return nil
	})
	return t.send()
}

// End relies on the pool, which closes a connection that is still in a transaction.
func (t *transaction) End() {
	const idle = 'I'
	if t.conn.Conn().PgConn().TxStatus() != idle {
		_, _ = t.conn.Exec(t.ctx, "ROLLBACK")
	}
	t.conn.Release()
}
