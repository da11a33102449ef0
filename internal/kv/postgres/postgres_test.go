package postgres

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/testserver"
)

// Nothing here connects.
func TestURLs(t *testing.T) {
	for text, verified := range map[string]bool{
		"postgres://oxy:a%40b@db.example/hub":              true,
		"PostgreSQL://db.example/hub?application_name=oxy": true,
		"postgres://localhost/hub?host=db.example":         true,
		"postgres://localhost:1,db.example:2/hub":          true,
		"postgres://db.example/hub?sslmode=disable":        false,
		"postgres://127.0.0.1/hub":                         false,
		"postgres:///hub?host=/run/postgresql":             false,
	} {
		config, err := parse(text)
		require.NoError(t, err, text)
		tls := config.ConnConfig.TLSConfig
		require.Equal(t, verified, tls != nil && !tls.InsecureSkipVerify, text)
		for _, fallback := range config.ConnConfig.Fallbacks {
			require.True(t, !verified || fallback.TLSConfig != nil, text)
		}
	}
	for _, text := range []string{
		"host=db password=secret", "postgres://oxy:se@cret@db/hub", "postgres://oxy:1/secret@db/hub", "postgres://oxy:1?secret@db/hub",
		"postgres://oxy:1#secret@db/hub", "postgres://oxy:%secret@db/hub", "postgres://oxy:secret@db/hub?sslmode=maybe",
	} {
		_, err := parse(text)
		require.Equal(t, errURL, err, text)
	}
}

func TestServer(t *testing.T) {
	ctx, url := t.Context(), testserver.Postgres(t)
	admin, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	defer admin.Close(ctx)
	run := func(statement string) error { _, err := admin.Exec(ctx, statement); return err }
	require.NoError(t, run("ALTER ROLE oxy SET synchronous_commit = off; ALTER ROLE oxy SET default_transaction_isolation = serializable"))
	db, err := Open(ctx, url)
	require.NoError(t, err)
	defer db.Close()
	write := func(w kv.Writer) error { w.Put("key", nil); return nil }

	t.Run("commits are synchronous, and silence ends a turn", func(t *testing.T) {
		require.NoError(t, run(`ALTER TABLE oxy_hub ADD settings text
			DEFAULT current_setting('synchronous_commit') || ' ' || current_setting('idle_in_transaction_session_timeout')`))
		require.NoError(t, db.Update(ctx, write))
		var settings string
		require.NoError(t, admin.QueryRow(ctx, "DELETE FROM oxy_hub RETURNING settings").Scan(&settings))
		require.Equal(t, "on 15s", settings)
	})
	t.Run("a lost connection fails its update and frees the turn", func(t *testing.T) {
		require.Error(t, db.Update(ctx, func(w kv.Writer) error {
			w.Put("lost", nil)
			if err := run("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE state = 'idle in transaction'"); err != nil {
				t.Error(err)
			}
			return nil
		}))
		require.NoError(t, db.Update(ctx, func(w kv.Writer) error {
			entries, err := w.Scan(kv.Range{})
			if len(entries) > 0 {
				t.Errorf("stored: %q", entries)
			}
			return err
		}))
	})
	t.Run("a wrong password is not shown", func(t *testing.T) {
		_, err := Open(ctx, strings.Replace(url, "@", "wrong@", 1))
		require.ErrorContains(t, err, "password authentication failed")
		require.NotContains(t, err.Error(), admin.Config().Password)
	})
	t.Run("a newer schema stops running and starting hubs", func(t *testing.T) {
		require.NoError(t, run("UPDATE oxy_hub_schema SET version = 2"))
		require.ErrorContains(t, db.Update(ctx, write), "version 2")
		_, err := Open(ctx, url)
		require.ErrorContains(t, err, "version 2")
	})
	t.Run("a server that does not sync is refused", func(t *testing.T) {
		require.NoError(t, run("ALTER SYSTEM SET fsync = off"))
		require.NoError(t, run("SELECT pg_reload_conf()"))
		for setting := "on"; setting == "on"; {
			require.NoError(t, admin.QueryRow(ctx, "SHOW fsync").Scan(&setting))
		}
		_, err := Open(ctx, url)
		require.ErrorContains(t, err, "fsync = off")
	})
}
