package testserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// A PostgresServer has PostgreSQL's default settings, so its commits are synced.
type PostgresServer struct {
	process
	password string
}

// StartPostgres makes a new cluster and serves it.
func StartPostgres(ctx context.Context) (*PostgresServer, error) {
	bin, err := postgresPrograms()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "oxy-postgres-")
	if err != nil {
		return nil, err
	}
	s := &PostgresServer{process: process{dir: dir, quit: syscall.SIGQUIT}, password: rand.Text()}
	if err = s.initialise(ctx, bin); err == nil {
		err = s.start(ctx, func() (*exec.Cmd, error) {
			cmd := exec.Command(filepath.Join(bin, "postgres"), "-D", "data", "-h", host, "-p", s.port, "-k", "")
			return cmd, unprivileged(cmd)
		}, func(ctx context.Context) error { return s.exec(ctx, "SELECT") })
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// Debian keeps the server's programs out of PATH.
func postgresPrograms() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // a valid pattern
	if len(found) == 0 {
		return "", fmt.Errorf("PostgreSQL's server (initdb) is %w", ErrMissing)
	}
	return filepath.Dir(found[len(found)-1]), nil
}

func (s *PostgresServer) initialise(ctx context.Context, bin string) error {
	file := filepath.Join(s.dir, "password")
	cmd := exec.CommandContext(ctx, filepath.Join(bin, "initdb"), "--pgdata=data", "--username=oxy", "--pwfile="+file,
		"--auth=scram-sha-256", "--no-locale", "--encoding=UTF8", "--no-sync")
	cmd.Dir = s.dir
	if err := errors.Join(os.WriteFile(file, []byte(s.password), 0o600), unprivileged(cmd, s.dir, file)); err != nil {
		return err
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

// NewDatabase returns the URL of an empty database.
func (s *PostgresServer) NewDatabase(ctx context.Context) (string, error) {
	name := "test_" + strings.ToLower(rand.Text())
	return s.url(name), s.exec(ctx, "CREATE DATABASE "+name)
}

func (s *PostgresServer) url(database string) string {
	return fmt.Sprintf("postgres://oxy:%s@%s:%s/%s?sslmode=disable", s.password, host, s.port, database)
}

func (s *PostgresServer) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}
