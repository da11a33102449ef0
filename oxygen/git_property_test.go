package oxygen_test

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// A mixer uses git and Oxygen in any order. Each of them edits files of its
// own, so whatever a land does to another's file is a fault.
type mixer struct {
	*gitFixture
	rt       *rapid.T
	sessions []*oxygen.Session
	serial   int
}

func (m *mixer) edit(prefix string) files {
	m.serial++
	path := fmt.Sprint(prefix, rapid.IntRange(0, 1).Draw(m.rt, "file"))
	return files{path: fmt.Sprintln(path, m.serial)}
}

func (m *mixer) branchName() string {
	return rapid.SampledFrom([]string{"main", "old", "side"}).Draw(m.rt, "branch")
}

// try runs a git command that may refuse, and leaves nothing half done.
func (m *mixer) try(args ...string) {
	m.rt.Log("git", args)
	if exec.Command("git", append([]string{"-C", m.root}, args...)...).Run() != nil {
		_ = exec.Command("git", "-C", m.root, args[0], "--abort").Run()
		if m.git("ls-files", "--unmerged") != "" {
			m.git("reset", "--hard")
		}
	}
}

func (m *mixer) useGit() {
	switch rapid.IntRange(0, 7).Draw(m.rt, "git") {
	case 0, 1:
		edits := m.edit("git")
		m.writeAt(m.root, edits)
		for path := range edits {
			m.git("add", path)
			m.try("commit", "-m", "edit", path)
		}
	case 2:
		m.try("switch", m.branchName())
	case 3:
		m.try("switch", "-c", m.branchName())
	case 4:
		m.try("merge", "--no-edit", m.branchName())
	case 5:
		m.try("rebase", m.branchName())
	case 6:
		m.try("reset", "--hard", rapid.SampledFrom([]string{"HEAD", "HEAD~1"}).Draw(m.rt, "to"))
	case 7:
		m.try("commit", "-am", "everything")
	}
}

func (m *mixer) allowed(err error) bool {
	m.rt.Log("result:", err)
	if !errors.Is(err, oxygen.ErrBlocked) && !errors.Is(err, oxygen.ErrNotFound) {
		require.NoError(m.rt, err)
	}
	return err == nil
}

func (m *mixer) useOxygen() {
	if len(m.sessions) == 0 {
		m.sessions = append(m.sessions, m.agent("a0"))
	}
	s := rapid.SampledFrom(m.sessions).Draw(m.rt, "session")
	switch rapid.IntRange(0, 8).Draw(m.rt, "oxy") {
	case 0:
		m.sessions = append(m.sessions, m.agent(fmt.Sprint("a", len(m.sessions))))
	case 1:
		m.commit(m, m.edit("owner"))
	case 2:
		m.allowed(errOf(s.Sync(m.ctx)))
	case 3:
		m.allowed(errOf(m.Switch(m.ctx, m.branchName(), oxygen.SwitchOptions{})))
	case 4:
		m.allowed(errOf(m.Undo(m.ctx, oxygen.UndoOptions{})))
	case 5:
		must(m.GC(m.ctx, oxygen.GCOptions{Keep: -1}))(m.fixture)
	default:
		m.landSome(s)
	}
}

func (m *mixer) landSome(s *oxygen.Session) {
	edits := m.edit(s.Name() + "-")
	m.write(s, edits)
	if !m.allowed(errOf(s.Commit(m.ctx, oxygen.CommitOptions{Message: "edit"}))) {
		return
	}
	result, err := m.Land(m.ctx, s.Name(), oxygen.LandOptions{Into: m.branchName(), Fold: rapid.Bool().Draw(m.rt, "fold")})
	if !m.allowed(err) || !result.Landed {
		return
	}
	before, after := m.inGit(result.Into+"~1"), m.inGit(result.Into)
	for path, text := range edits {
		require.Equal(m.rt, text, after[path])
	}
	for path, text := range after {
		require.Equal(m.rt, text, m.cat(path, result.Into))
	}
	for _, tree := range []files{before, after} {
		maps.DeleteFunc(tree, func(path, _ string) bool { return !strings.HasPrefix(path, "git") })
	}
	require.Equal(m.rt, before, after, "landing changed what was committed with git")
}

func TestGitAndOxygenInAnyOrder(t *testing.T) {
	testenv.Checks(t, 12)
	rapid.Check(t, func(rt *rapid.T) {
		g := newCheckout(t, files{"git0": "start\n"})
		g.t = rt
		g.git("branch", "old")
		g.gitCommit("second", files{"git0": "second\n"})
		m := &mixer{gitFixture: g.init(), rt: rt}
		for range 20 {
			if rapid.Bool().Draw(rt, "with git") {
				m.useGit()
			} else {
				m.useOxygen()
			}
			require.Equal(rt, g.git("branch", "--show-current"), must(g.Status(g.ctx, oxygen.StatusOptions{}))(g.fixture).Bookmark)
			for _, file := range g.status(g) {
				require.NotContains(rt, file, "git")
			}
			require.NotContains(rt, g.git("status", "--porcelain"), "git")
		}
	})
}
