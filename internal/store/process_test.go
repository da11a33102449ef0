//go:build unix

package store

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

const (
	roleVariable = "OXY_STORE_TEST_ROLE"
	dirVariable  = "OXY_STORE_TEST_DIR"
)

// roles are what a child process can do. Each prints a line for each step that it has finished.
var roles = map[string]func(db *DB, n int) error{
	"commit": func(db *DB, n int) error {
		for i := range n {
			name := fmt.Sprint(os.Getpid(), "-", i)
			if err := errors.Join(commitWithBlob(db, name), db.View(background, agrees)); err != nil {
				return err
			}
			fmt.Println(name)
		}
		return nil
	},
	"compact": func(db *DB, n int) error {
		for range n {
			if err := db.Compact(background, Compaction{}); err != nil {
				return err
			}
			fmt.Println()
		}
		return nil
	},
	"hang": func(db *DB, _ int) error {
		b := db.Begin(background)
		b.Put(Meta, []byte("never"), noise(1, 100_000))
		return b.Commit(func(*Tx) error {
			fmt.Println()
			_, err := io.ReadAll(os.Stdin)
			return errors.Join(err, errors.New("not killed"))
		})
	},
	"fill the disk": func(db *DB, limit int) error {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(limit), Max: uint64(limit)}); err != nil {
			return err
		}
		for i := 0; ; i++ {
			name := fmt.Sprint(limit, "-", i)
			if err := commitWithBlob(db, name); err != nil {
				return errors.Join(err, db.Compact(background, Compaction{}))
			}
			fmt.Println(name)
		}
	},
	"read": func(db *DB, _ int) error {
		const nobody = 65534
		if os.Getuid() == 0 {
			if err := syscall.Setuid(nobody); err != nil {
				return err
			}
		}
		b := db.Begin(background)
		if err := b.Commit(nothing); !errors.Is(err, fs.ErrPermission) || errors.Is(err, ErrCorrupt) {
			return errors.Join(errors.New("writing was not forbidden"), err)
		}
		defer db.ExpectCommit()()
		_, err := b.Blob(content.Sum(blobOf("first")))
		return err
	},
}

func blobOf(name string) []byte { return append(noise(1, maxInline), name...) }

func commitWithBlob(db *DB, name string) error {
	b := db.Begin(background)
	defer b.Close()
	if _, err := b.PutBlob(blobOf(name)); err != nil {
		return err
	}
	b.Put(Objects, []byte(name), noise(2, 10_000))
	return b.Commit(increment(name))
}

func init() {
	role, count, isChild := strings.Cut(os.Getenv(roleVariable), ":")
	if !isChild {
		return
	}
	n, err := strconv.Atoi(count)
	if err == nil {
		err = roles[role](Open(os.Getenv(dirVariable)), n)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

type child struct {
	*exec.Cmd
	lines  *bufio.Scanner
	stderr bytes.Buffer
	done   []string
}

func start(t *testing.T, db *DB, role string, n int) *child {
	t.Helper()
	c := &child{Cmd: exec.CommandContext(t.Context(), os.Args[0])}
	c.Env = append(os.Environ(), fmt.Sprint(roleVariable, "=", role, ":", n), dirVariable+"="+db.gate.dir, "GORACE=atexit_sleep_ms=0")
	c.Stderr = &c.stderr
	_, err := c.StdinPipe()
	require.NoError(t, err)
	out, err := c.StdoutPipe()
	require.NoError(t, err)
	c.lines = bufio.NewScanner(out)
	require.NoError(t, c.Start())
	return c
}

// step waits for the child's next line.
func (c *child) step() bool {
	more := c.lines.Scan()
	if more && c.lines.Text() != "" {
		c.done = append(c.done, c.lines.Text())
	}
	return more
}

func (c *child) finish() error {
	for c.step() {
	}
	if err := c.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, &c.stderr)
	}
	return nil
}

func (c *child) kill(t *testing.T) {
	t.Helper()
	require.NoError(t, c.Process.Kill())
	require.EqualError(t, c.finish(), "signal: killed: ")
}

// requireWhole tests that the commits named are there, and that none is there in part.
func requireWhole(t *testing.T, db *DB, acknowledged []string) {
	t.Helper()
	require.NoError(t, db.Check(t.Context()))
	require.NoError(t, db.View(t.Context(), agrees))
	found, b := contents(t, db, Operations), begin(t, db)
	defer b.Close()
	require.Subset(t, found, acknowledged)
	require.Len(t, contents(t, db, Objects), len(found))
	for name := range found {
		requireBlob(t, b, blobOf(name))
	}
}

func TestProcessesCommitAndCompactAtOnce(t *testing.T) {
	const processes, rounds = 20, 4
	db := newDB(t)
	require.NoError(t, begin(t, db).View(nothing)) // a program that has the store open
	children := []*child{start(t, db, "compact", 5), start(t, db, "compact", 5)}
	for range processes {
		children = append(children, start(t, db, "commit", rounds))
	}
	var acknowledged []string
	for _, c := range children {
		require.NoError(t, c.finish())
		acknowledged = append(acknowledged, c.done...)
	}
	assert.Len(t, acknowledged, processes*rounds)
	requireWhole(t, db, acknowledged)
}

func TestAKilledHolderLeavesNoLock(t *testing.T) {
	db := newDB(t)
	c := start(t, db, "hang", 0)
	require.True(t, c.step())
	require.False(t, isFree(t, db))
	c.kill(t)
	assert.Empty(t, contents(t, db, Meta))
	assert.Len(t, packFiles(t, db), 1)
	require.NoError(t, db.Compact(t.Context(), Compaction{}))
	assert.Empty(t, packFiles(t, db))
}

func TestKillingLosesNoAcknowledgedCommit(t *testing.T) {
	db := newDB(t)
	var acknowledged []string
	for round := range 10 {
		children := []*child{start(t, db, "commit", 1e9), start(t, db, "compact", 1e9)}
		require.True(t, children[round%2].step())
		for _, c := range children {
			c.kill(t)
			acknowledged = append(acknowledged, c.done...)
		}
		requireWhole(t, db, acknowledged)
	}
}

func TestAFullDiskLosesNoAcknowledgedCommit(t *testing.T) {
	db := newDB(t)
	var acknowledged []string
	for _, limit := range []int{0, 30_000, 70_000, 140_000, 300_000} {
		c := start(t, db, "fill the disk", limit)
		err := c.finish()
		require.ErrorContains(t, err, "too large")
		require.NotContains(t, err.Error(), ErrCorrupt.Error())
		acknowledged = append(acknowledged, c.done...)
		requireWhole(t, db, acknowledged)
	}
	assert.NotEmpty(t, acknowledged)
}

func TestAReadOnlyStoreCanBeRead(t *testing.T) {
	for _, withLocks := range []bool{true, false} {
		db := newDB(t)
		dir := db.gate.dir
		require.NoError(t, commitWithBlob(db, "first"))
		if !withLocks {
			require.NoError(t, errors.Join(os.Remove(filepath.Join(dir, storeLockFile)), os.Remove(filepath.Join(dir, queueLockFile))))
		}
		require.NoError(t, errors.Join(os.Chmod(filepath.Join(dir, databaseFile), 0o444), os.Chmod(dir, 0o555), os.Chmod(filepath.Dir(dir), 0o755)))
		assert.NoError(t, start(t, db, "read", 0).finish())
		require.NoError(t, os.Chmod(dir, 0o755))
	}
}
