package checkout

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// sector is the least that a disk writes or loses.
const sector = 512

var errDiffers = errors.New("the file has bytes of its own")

// isPartOf reports whether a working file has no byte of its own: it is an
// entry's content, perhaps cut short or with whole sectors still zero.
func isPartOf(ctx context.Context, files Files, path string, found content.File, t tree.Tree, e tree.Entry) (bool, error) {
	if !found.Mode.IsFile() || !e.Mode.IsFile() || found.Size > e.Size {
		return false, nil
	}
	if found.Size == 0 || found.ID == e.ID {
		return true, nil
	}
	read, err := files.Stream(ctx, path, func(r io.Reader, _ int64) error { return t.Copy(&comparer{file: r}, e) })
	if _, skipped := errors.AsType[*worktree.SkipError](err); skipped || errors.Is(err, errDiffers) {
		return false, nil
	}
	return read.ID == found.ID, err
}

// A comparer is written what a file should hold.
type comparer struct {
	file   io.Reader
	buffer [sector]byte
	// left is the rest of the sector that has been read, and blank says that all of that sector is zero.
	left  []byte
	blank bool
}

func (c *comparer) Write(p []byte) (int, error) {
	for want := p; len(want) > 0; {
		if len(c.left) == 0 {
			n, err := io.ReadFull(c.file, c.buffer[:])
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
				return 0, err
			}
			c.left, c.blank = c.buffer[:n], bytes.Count(c.buffer[:n], []byte{0}) == n
		}
		n := min(len(want), len(c.left))
		if !c.blank && !bytes.Equal(c.left[:n], want[:n]) {
			return 0, errDiffers
		}
		want, c.left = want[n:], c.left[n:]
	}
	return len(p), nil
}

// isTorn reports whether a file is what a power loss leaves of either end of
// its step. A user's edit that only drops the last lines seldom ends with a sector.
func (m *Move) isTorn(ctx context.Context, f worktree.Finding) (bool, error) {
	s := m.steps[f.Path]
	for t, e := range map[*tree.Tree]tree.Entry{&m.to: s.to, &m.from: s.from} {
		if f.Reason == "" && f.Found.ID != e.ID && (f.Found.Size == e.Size || f.Found.Size%sector == 0) {
			if torn, err := isPartOf(ctx, m.files, f.Path, f.Found, *t, e); torn || err != nil {
				return torn, err
			}
		}
	}
	return false, nil
}

// overwrite has the move replace whatever a path holds, and saves that.
func (m *Move) overwrite(ctx context.Context, path string) error {
	found, err := Save(ctx, m.files, m.to.Batch, path)
	if err != nil {
		return err
	}
	e := Edit{Path: path}
	if earlier := m.edits[path]; earlier != nil {
		e.Markers = earlier.Markers
	}
	return m.keep(e, tree.Entry{File: found}, m.steps[path].to)
}

// Retract removes the files that hold what the move writes, or a part of it.
// It reports whether anything else stands at the move's paths.
func (m *Move) Retract(ctx context.Context) (others bool, err error) {
	findings, err := m.files.Survey(ctx, m.updates())
	var removals []worktree.Update
	for i := 0; i < len(findings) && err == nil; i++ {
		f, to := findings[i], m.steps[findings[i].Path].to
		stored := f.Found == to.File
		if !stored {
			stored, err = isPartOf(ctx, m.files, f.Path, f.Found, m.to, to)
		}
		if stored && f.Found.Exists() {
			removals = append(removals, worktree.Update{Path: f.Path, From: f.Found})
		} else if f.Found.Exists() {
			others = true
		}
	}
	if err == nil {
		_, err = m.files.Apply(ctx, removals, nil, worktree.ApplyOptions{Dismantle: true})
	}
	return others, err
}

// Paths lists those that the move writes or removes.
func (m *Move) Paths() []string {
	paths := make([]string, 0, len(m.steps))
	for path, s := range m.steps {
		if s.from.File != s.to.File {
			paths = append(paths, path)
		}
	}
	return paths
}

// Mend returns the edit that makes a missing or partial file whole, and nil for any other.
func Mend(ctx context.Context, files Files, t tree.Tree, path string) (*Edit, error) {
	e, err := t.Lookup(path)
	if err != nil {
		return nil, err
	}
	found, err := files.Inspect(ctx, path)
	if _, skipped := errors.AsType[*worktree.SkipError](err); skipped {
		return nil, nil
	} else if err != nil || found.Exists() && found.ID == e.ID {
		return nil, err
	}
	if found.Exists() {
		if part, err := isPartOf(ctx, files, path, found, t, e); !part || err != nil {
			return nil, err
		}
		if found, err = Save(ctx, files, t.Batch, path); err != nil {
			return nil, err
		}
	}
	return &Edit{Path: path, Before: found, After: e.File}, Keep(t.Batch, t, e)
}
