package worktree

import (
	"errors"
	"io/fs"
	"syscall"
)

// A stamp changes whenever a file does, provided that it was settled (see
// [moment]). The zero stamp is that of no file.
type stamp struct {
	size         int64
	inode        uint64
	mtime, ctime int64 // in nanoseconds
}

type kind uint8

const (
	kindUnknown kind = iota // only in a listing
	kindRegular
	kindSymlink
	kindDirectory
	kindSpecial
)

type stat struct {
	stamp
	device uint64
	perm   uint32
	kind   kind
}

type dirEntry struct {
	name string
	kind kind
}

// A terminated is a name followed by a zero byte, as the kernel takes it.
type terminated string

func (t terminated) String() string { return string(t[:len(t)-1]) }

// isAbsent reports whether err says that a path leads nowhere without
// following a link.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

// entries lists d with every kind known.
func (d dir) entries() ([]dirEntry, error) {
	listed, err := d.list()
	entries := listed[:0]
	for _, entry := range listed {
		if entry.kind == kindUnknown {
			st, err := d.lstat(entry.name)
			if isAbsent(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			entry.kind = st.kind
		}
		entries = append(entries, entry)
	}
	return entries, err
}

// entriesAt lists the directory at path below d.
func (d dir) entriesAt(path string) ([]dirEntry, error) {
	sub, err := d.openDir(path)
	if err != nil {
		return nil, err
	}
	defer sub.close()
	return sub.entries()
}

// inParent calls use with the directory that holds path, and the name in it.
func (d dir) inParent(path string, use func(parent dir, name string) error) error {
	dirPath, name := split(path)
	if dirPath == "" {
		return use(d, name)
	}
	parent, err := d.openDir(dirPath)
	if err != nil {
		return err
	}
	defer parent.close()
	return use(parent, name)
}

// lstatAt is lstat for a path of any depth.
func (d dir) lstatAt(path string) (st stat, err error) {
	err = d.inParent(path, func(parent dir, name string) error {
		st, err = parent.lstat(name)
		return err
	})
	return st, err
}

// renameIfFree stands in where the system cannot refuse to replace a file.
func (d dir) renameIfFree(from, to string) error {
	if _, err := d.lstat(to); err == nil {
		return fs.ErrExist
	} else if !isAbsent(err) {
		return err
	}
	return d.rename(from, to)
}
