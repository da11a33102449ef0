// Package gittest makes real git repositories for tests.
package gittest

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// A Repo is a bare repository whose objects a test writes as it likes.
type Repo struct {
	*git.Repo
	tb    testing.TB
	clock int
	zip   *zlib.Writer
}

// New makes a repository. The arguments are for `git init`.
func New(tb testing.TB, args ...string) *Repo {
	tb.Helper()
	testenv.Program(tb, "git")
	r, dir := &Repo{Repo: &git.Repo{}, tb: tb, zip: zlib.NewWriter(nil)}, tb.TempDir()
	r.Git("", slices.Concat([]string{"init", "--bare", "--template=", "--initial-branch=main"}, args, []string{dir})...)
	var err error
	r.Repo, err = git.Open(tb.Context(), dir)
	require.NoError(tb, err)
	return r
}

// Git runs git with some input, and returns its output without the last newline.
func (r *Repo) Git(input string, args ...string) string {
	r.tb.Helper()
	out, err := r.Run(r.tb.Context(), git.Command{
		Args: args, Stdin: strings.NewReader(input), Env: []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull},
	})
	require.NoError(r.tb, err)
	return strings.TrimSuffix(string(out), "\n")
}

// Object stores any bytes as an object.
func (r *Repo) Object(kind, data string) git.ID {
	r.tb.Helper()
	h := r.NewHash(kind, int64(len(data)))
	h.Write([]byte(data))
	id := git.ID(h.Sum(nil))
	// A loose object is written directly, since a process for each would make tests slow.
	var packed bytes.Buffer
	r.zip.Reset(&packed)
	_, err := fmt.Fprintf(r.zip, "%s %d\x00%s", kind, len(data), data)
	path := r.Path(id)
	require.NoError(r.tb, errors.Join(err, r.zip.Close(), os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, packed.Bytes(), 0o666)))
	return id
}

// Path returns the file of an object that the test has stored.
func (r *Repo) Path(id git.ID) string {
	return filepath.Join(r.Dir, "objects", id.String()[:2], id.String()[2:])
}

// Files maps paths to contents. A content may begin with a mode and a colon,
// as in "100755:text". That of a submodule is a commit's ID.
type Files map[string]string

// Tree stores files, however odd their names and modes.
func (r *Repo) Tree(files Files) git.ID {
	r.tb.Helper()
	entries, dirs := map[string]string{}, map[string]Files{}
	for path, text := range files {
		if dir, rest, deep := strings.Cut(path, "/"); deep {
			if dirs[dir] == nil {
				dirs[dir] = Files{}
			}
			dirs[dir][rest] = text
			continue
		}
		mode := "100644"
		if len(text) > len(mode) && text[0] == '1' && text[len(mode)] == ':' {
			mode, text, _ = strings.Cut(text, ":")
		}
		id, _ := git.ParseID(text)
		if mode != "160000" {
			id = r.Object("blob", text)
		}
		entries[path] = mode + " " + path + "\x00" + string(id)
	}
	for dir, files := range dirs {
		entries[dir+"/"] = "40000 " + dir + "\x00" + string(r.Tree(files))
	}
	var tree strings.Builder
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		tree.WriteString(entries[name])
	}
	return r.Object("tree", tree.String())
}

// Commit stores a commit, and points the branch main at it.
func (r *Repo) Commit(message string, files Files, parents ...git.ID) git.ID {
	r.tb.Helper()
	r.clock++
	text := "tree " + r.Tree(files).String() + "\n"
	for _, parent := range parents {
		text += "parent " + parent.String() + "\n"
	}
	ident := fmt.Sprintf("Teammate <teammate@example.com> %d +0200", 1_600_000_000+3600*r.clock)
	id := r.Object("commit", text+"author "+ident+"\ncommitter "+ident+"\n\n"+message+"\n")
	require.NoError(r.tb, os.WriteFile(filepath.Join(r.Dir, "refs", "heads", "main"), []byte(id.String()+"\n"), 0o666))
	return id
}
