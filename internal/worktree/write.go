package worktree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// writeAttempts bounds how often a path may change under a write that starts over.
const writeAttempts = 3

// write carries out an update that leaves something in the directory d.
func (c *checkout) write(d dir, i int) error {
	u := c.updates[i]
	if c.fresh && !u.From.Exists() {
		if err := c.create(d, nameOf(u.Path), i, stat{}); !errors.Is(err, errChanged) {
			return err
		}
	}
	for range writeAttempts {
		if err := c.replace(d, i); !errors.Is(err, errChanged) {
			return err
		}
	}
	c.surprise(Finding{Path: u.Path, Reason: Changing})
	return nil
}

// replace fails with errChanged if the path does not stay as it first was.
func (c *checkout) replace(d dir, i int) error {
	u, name := c.updates[i], nameOf(c.updates[i].Path)
	finding, old, err := c.look(d, u)
	switch {
	case err != nil || finding.Found == u.To:
		return err
	case finding.Reason != "" || finding.Found != u.From || old.kind == kindDirectory && !c.holdsOnly(u.Path, nil):
		c.surprise(finding)
		return nil
	}
	if u.To.Mode == content.Submodule {
		if old.file.Exists() {
			if err := d.unlink(name); err != nil {
				return err
			}
		}
		return c.create(d, name, i, stat{})
	}
	temporary := temporaryName()
	if err := c.create(d, temporary, i, old.stat); err != nil {
		return err
	}
	if err := c.moveIn(d, temporary, u, old); err != nil {
		_ = d.unlink(temporary) // A scan removes it otherwise.
		return err
	}
	c.tree.recent.addUnsighted(u.To)
	return nil
}

// moveIn renames a finished file over old, if old is still what the path holds.
func (c *checkout) moveIn(d dir, temporary string, u Update, old reading) error {
	name := nameOf(u.Path)
	if old.kind == kindDirectory {
		c.removeEmpty(u.Path)
	}
	if !old.file.Exists() {
		return changedIfExists(d.renameNew(temporary, name))
	}
	// Fetching the content took time, in which the user may have saved the file.
	if !old.settled {
		if again, err := c.tree.read(c.ctx, d, u.Path, discard); err != nil || again.file != old.file {
			return errChanged
		}
	}
	if now, _ := d.lstat(name); now != old.stat {
		return errChanged
	}
	return d.rename(temporary, name)
}

// removeEmpty removes as much of a directory as holds nothing but strays.
func (c *checkout) removeEmpty(path string) {
	entries, _ := c.root.entriesAt(path)
	for _, entry := range entries {
		if below := join(path, entry.name); entry.kind == kindDirectory {
			c.removeEmpty(below)
		} else if isTemporary(entry.name) {
			_ = c.root.inParent(below, dir.unlink)
		}
	}
	_ = c.root.inParent(path, dir.rmdir) // What stays shows when the name is needed.
}

func changedIfExists(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return errChanged
	}
	return err
}

// create makes what update i asks for under a name that must be free, with the
// permissions of the regular file that it is to replace, if any.
func (c *checkout) create(d dir, name string, i int, old stat) error {
	to := c.updates[i].To
	switch to.Mode {
	case content.Submodule:
		return changedIfExists(d.mkdir(name))
	case content.Symlink:
		var text bytes.Buffer
		if err := c.fetch(i, &text); err != nil {
			return err
		}
		return changedIfExists(d.symlink(text.String(), name))
	}
	f, err := d.create(name, permissions(to.Mode, old))
	if err != nil {
		return changedIfExists(err)
	}
	err = c.fetch(i, f)
	if err == nil && old.kind == kindRegular {
		err = restorePermissions(f, to.Mode, old)
	}
	var st stat
	inPlace := c.fresh && name == nameOf(c.updates[i].Path)
	if err == nil && inPlace {
		st, err = f.stat()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, d.unlink(name))
	}
	if inPlace && c.tree.outline(st).Mode == to.Mode {
		c.written[i] = st
	}
	return nil
}

// permissions returns what to ask for when creating a file, before the umask.
func permissions(mode content.Mode, old stat) uint32 {
	perm := uint32(0o666)
	if old.kind == kindRegular {
		perm = old.perm
	}
	switch wasExecutable := perm&0o100 != 0; {
	case mode == content.Executable && !wasExecutable:
		perm |= 0o100 | perm&0o044>>2 // for whoever may read it
	case mode == content.Regular && wasExecutable:
		perm &^= 0o111
	}
	return perm
}

// restorePermissions gives back the bits of old that the umask took away.
func restorePermissions(f file, mode content.Mode, old stat) error {
	st, err := f.stat()
	if want := st.perm | old.perm&permissions(mode, old); err == nil && want != st.perm {
		return f.chmod(want)
	}
	return err
}

func (c *checkout) fetch(i int, w io.Writer) error {
	counter := countingWriter{w: w}
	err := c.source(i, &counter)
	if want := c.updates[i].To.Size; err == nil && counter.err == nil && counter.written != want {
		return fmt.Errorf("the source gave %d bytes in place of %d", counter.written, want)
	}
	if err == nil {
		return counter.err
	}
	return err
}

// A countingWriter keeps its first error, in case its user drops it.
type countingWriter struct {
	w       io.Writer
	written int64
	err     error
}

func (c *countingWriter) Write(p []byte) (n int, _ error) {
	if c.err == nil {
		n, c.err = c.w.Write(p)
		c.written += int64(n)
	}
	return n, c.err
}
