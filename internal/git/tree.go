package git

import (
	"bufio"
	"context"
	"crypto/sha1" //nolint:gosec // git's object names
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// A File is what a git tree has at a path. The zero value is no file.
type File struct {
	Mode content.Mode
	// ID names a blob, or a submodule's commit.
	ID ID
}

// An Entry is a file and its path.
type Entry struct {
	Path string
	File
}

// A Delta is a path at which two trees differ.
type Delta struct {
	Path     string
	Old, New File
}

// parseMode maps a file's octal mode as git does, so 100664 is a regular file.
func parseMode(octal string) (content.Mode, error) {
	mode, err := strconv.ParseUint(octal, 8, 32)
	switch kind := mode & 0o170000; {
	case err != nil:
	case mode == 0:
		return content.Absent, nil
	case kind == 0o100000 && mode&0o100 != 0:
		return content.Executable, nil
	case kind == 0o100000:
		return content.Regular, nil
	case kind == 0o120000:
		return content.Symlink, nil
	case kind == 0o160000:
		return content.Submodule, nil
	}
	return 0, fmt.Errorf("%q is not the mode of a file in git", octal)
}

// FormatMode is the inverse of parseMode.
func FormatMode(mode content.Mode) string {
	return [...]string{"000000", "100644", "100755", "120000", "160000"}[mode]
}

func parseFile(mode, id string) (f File, err error) {
	if f.Mode, err = parseMode(mode); err == nil {
		f.ID, err = ParseID(id)
	}
	return f, err
}

// NewHash starts the hash that names an object of this type and size.
func (r *Repo) NewHash(kind string, size int64) hash.Hash {
	h := sha1.New() //nolint:gosec // git's object names
	if r.Format == "sha256" {
		h = sha256.New()
	}
	_, _ = io.WriteString(h, kind+" "+strconv.FormatInt(size, 10)+"\x00")
	return h
}

// EmptyTree names the tree without files, which every repository knows.
func (r *Repo) EmptyTree() ID { return ID(r.NewHash("tree", 0).Sum(nil)) }

// List returns all files of a tree or commit.
func (r *Repo) List(ctx context.Context, tree ID) ([]Entry, error) {
	deltas, err := r.Diff(ctx, "", tree)
	entries := make([]Entry, len(deltas))
	for i, d := range deltas {
		entries[i] = Entry{d.Path, d.New}
	}
	return entries, err
}

// diffTree begins a command whose output no configuration changes.
func diffTree(args ...string) []string { return rawDiff("diff-tree", args...) }

func rawDiff(command string, args ...string) []string {
	return append([]string{command, "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"}, args...)
}

// Diff lists the files that differ between two trees or commits. The empty ID is the empty tree.
func (r *Repo) Diff(ctx context.Context, from, to ID) ([]Delta, error) {
	return r.deltas(ctx, diffTree(r.orEmpty(from).String(), r.orEmpty(to).String(), "--"))
}

// DiffIndex lists what is staged against a commit. A path that is unmerged has no new file.
func (r *Repo) DiffIndex(ctx context.Context, from ID) ([]Delta, error) {
	return r.deltas(ctx, rawDiff("diff-index", "--cached", r.orEmpty(from).String(), "--"))
}

func (r *Repo) deltas(ctx context.Context, args []string) ([]Delta, error) {
	p, err := r.Start(ctx, Command{Args: args, Stdin: strings.NewReader("")})
	if err != nil {
		return nil, err
	}
	defer p.Stop()
	deltas, err := readDeltas(p.Out)
	if err != nil {
		return nil, err
	}
	return deltas, p.Wait()
}

// orEmpty returns the empty tree in place of the empty ID.
func (r *Repo) orEmpty(tree ID) ID {
	if tree == "" {
		return r.EmptyTree()
	}
	return tree
}

// readDeltas reads raw diff records, up to the end or to whatever else follows them.
func readDeltas(out *bufio.Reader) (deltas []Delta, err error) {
	for {
		if next, _ := out.Peek(1); len(next) == 0 || next[0] != ':' {
			return deltas, nil
		}
		head, _ := out.ReadString(0)
		path, err := out.ReadString(0)
		fields := strings.Fields(head[1:])
		if err != nil || len(fields) != 5 {
			return nil, fmt.Errorf("git diff-tree answered %q", head)
		}
		d := Delta{Path: path[:len(path)-1]}
		if d.Old, err = parseFile(fields[0], fields[2]); err != nil {
			return nil, err
		}
		if d.New, err = parseFile(fields[1], fields[3]); err != nil {
			return nil, err
		}
		if d.Old != d.New {
			deltas = append(deltas, d)
		}
	}
}
