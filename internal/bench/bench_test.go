package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/testserver"
)

func TestMain(m *testing.M) {
	launchIfAsked()
	os.Exit(m.Run())
}

func tinyOptions(t *testing.T, rows string) options {
	t.Helper()
	tree := t.TempDir()
	for i := range 16 {
		text := strings.Repeat(fmt.Sprintf("a line of file %d\n", i), 10+i)
		require.NoError(t, os.WriteFile(filepath.Join(tree, fmt.Sprintf("file%d.txt", i)), []byte(text), 0o666))
	}
	return options{
		tree: tree, scratch: t.TempDir(), rows: rows, reps: 1, slowReps: 1, history: 3, agents: 2, commits: 2, peerPercent: 50,
		fewChanges: 2, manyChanges: 6, fewFiles: 4, manyFiles: 20, largeFileMB: 1, smallCommits: 5, rounds: 4, pushers: 2, pushes: 2,
		shapeNames: "few,edited-renames,chain,open,rivals",
	}
}

func TestEveryRowIsProduced(t *testing.T) {
	testenv.Program(t, "git")
	testenv.Program(t, "ssh-keygen")
	testenv.Program(t, "git-remote-gcrypt")
	testserver.Installed(t)
	o := tinyOptions(t, "all")
	var out strings.Builder
	require.NoError(t, run(t.Context(), o, &out))
	for _, r := range rows {
		compared := `[^|]*git \d`
		switch r.group {
		case "growth", "web", "hub":
			compared = ""
		case "remote":
			compared = `(gcrypt|git) \d`
		}
		require.Regexp(t, `(?m)^\| `+r.name+` \| [^|]+ \| \d[^|]* \| `+compared, out.String())
	}
	left, err := os.ReadDir(o.scratch)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestGoesOnWithoutPeers(t *testing.T) {
	o := tinyOptions(t, "commit,fleet,diff")
	b := &bench{ctx: t.Context(), options: options{scratch: t.TempDir()}}
	require.NoError(t, attempt(func() { o.oxy = b.oxyProgram() }))
	t.Setenv("PATH", t.TempDir())
	var out strings.Builder
	require.NoError(t, run(t.Context(), o, &out))
	require.Contains(t, out.String(), "left out: git, jj, ssh-keygen")
	require.Contains(t, out.String(), "| 2x signed git |  |\n", "a target without its peer has no verdict")
}

func TestVerdicts(t *testing.T) {
	quick, slow := timing{"quick", time.Millisecond}, timing{"slow", 3 * time.Millisecond}
	require.Equal(t, met, faster("", 3, quick, slow).verdict)
	require.Equal(t, missed, faster("", 4, quick, slow).verdict)
	require.Equal(t, met, grows("", 3, quick, slow).verdict)
	require.Equal(t, missed, grows("", 2, quick, slow).verdict)
	require.Equal(t, missed, under("", slow.elapsed, quick.elapsed, duration).verdict)
}

func TestUnknownRowIsRefused(t *testing.T) {
	require.ErrorContains(t, run(t.Context(), tinyOptions(t, "speed,sped"), nil), `no row "sped"`)
}
