// Package postgres keeps a [kv.DB] in PostgreSQL, for any number of processes.
//
// Writers take turns by locking the one row of oxy_hub_schema. The lock ends with
// its transaction, so it ends with a killed process, and the server ends the
// transaction of one that has gone silent.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/loopback"
)

const (
	readers        = 4
	connectTimeout = 10 * time.Second
)

// Every query goes by the primary key, whatever the statistics of a young table
// say. Keepalives find a machine that vanished in the middle of a message.
const sessionSettings = `SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off;
	SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3`

// A malformed URL is never quoted: nobody can tell which part is the password.
var errURL = errors.New("a database's URL is postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
	"with any of @ / ? # % in a part percent-encoded, valid options, and readable certificate files")

// isURL reports whether text is meant for [Open].
func isURL(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	return found && (scheme == "postgres" || scheme == "postgresql")
}

// Open connects, and makes the tables if need be. The URL is libpq's, as are the
// PG variables and the password file that fill its gaps. Unless it has an
// sslmode, another machine must show a valid certificate.
func Open(ctx context.Context, text string) (*kv.DB, error) {
	config, err := parse(text)
	if err != nil {
		return nil, err
	}
	e := &engine{}
	e.snapshots.begin = e.beginRead
	if e.readers, err = pgxpool.NewWithConfig(ctx, config.Copy()); err != nil {
		return nil, err
	}
	// The writer has its own connection, so that it never queues behind readers.
	config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
	if e.writer, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		e.readers.Close()
		return nil, err
	}
	if err := e.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening PostgreSQL: %w", err), e.Close())
	}
	return kv.New(e), nil
}

func parse(text string) (*pgxpool.Config, error) {
	u, err := url.Parse(text)
	if err != nil || !isURL(text) || strings.Contains(text, "#") {
		return nil, errURL
	}
	if ats := strings.Count(text, "@"); ats > 1 || ats == 1 && u.User == nil {
		return nil, errURL
	}
	text = u.Scheme + text[len(u.Scheme):]
	config, err := pgxpool.ParseConfig(text)
	if err == nil && !u.Query().Has("sslmode") && !local(&config.ConnConfig.Config) {
		server, options, _ := strings.Cut(text, "?")
		config, err = pgxpool.ParseConfig(strings.TrimSuffix(server+"?sslmode=verify-full&"+options, "&"))
	}
	if err != nil {
		return nil, errURL
	}
	if !u.Query().Has("pool_max_conns") {
		config.MaxConns = readers
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}
	return config, nil
}

func local(config *pgconn.Config) bool {
	for _, server := range append([]*pgconn.FallbackConfig{{Host: config.Host}}, config.Fallbacks...) {
		if network, _ := pgconn.NetworkAddress(server.Host, 0); network != "unix" && !loopback.Host(server.Host) {
			return false
		}
	}
	return true
}
