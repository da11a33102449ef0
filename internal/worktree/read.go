package worktree

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/parallel"
)

const (
	readAttempts = 4
	// A write sets a file's times first and its bytes after, so a file younger
	// than this may be changing under a stamp that stays the same.
	longestWrite = 100 * time.Millisecond
)

// errChanged makes a read start over.
var errChanged = errors.New("the file changed while it was read")

// A TooLargeError reports a file that needs [Tree.Stream].
type TooLargeError struct {
	Path string
	Size int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("%q is too large to read into memory (%d bytes)", e.Path, e.Size)
}

// A Consumer takes the content of a file, which has the given size. If the file
// changes meanwhile, r fails in place of its end and the Consumer is called
// again, so it must forget what it got before.
type Consumer func(r io.Reader, size int64) error

// Stream passes a file's content or a link's text to consume, and returns the
// File that it was. Where there is nothing, or a directory, it returns the zero
// File and does not call consume. It fails with a [*SkipError] if the path
// cannot be read in one piece.
func (t *Tree) Stream(ctx context.Context, path string, consume Consumer) (content.File, error) {
	if err := content.CheckPath(path); err != nil {
		return content.File{}, err
	}
	root, err := openRoot(t.root)
	if err != nil {
		return content.File{}, err
	}
	defer root.close()
	dirPath, _ := split(path)
	parent, err := root.openDir(dirPath)
	if isAbsent(err) {
		return content.File{}, nil
	} else if err != nil {
		return content.File{}, unreadable(path, err)
	}
	defer parent.close()
	found, err := t.read(ctx, parent, path, consume)
	if found.settled {
		t.recent.add(path, found.sighting())
	}
	return found.file, err
}

// Read is [Tree.Stream] into memory. It fails with a [*TooLargeError] above
// [content.TextLimit].
func (t *Tree) Read(ctx context.Context, path string) (data []byte, _ content.File, _ error) {
	file, err := t.Stream(ctx, path, func(r io.Reader, size int64) error {
		if size > content.TextLimit {
			return &TooLargeError{path, size}
		}
		data = make([]byte, size)
		_, err := io.ReadFull(r, data)
		return err
	})
	if !file.Exists() {
		data = nil
	}
	return data, file, err
}

// Inspect returns what path holds, as [Tree.Stream] does.
func (t *Tree) Inspect(ctx context.Context, path string) (content.File, error) {
	return t.Stream(ctx, path, discard)
}

// Beginning returns the paths of the files whose first bytes pass a test. That
// is a cheap hint, which leaves out what cannot be read, and may be out of date.
func (t *Tree) Beginning(ctx context.Context, paths []string, test func(start []byte) bool) (map[string]bool, error) {
	const batch, size = 128, 512
	root, err := openRoot(t.root)
	if err != nil {
		return nil, err
	}
	defer root.close()
	passed := make([]bool, len(paths))
	err = parallel.For(ctx, (len(paths)+batch-1)/batch, func(n int) error {
		start := make([]byte, size)
		for i, end := n*batch, min((n+1)*batch, len(paths)); i < end; {
			at := parentOf(paths[i])
			parent, failure := root.openDir(at)
			for ; i < end && parentOf(paths[i]) == at; i++ {
				passed[i] = failure == nil && parent.begins(nameOf(paths[i]), start, test)
			}
			if failure == nil {
				parent.close()
			}
		}
		return nil
	})
	found := map[string]bool{}
	for i, path := range paths {
		if passed[i] {
			found[path] = true
		}
	}
	return found, err
}

func (d dir) begins(name string, start []byte, test func([]byte) bool) bool {
	f, err := d.open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	n, _ := f.readAt(start, 0) // what has no bytes begins with none
	return n > 0 && test(start[:n])
}

func discard(io.Reader, int64) error { return nil }

// A reading is what one path held. Its stat is zero if there was nothing.
type reading struct {
	stat
	file    content.File
	settled bool
}

func (r reading) sighting() sighting { return sighting{r.stamp, r.file} }

// read is Stream for a path whose directory is open.
func (t *Tree) read(ctx context.Context, parent dir, path string, consume Consumer) (reading, error) {
	for attempt := range readAttempts {
		time.Sleep(time.Duration(attempt*attempt) * time.Millisecond)
		found, err := t.readOnce(ctx, parent, path, consume)
		if err == nil {
			return found, nil
		} else if !errors.Is(err, errChanged) {
			return reading{}, err
		}
	}
	return reading{}, &SkipError{Skip: Skip{path, Changing}}
}

func (t *Tree) readOnce(ctx context.Context, parent dir, path string, consume Consumer) (reading, error) {
	// Look first: merely opening a FIFO or a device disturbs its other users.
	st, err := parent.lstat(nameOf(path))
	switch {
	case isAbsent(err):
		return reading{}, nil
	case err != nil:
		return reading{}, unreadable(path, err)
	case st.kind == kindDirectory:
		return reading{stat: st}, nil
	case st.kind == kindSpecial:
		return reading{}, &SkipError{Skip: Skip{path, Special}}
	}
	found := reading{stat: st, file: t.outline(st), settled: t.clock.settles(st)}
	if st.kind == kindSymlink {
		return readLink(parent, path, found, consume)
	}
	f, err := parent.open(nameOf(path))
	if isAbsent(err) {
		return reading{}, errChanged
	} else if err != nil {
		return reading{}, unreadable(path, err)
	}
	defer f.Close()
	r := &steadyReader{ctx: ctx, f: f, path: path, before: st, hash: content.NewHash()}
	r.young = time.Since(time.Unix(0, st.ctime)) < longestWrite || !found.settled && t.options.CacheFile != ""
	if err = consume(r, st.size); err == nil {
		r.drain()
	}
	// The reader's own failure counts, however consume passed it on.
	if r.err != nil && !errors.Is(r.err, io.EOF) {
		err = r.err
	}
	r.hash.Sum(found.file.ID[:0])
	return found, err
}

func readLink(parent dir, path string, found reading, consume Consumer) (reading, error) {
	text, err := parent.readlink(nameOf(path))
	if after, _ := parent.lstat(nameOf(path)); after != found.stat {
		return reading{}, errChanged
	} else if err != nil {
		return reading{}, unreadable(path, err)
	}
	found.file = content.Describe(content.Symlink, []byte(text))
	return found, consume(strings.NewReader(text), found.file.Size)
}

// outline returns the File of a regular file or link, without its ID.
func (t *Tree) outline(st stat) content.File {
	mode := content.Regular
	if st.kind == kindSymlink {
		mode = content.Symlink
	} else if st.perm&0o100 != 0 && !t.options.NoExecutableBit {
		mode = content.Executable
	}
	return content.File{Mode: mode, Size: st.size}
}

// A steadyReader reads a file, and ends with io.EOF only if it did not change.
type steadyReader struct {
	ctx    context.Context
	f      file
	path   string
	before stat
	young  bool // its stamp is no proof, so it is read twice
	offset int64
	hash   hash.Hash
	sum    uint32 // of the first pass over a young file
	err    error
}

func (r *steadyReader) Read(p []byte) (int, error) {
	if r.err == nil && r.offset == r.before.size {
		r.err = r.confirm()
	}
	if r.err != nil || len(p) == 0 {
		return 0, r.err
	}
	p, r.err = r.chunkAt(p, r.offset)
	r.offset += int64(len(p))
	r.hash.Write(p)
	if r.young {
		r.sum = crc32.Update(r.sum, crc32.IEEETable, p)
	}
	return len(p), r.err
}

// chunkAt returns the part of p that it filled, which is empty only on failure.
func (r *steadyReader) chunkAt(p []byte, offset int64) ([]byte, error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	n, err := r.f.readAt(p[:min(int64(len(p)), r.before.size-offset)], offset)
	if n > 0 {
		return p[:n], nil
	}
	if after, _ := r.f.stat(); err == nil || after != r.before {
		return nil, errChanged
	}
	return nil, unreadable(r.path, err)
}

func (r *steadyReader) confirm() error {
	var sum uint32
	if r.young {
		buffer := borrowBuffer()
		defer buffers.Put(buffer)
		for offset := int64(0); offset < r.before.size; {
			chunk, err := r.chunkAt(buffer[:], offset)
			if err != nil {
				return err
			}
			sum = crc32.Update(sum, crc32.IEEETable, chunk)
			offset += int64(len(chunk))
		}
	}
	after, err := r.f.stat()
	if err != nil {
		return unreadable(r.path, err)
	}
	if after != r.before || sum != r.sum {
		return errChanged
	}
	return io.EOF
}

// drain reads what the consumer left, for the hash.
func (r *steadyReader) drain() {
	buffer := borrowBuffer()
	defer buffers.Put(buffer)
	for r.err == nil {
		_, _ = r.Read(buffer[:]) // The error stays in r.err.
	}
}

type buffer [64 << 10]byte

var buffers sync.Pool

func borrowBuffer() *buffer {
	if b, ok := buffers.Get().(*buffer); ok {
		return b
	}
	return new(buffer)
}
