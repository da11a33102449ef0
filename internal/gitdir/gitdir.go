// Package gitdir works on the git checkout that a repository lies in: its HEAD,
// refs and index, and the conversions between its files and its blobs. It also
// makes the private git repositories of agents' workspaces.
package gitdir

import (
	"bufio"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/git"
)

const branchPrefix = "refs/heads/"

// A Dir is where a checkout keeps its data. Git and Common differ in a linked worktree.
type Dir struct{ Root, Git, Common string }

// Find returns the checkout whose top is root, if there is one. It starts no program.
func Find(root string) (Dir, bool) {
	follow := func(dir, file, prefix string) string {
		text, err := os.ReadFile(filepath.Join(dir, file))
		path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
		if err != nil || !ok {
			return dir
		} else if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	d := Dir{Root: root, Git: filepath.Join(root, ".git")}
	info, err := os.Stat(d.Git)
	if err != nil {
		return d, false
	}
	if d.Common = d.Git; info.Mode().IsRegular() {
		d.Git = follow(root, ".git", "gitdir: ")
		d.Common = follow(d.Git, "commondir", "")
	}
	_, err = os.Stat(filepath.Join(d.Git, "HEAD"))
	return d, err == nil
}

// ExcludeFile returns where the checkout's private ignore rules are.
func (d Dir) ExcludeFile() string { return filepath.Join(d.Common, "info", "exclude") }

// A Head is what is checked out. It has no branch when it is detached, and no commit on a new branch.
type Head struct {
	_      struct{} `cbor:",toarray"`
	Branch string
	Commit git.ID
}

// Head reads HEAD. Every command asks, so it starts git only for what plain files cannot tell.
func (d Dir) Head(ctx context.Context) (Head, error) {
	text, err := os.ReadFile(filepath.Join(d.Git, "HEAD"))
	line := strings.TrimSpace(string(text))
	if commit, notID := git.ParseID(line); err != nil || notID == nil {
		return Head{Commit: commit}, err
	}
	// A reftable leaves this name in HEAD, to keep older programs out.
	if branch, ok := strings.CutPrefix(line, "ref: "+branchPrefix); ok && branch != ".invalid" {
		if commit, err := readRef(os.DirFS(d.Common), branchPrefix+branch); err == nil {
			return Head{Branch: branch, Commit: commit}, nil
		}
	}
	c, err := Open(ctx, d)
	if err != nil {
		return Head{}, err
	}
	name, err := c.Line(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil && git.ExitCode(err) != 1 {
		return Head{}, err
	}
	head := Head{Branch: strings.TrimPrefix(name, branchPrefix)}
	head.Commit, err = c.resolve(ctx, "HEAD")
	return head, err
}

// readRef reads a loose or packed ref. One that does not exist is the empty ID.
func readRef(dir fs.FS, name string) (git.ID, error) {
	text, err := fs.ReadFile(dir, name)
	if !errors.Is(err, fs.ErrNotExist) {
		id, notID := git.ParseID(strings.TrimSpace(string(text)))
		return id, errors.Join(err, notID)
	}
	packed, err := dir.Open("packed-refs")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer packed.Close()
	lines := bufio.NewScanner(packed)
	for lines.Scan() {
		if id, ok := strings.CutSuffix(lines.Text(), " "+name); ok {
			return git.ParseID(id)
		}
	}
	return "", lines.Err()
}

// Unfinished names the git command that waits to be continued or aborted, if one does.
func (d Dir) Unfinished() string {
	for _, sign := range [...][2]string{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase or am"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"BISECT_LOG", "bisect"},
	} {
		if _, err := os.Lstat(filepath.Join(d.Git, sign[0])); err == nil {
			return sign[1]
		}
	}
	return ""
}
