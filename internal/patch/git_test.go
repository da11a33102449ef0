package patch

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

// An oracle applies patches to the index of a real git repository, which takes
// names and modes that some file systems do not.
type oracle struct{ git, dir string }

func newOracle(t *testing.T) oracle {
	t.Helper()
	o := oracle{testenv.Program(t, "git"), t.TempDir()}
	o.run(t, nil, "init", "--quiet")
	return o
}

func (o oracle) run(t require.TestingT, input []byte, args ...string) string {
	cmd := exec.Command(o.git, append([]string{"-c", "core.protectNTFS=false", "-c", "core.ignoreCase=false"}, args...)...)
	cmd.Dir, cmd.Stdin = o.dir, bytes.NewReader(input)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", out, input)
	return string(out)
}

// check takes the index from nothing to before to after.
func (o oracle) check(t require.TestingT, before, after File) {
	require.NoError(t, os.RemoveAll(filepath.Join(o.dir, ".git", "index")))
	for _, step := range [][2]File{{{}, before}, {before, after}} {
		var patch bytes.Buffer
		stat, err := Write(&patch, step[0], step[1])
		require.NoError(t, err)
		if patch.Len() > 0 {
			counts := o.run(t, patch.Bytes(), "apply", "--cached", "--numstat", "--apply", "--whitespace=nowarn")
			require.Equal(t, stat, sumCounts(counts))
		}
		require.Equal(t, indexEntry(step[1]), o.run(t, nil, "ls-files", "--stage", "-z"), "%s", &patch)
	}
}

func sumCounts(numstat string) (sum Stat) {
	for line := range strings.Lines(numstat) {
		var added, removed int
		sum.Binary = sum.Binary || strings.HasPrefix(line, "-\t-\t")
		if _, err := fmt.Sscan(line, &added, &removed); err == nil {
			sum.Added += added
			sum.Removed += removed
		}
	}
	return sum
}

func indexEntry(f File) string {
	if f.Mode == content.Absent {
		return ""
	}
	name := string(f.Data)
	if f.Mode != content.Submodule {
		name = fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(f.Data), f.Data)))
	}
	return fmt.Sprintf("%s %s 0\t%s\x00", gitMode(f.Mode), name, f.Path)
}

func TestGitAppliesGoldenPatches(t *testing.T) {
	git := newOracle(t)
	for _, c := range goldens {
		if !c.before.isBinary() && !c.after.isBinary() {
			git.check(t, c.before, c.after)
		}
	}
}

func TestGitAppliesBinaryPatches(t *testing.T) {
	git := newOracle(t)
	noise := make([]byte, 3000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, after := range []File{
		{}, regular("f", ""), regular("f", "text\n"), regular("f", "\x00"+string(noise)), file("g", content.Executable, "a\x00c"),
	} {
		before := regular("f", "a\x00b")
		git.check(t, before, after)
		var patch bytes.Buffer
		_, err := Write(&patch, before, after)
		require.NoError(t, err)
		git.run(t, patch.Bytes(), "apply", "--cached", "--reverse")
		require.Equal(t, string(before.Data), git.run(t, nil, "cat-file", "blob", ":f"))
	}
}

func TestGitAppliesWhatFollowsALargeFile(t *testing.T) {
	git := newOracle(t)
	patch, text := bytes.NewBufferString(largePatch), regular("g", "a\n")
	git.check(t, File{}, regular("g", "b\n"))
	_, err := Write(patch, regular("g", "b\n"), text)
	require.NoError(t, err)
	git.run(t, patch.Bytes(), "apply", "--cached", "--exclude=f")
	require.Equal(t, indexEntry(text), git.run(t, nil, "ls-files", "--stage", "-z"))
}

func TestGitAppliesAnyPatch(t *testing.T) {
	git := newOracle(t)
	paths := rapid.SampledFrom([]string{"f", "d/g", "a b/c d", "-x ", "new\nline", "\xff", "я", "q\"\\\t", " b/f"})
	modes := rapid.SampledFrom([]content.Mode{
		content.Regular, content.Regular, content.Regular, content.Executable, content.Absent, content.Symlink, content.Submodule,
	})
	lines := rapid.StringMatching(`((a|b|c|d|e| ||-- x|\+\+ x|@@|\\ x|a\r)\n){0,9}`)
	draw := func(t *rapid.T, path string, shared []string) File {
		switch mode := modes.Draw(t, "mode"); mode {
		case content.Symlink:
			return file(path, mode, paths.Draw(t, "target"))
		case content.Submodule:
			return file(path, mode, strings.Repeat(rapid.StringMatching("[12]").Draw(t, "commit"), 40))
		default:
			text := ""
			for _, part := range shared {
				text += lines.Draw(t, "own") + part
			}
			return file(path, mode, text+rapid.StringMatching("[a\r\x00]?").Draw(t, "last line"))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		shared := rapid.SliceOfN(lines, 0, 5).Draw(t, "shared")
		from := paths.Draw(t, "from")
		to := rapid.OneOf(rapid.Just(from), paths).Draw(t, "to")
		git.check(t, draw(t, from, shared), draw(t, to, shared))
	})
}
