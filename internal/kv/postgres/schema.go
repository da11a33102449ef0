package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

const (
	schemaVersion = 1
	schemaLock    = 0x6f78792f687562 // "oxy/hub"
)

// Values are mostly ciphertext and hashes, which do not compress. Room in each
// page lets a row be replaced without a new index entry.
const schema = `
	CREATE TABLE oxy_hub_schema (version integer NOT NULL);
	INSERT INTO oxy_hub_schema VALUES (1);
	CREATE TABLE oxy_hub (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (fillfactor = 80);
	ALTER TABLE oxy_hub ALTER value SET STORAGE EXTERNAL`

const findSchema = `SELECT current_setting('fsync')::boolean, EXISTS (
	SELECT FROM pg_tables WHERE tablename = 'oxy_hub_schema' AND schemaname = ANY (current_schemas(false)))`

// prepare makes the tables once, however many processes start together, and then
// checks that it may write.
func (e *engine) prepare(ctx context.Context) error {
	err := pgx.BeginTxFunc(ctx, e.writer, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, transactionSettings); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(schemaLock)); err != nil {
			return err
		}
		var durable, exists bool
		err := tx.QueryRow(ctx, findSchema).Scan(&durable, &exists)
		if err == nil && !durable {
			return errors.New("the server has fsync = off, and could lose what it has acknowledged: turn it on")
		}
		if err == nil && !exists {
			_, err = tx.Exec(ctx, schema)
		}
		return err
	})
	if err != nil {
		return err
	}
	tx, err := e.Write(ctx)
	if err == nil {
		tx.End()
	}
	return err
}

func checkVersion(row pgx.Row) error {
	var version int
	if err := row.Scan(&version); err != nil {
		return fmt.Errorf("locking oxy_hub_schema: %w", err)
	}
	if version != schemaVersion {
		return fmt.Errorf("the tables have version %d, and this hub knows %d: upgrade it", version, schemaVersion)
	}
	return nil
}
