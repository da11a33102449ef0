package gitdir_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func TestWhatIsStagedAfterAMoveIsCheckedStaysStaged(t *testing.T) {
	testenv.Program(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	root, ctx := t.TempDir(), t.Context()
	run := func(args ...string) string {
		out, err := exec.Command("git", append([]string{"-C", root, "-c", "user.name=Owner", "-c", "user.email=owner@example.com"}, args...)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return strings.TrimSpace(string(out))
	}
	stage := func(text string) {
		require.NoError(t, os.WriteFile(filepath.Join(root, "f"), []byte(text), 0o666))
		run("add", "f")
	}
	run("init", "--initial-branch=main")
	dir, _ := gitdir.Find(root)
	commit := func(text string) gitdir.Head {
		stage(text)
		run("commit", "--message", text)
		head, err := dir.Head(ctx)
		require.NoError(t, err)
		return head
	}
	from, to := commit("1\n2\n3\n"), commit("incoming\n2\n3\n")
	run("reset", "--hard", from.Commit.String())
	c, err := gitdir.Open(ctx, dir)
	require.NoError(t, err)

	move := gitdir.Move{From: from, To: to, Refs: []gitdir.BranchMove{{Branch: "main", From: from.Commit, To: to.Commit}}}
	require.NoError(t, c.Check(ctx, move))
	stage("1\n2\nstaged\n")
	made, err := c.Make(ctx, move)
	require.NoError(t, err)
	require.True(t, made)
	require.Equal(t, "incoming\n2\nstaged", run("show", ":f"))
}
