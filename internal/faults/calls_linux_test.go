package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// An effect is what a system call does to the disk.
type effect string

const (
	creates  effect = "create"
	writes   effect = "write"
	renames  effect = "rename"
	removes  effect = "remove"
	alters   effect = "alter" // a size or a mode
	syncs    effect = "sync"
	syncsAll effect = "syncfs"
	opens    effect = "open" // only until its flags are read
)

func (e effect) needsSpace() bool { return e == creates || e == writes || e == renames }
func (e effect) isSync() bool     { return e == syncs || e == syncsAll }

// A signature says which arguments name a call's file: a descriptor, a path, or both.
type signature struct {
	effect
	fd, path int
}

const none = -1

var signatures = map[int32]signature{
	unix.SYS_OPENAT: {opens, 0, 1}, unix.SYS_MKDIRAT: {creates, 0, 1}, unix.SYS_SYMLINKAT: {creates, 1, 2}, unix.SYS_LINKAT: {creates, 2, 3},
	unix.SYS_WRITE: {writes, 0, none}, unix.SYS_PWRITE64: {writes, 0, none}, unix.SYS_WRITEV: {writes, 0, none}, unix.SYS_PWRITEV: {writes, 0, none},
	unix.SYS_FALLOCATE: {writes, 0, none}, unix.SYS_COPY_FILE_RANGE: {writes, 2, none}, unix.SYS_SENDFILE: {writes, 0, none},
	unix.SYS_RENAMEAT2: {renames, 2, 3}, unix.SYS_UNLINKAT: {removes, 0, 1},
	unix.SYS_FTRUNCATE: {alters, 0, none}, unix.SYS_FCHMOD: {alters, 0, none}, unix.SYS_FCHMODAT: {alters, 0, 1},
	unix.SYS_FSYNC: {syncs, 0, none}, unix.SYS_FDATASYNC: {syncs, 0, none}, unix.SYS_SYNCFS: {syncsAll, 0, none},
}

// A notification is the kernel's struct seccomp_notif.
type notification struct {
	id        uint64
	thread, _ uint32
	number    int32
	_         uint32
	_         uint64
	arguments [6]uint64
}

func (n *notification) proc(format string, args ...any) string {
	return fmt.Sprintf("/proc/%d/", n.thread) + fmt.Sprintf(format, args...)
}

func (n *notification) descriptor(argument int) string {
	if argument == none || int32(n.arguments[argument]) == unix.AT_FDCWD {
		return n.proc("cwd")
	}
	return n.proc("fd/%d", int32(n.arguments[argument]))
}

// memory returns up to size bytes at the address in an argument.
func (n *notification) memory(argument, size int) []byte {
	fd, err := unix.Open(n.proc("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // the process has been killed
	}
	defer unix.Close(fd)
	data := make([]byte, size)
	read, _ := unix.Pread(fd, data, int64(n.arguments[argument]))
	return data[:max(read, 0)]
}

// decode returns what the call would do, and to which file.
func (n *notification) decode() (_ effect, path string) {
	s := signatures[n.number]
	if s.path != none {
		path, _, _ = strings.Cut(string(n.memory(s.path, 1024)), "\x00")
	}
	if s.effect == opens && n.arguments[s.path+1]&(unix.O_CREAT|unix.O_TRUNC) == 0 {
		return opens, path
	}
	if !filepath.IsAbs(path) {
		dir, _ := os.Readlink(n.descriptor(s.fd))
		path = filepath.Join(dir, path)
	}
	if s.path == none || s.effect == renames {
		return s.effect, path
	}
	_, absent := os.Lstat(path)
	switch {
	case s.effect == opens && absent != nil:
		return creates, path
	case s.effect == opens && n.arguments[s.path+1]&unix.O_TRUNC != 0:
		return alters, path
	case (s.effect == creates) == (absent == nil):
		return opens, path // it will fail, and change nothing
	}
	return s.effect, path
}

// writeHalf carries out the first half of a write, and returns how many bytes that is.
func (n *notification) writeHalf() int {
	offset := int64(n.arguments[3])
	if n.number == unix.SYS_WRITE {
		info, _ := os.ReadFile(n.proc("fdinfo/%d", n.arguments[0]))
		position, _, _ := strings.Cut(strings.TrimPrefix(string(info), "pos:\t"), "\n")
		offset, _ = strconv.ParseInt(position, 10, 64)
	} else if n.number != unix.SYS_PWRITE64 {
		return 0
	}
	file, err := os.OpenFile(n.descriptor(0), os.O_WRONLY, 0)
	if err != nil {
		return 0
	}
	defer file.Close()
	half := int(n.arguments[2] / 2)
	if info, err := file.Stat(); err == nil && offset < info.Size() {
		half -= half % 512 // a sector that has its space is not left half written
	}
	written, _ := file.WriteAt(n.memory(1, half), offset)
	return written
}
