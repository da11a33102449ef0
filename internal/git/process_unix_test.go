//go:build unix

package git_test

import (
	"context"
	"io"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func TestACancelledGitLeavesNoLock(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, exec.Command(testenv.Program(t, "git"), "init", "--bare", dir).Run())
	repo, err := git.Open(t.Context(), dir)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p, err := repo.Start(ctx, git.Command{Args: []string{"update-ref", "--stdin"}})
	require.NoError(t, err)
	_, err = io.WriteString(p.In, "start\ndelete refs/heads/topic\nprepare\n")
	for line := ""; line != "prepare: ok\n" && err == nil; {
		line, err = p.Out.ReadString('\n')
	}
	require.NoError(t, err)
	lock := filepath.Join(dir, "refs", "heads", "topic.lock")
	require.FileExists(t, lock)

	cancel()
	_, err = io.Copy(io.Discard, p.Out)
	require.NoError(t, err)
	require.ErrorIs(t, p.Wait(), context.Canceled)
	require.NoFileExists(t, lock)
}
