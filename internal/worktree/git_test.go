//go:build unix

package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// An oracle is real git with an empty repository.
type oracle struct{ program, gitDir string }

func newOracle(t *testing.T) oracle {
	t.Helper()
	o := oracle{testenv.Program(t, "git"), t.TempDir()}
	o.run(t, o.gitDir, "init", "--quiet", "--template=")
	return o
}

func (o oracle) run(t tester, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), o.program, args...)
	cmd.Dir = dir
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + o.gitDir, "GIT_WORK_TREE=" + dir}
	out, err := cmd.Output()
	require.NoError(t, err)
	return string(out)
}

// agreesOn checks that a scan finds the new files that git does.
func (o oracle) agreesOn(f *fixture) {
	f.t.Helper()
	out := o.run(f.t, f.root, "-c", "core.ignoreCase=false", "-c", "core.excludesFile="+f.options.ExcludeFiles[0],
		"ls-files", "-z", "--others", "--exclude-standard")
	want := []string{}
	for path := range strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }) {
		want = append(want, "added "+path)
	}
	slices.Sort(want)
	require.Equal(f.t, want, f.status())
	named := slices.DeleteFunc(f.status(f.files().paths()...), func(line string) bool { return strings.HasPrefix(line, "ignored ") })
	require.Equal(f.t, want, named)
}

func TestIgnoresAsGitDoes(t *testing.T) {
	git := newOracle(t)
	for name, all := range map[string]files{
		"kept inside a glob":     {".gitignore": "f/**\n!f/keep\n", "f/keep": "", "f/other": "", "f/sub/keep": ""},
		"no way into ignored":    {".gitignore": "d/\n!d/sub/*\n", "d/sub/a": "", "d/.gitignore": "!*"},
		"a link is no directory": {".gitignore": "nm/\n", "nm": link + "real", "real/a": ""},
		"CRLF and BOM":           {".gitignore": "\xef\xbb\xbfa\r\nb \r\nc\r", "a": "", "b": "", "c": "", "d": ""},
		"linked ignore file":     {".gitignore": link + "rules", "rules": "a\n", "a": ""},
		"directory of that name": {".gitignore/x": "a\n", "a": ""},
		"zero byte":              {".gitignore": "a\x00b\nc\n", "a": "", "c": "", "ab": ""},
		"deeper file wins":       {".gitignore": "*.o\n", "d/.gitignore": "!a.o\n", "d/a.o": "", "d/b.o": "", "a.o": ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.write(all)
			git.agreesOn(f)
		})
	}
}

func TestClassesHoldTheBytesThatGitsDo(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a file system that takes any bytes as a name")
	}
	all := files{}
	for class := range strings.FieldsSeq("alnum alpha blank cntrl digit graph lower print punct space upper xdigit") {
		all[class+"/.gitignore"] = fmt.Sprintf("x[[:%s:]]\n", class)
		for b := byte(1); b <= 0x82; b++ {
			if b != '/' {
				all[class+"/x"+string([]byte{b})] = ""
			}
		}
	}
	f := newFixture(t, nil)
	f.write(all)
	newOracle(t).agreesOn(f)
}

func TestRandomRulesIgnoreAsGitDoes(t *testing.T) {
	git := newOracle(t)
	joined := func(parts *rapid.Generator[string], least, most int, separator string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(parts, least, most), func(s []string) string { return strings.Join(s, separator) })
	}
	piece := rapid.SampledFrom([]string{
		"a", "b", "*", "/", "?", "**/", "/**", "**", "!", "[a-b]", "[!a]", "[", "]", "-", "^", `\`, " ", "#", "\r", "[:alpha:]", "[[:", ":]",
	})
	line := joined(piece, 1, 5, "").Filter(func(line string) bool {
		// Some versions of git take "a**/b" for "a" followed by "**/b", against the manual.
		i := strings.IndexAny(line, `*?[\`)
		return i < 1 || line[i-1] == '/' || line[:i] == "!" || !strings.HasPrefix(line[i:], "**")
	})
	rules := joined(line, 0, 4, "\n")
	name := rapid.SampledFrom([]string{"a", "b", "ab", "ba", "a ", "-", "]", "[", "!a", "#", "*", `\`, "^", "a\r"})
	check(t, func(t *rapid.T) {
		f := newFixture(t, nil)
		all := files{".gitignore": rules.Draw(t, "rules")}
		for _, path := range rapid.SliceOfN(joined(name, 1, 4, "/"), 20, 40).Draw(t, "paths") {
			all.put(path, "")
		}
		all.put("a/.gitignore", rules.Draw(t, "inner rules"))
		f.write(all)
		f.must(os.WriteFile(f.options.ExcludeFiles[0], []byte(rules.Draw(t, "global rules")), 0o666))
		git.agreesOn(f)
	})
}
