package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// A project is a repository that both this process and oxy work in.
type project struct {
	*testing.T
	home, dir string
}

func newProject(t *testing.T) project {
	t.Helper()
	p := project{t, t.TempDir(), t.TempDir()}
	p.edit("Start\n")
	p.run(0, "init")
	t.Cleanup(func() { p.run(0, "fsck") })
	return p
}

func (p project) edit(text string) {
	require.NoError(p, os.WriteFile(filepath.Join(p.dir, "README"), []byte(text), 0o666))
}

func (p project) run(exitCode int, args ...string) string {
	p.Helper()
	cmd := oxy(p.home, p.dir, args...)
	out, _ := cmd.CombinedOutput()
	require.Equal(p, exitCode, cmd.ProcessState.ExitCode(), "%s", out)
	return string(out)
}

func (p project) keys() identity.Home { return identity.Home(filepath.Join(p.home, "oxy")) }

func (p project) open(options oxygen.Options) *oxygen.Repo {
	options.Home = p.keys()
	repo, err := oxygen.Open(p.Context(), p.dir, options)
	require.NoError(p, err)
	p.Cleanup(func() { require.NoError(p, repo.Close()) })
	return repo
}

func TestFiftyProcessesBesideAnOpenRepository(t *testing.T) {
	t.Parallel()
	const agents = 50
	p := newProject(t)
	repo := p.open(oxygen.Options{})
	run := func(cmd *exec.Cmd) error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", cmd, err, out)
		}
		return nil
	}
	var group errgroup.Group
	for i := range agents {
		group.Go(func() error {
			name := fmt.Sprint("agent-", i)
			dir := filepath.Join(p.dir, ".oxy", "agents", name)
			if err := run(oxy(p.home, p.dir, "agent", "start", name)); err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o666); err != nil {
				return err
			}
			return run(oxy(p.home, dir, "commit", "-m", name))
		})
	}
	for i := range 10 {
		p.edit(fmt.Sprintln("Edit", i))
		_, err := repo.Commit(t.Context(), oxygen.CommitOptions{Message: "Edit"})
		require.NoError(t, err)
	}
	require.NoError(t, group.Wait())

	fleet, err := repo.Agents(t.Context(), oxygen.ListAgentsOptions{})
	require.NoError(t, err)
	require.Len(t, fleet, agents)
	for _, agent := range fleet {
		require.Len(t, agent.Changes, 1)
		require.Equal(t, []oxygen.Path{oxygen.Path(agent.Name)}, agent.Files)
	}
	require.Contains(t, p.run(0, "verify"), "Verified 61 changes and 0 moves: all valid.")
}

// spoilNewestChange alters the Ed25519 half of its signature in the store.
func spoilNewestChange(t *testing.T, repo *oxygen.Repo) {
	t.Helper()
	db := store.Open(filepath.Join(repo.Root(), ".oxy"))
	defer db.Close()
	batch := db.Begin(t.Context())
	defer batch.Close()
	var key []byte
	var header history.Header
	require.NoError(t, batch.View(func(tx *store.Tx) error {
		return tx.Scan(store.Changes, nil, nil, func(k, value []byte) error {
			key, header = bytes.Clone(k), history.Header{}
			return codec.Decode(value, &header)
		})
	}))
	signed, err := identity.ParseSigned(header.Envelope)
	require.NoError(t, err)
	signed.Signature[len(signed.Signature)-10] ^= 1
	header.Envelope = signed.Encode()
	require.NoError(t, batch.Commit(func(tx *store.Tx) error {
		tx.Put(store.Changes, key, codec.Encode(&header))
		return nil
	}))
}

func TestBadSignatureExitsWithFour(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.run(0, "bookmark", "create", "topic")
	p.run(0, "switch", "topic")
	p.edit("Forged\n")
	repo := p.open(oxygen.Options{})
	forged, err := repo.Commit(t.Context(), oxygen.CommitOptions{Message: "Forge"})
	require.NoError(t, err)
	spoilNewestChange(t, repo)

	require.Regexp(t, `(?s)^Verification failed.*invalid +change `+string(forged.Change), p.run(4, "verify"))
	require.Regexp(t, `^\{"ok":false,.*"status":"invalid".*\}\n$`, p.run(4, "verify", "--json"))
	require.Contains(t, p.run(4, "land", "topic", "--json"), `{"error":{"code":"unverified"`)
	require.Contains(t, p.run(0, "verify", "-r", "main"), "all valid")
}

func TestExpiredAgent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	yesterday := func() time.Time { return time.Now().Add(-24 * time.Hour) }
	repo, err := oxygen.Init(t.Context(), t.TempDir(), oxygen.InitOptions{Options: oxygen.Options{Home: p.keys(), Now: yesterday}})
	require.NoError(t, err)
	defer repo.Close()
	session, err := repo.StartAgent(t.Context(), "aider", oxygen.AgentOptions{})
	require.NoError(t, err)
	require.NoError(t, session.WriteFile(t.Context(), "late", []byte("x\n"), 0o666))
	p.dir = repo.Dir()

	require.Regexp(t, `(?s)aider .* expired .*renews`, p.run(0, "agent", "list"))
	require.Contains(t, p.run(3, "-C", session.Dir(), "commit", "-m", "Late"), "`oxy agent start aider`")
	p.run(0, "agent", "start", "aider")
	require.Contains(t, p.run(0, "-C", session.Dir(), "commit", "-m", "Renewed"), "Committed")
}

func TestClosedPipeIsQuiet(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.edit(strings.Repeat("More than a pipe holds\n", 20_000))
	cmd := oxy(p.home, p.dir, "diff")
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	first, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, out.Close())
	_ = cmd.Wait() // it ends by SIGPIPE, like any filter
	require.Equal(t, "diff --git a/README b/README\n", first)
	require.Empty(t, complaints.String())
}
