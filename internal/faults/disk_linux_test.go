package faults

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A node is a file, a link or a directory, held in memory.
type node struct {
	mode    fs.FileMode
	time    time.Time
	data    []byte
	entries map[string]*node
	parent  *node // only in a disk
}

// read returns what a path holds. fill supplies a regular file's bytes.
func read(path string, fill func(path string) []byte) *node {
	info, err := os.Lstat(path)
	if err != nil {
		return nil
	}
	n := &node{mode: info.Mode(), time: info.ModTime(), entries: map[string]*node{}}
	switch {
	case n.mode.IsDir():
		entries, _ := os.ReadDir(path)
		for _, e := range entries {
			if child := read(filepath.Join(path, e.Name()), fill); child != nil {
				n.entries[e.Name()] = child
			}
		}
	case n.mode.IsRegular():
		n.data = fill(path)
	default:
		target, _ := os.Readlink(path)
		n.data = []byte(target)
	}
	return n
}

func contents(path string) []byte {
	data, _ := os.ReadFile(path) // one that is gone has none
	return data
}

func snapshot(path string) *node { return read(path, contents) }

// restore makes a path hold the node and nothing else.
func (n *node) restore(path string) error { return errors.Join(os.RemoveAll(path), n.write(path)) }

func (n *node) write(path string) (err error) {
	switch {
	case n.mode.IsDir():
		err = os.Mkdir(path, n.mode.Perm())
		for name, child := range n.entries {
			err = errors.Join(err, child.write(filepath.Join(path, name)))
		}
	case n.mode.IsRegular():
		err = os.WriteFile(path, n.data, n.mode.Perm())
	default:
		return os.Symlink(string(n.data), path)
	}
	return errors.Join(err, os.Chtimes(path, n.time, n.time))
}

// A disk models what is durable under a directory, by the least that POSIX
// promises: a file has the bytes of its last sync, and a directory the names of its own.
type disk struct {
	root    string
	durable map[uint64]*node // by inode number
	// pins keep those numbers from being used again.
	pins []int
}

func (d *disk) close() {
	for _, fd := range d.pins {
		unix.Close(fd)
	}
}

// inode returns what is durable of a file. Of a new one, that is nothing.
func (d *disk) inode(path string, flags int) *node {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return nil // another thread has just removed it
	}
	var st syscall.Stat_t
	if syscall.Fstat(fd, &st) != nil || d.durable[st.Ino] != nil {
		unix.Close(fd)
		return d.durable[st.Ino]
	}
	n := &node{mode: fs.FileMode(st.Mode).Perm(), time: time.Unix(st.Mtim.Unix())}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		n.mode |= fs.ModeDir
	case unix.S_IFLNK:
		target, _ := os.Readlink(path)
		n.mode, n.data = n.mode|fs.ModeSymlink, []byte(target)
	}
	d.pins, d.durable[st.Ino] = append(d.pins, fd), n
	return n
}

func (d *disk) sync(path string) {
	n := d.inode(path, 0)
	info, err := os.Stat(path)
	if n == nil || err != nil {
		return
	}
	if n.mode, n.time = info.Mode(), info.ModTime(); !info.IsDir() {
		n.data = contents(path)
		return
	}
	entries, _ := os.ReadDir(path)
	n.entries = map[string]*node{}
	for _, e := range entries {
		if child := d.inode(filepath.Join(path, e.Name()), unix.O_NOFOLLOW); child != nil {
			if child.mode.IsDir() && child.parent != nil && child.parent != n { // it has moved, and has only one name
				maps.DeleteFunc(child.parent.entries, func(_ string, other *node) bool { return other == child })
			}
			n.entries[e.Name()], child.parent = child, n
		}
	}
}

func (d *disk) syncAll(root string) {
	_ = filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		if err == nil && (e.IsDir() || e.Type().IsRegular()) {
			d.sync(path)
		}
		return nil
	})
}

// cutPower leaves what a power loss may leave.
func (d *disk) cutPower(f fault, random *rand.Rand) error {
	// How much of its own work git syncs is the user's setting.
	_ = filepath.WalkDir(d.root, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".git") && !strings.Contains(path, "/.oxy/") {
			d.syncAll(path)
		}
		return nil
	})
	if f == losesAll {
		return d.inode(d.root, 0).restore(d.root)
	}
	return read(d.root, func(path string) []byte {
		old := d.inode(path, 0).data
		if f == losesData {
			return old
		}
		const block = 4096
		data := contents(path)
		for at := 0; at < len(data); at += block {
			if part := data[at:min(at+block, len(data))]; random.IntN(2) == 0 {
				clear(part)
				copy(part, old[min(at, len(old)):])
			}
		}
		return data
	}).restore(d.root)
}
