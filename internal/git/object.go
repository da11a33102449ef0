package git

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
)

// An ID names a git object by its 20 or 32 raw bytes. The empty ID is no object.
type ID string

// String returns the ID in hex.
func (id ID) String() string { return hex.EncodeToString([]byte(id)) }

// ParseID reads a whole ID in hex. Git's ID of all zeros gives the empty ID.
func ParseID[T string | []byte](text T) (ID, error) {
	raw, err := hex.AppendDecode(make([]byte, 0, 32), []byte(text))
	if err != nil || len(raw) != 20 && len(raw) != 32 {
		return "", fmt.Errorf("%q is not a git object ID", text)
	}
	if len(bytes.TrimLeft(raw, "\x00")) == 0 {
		return "", nil
	}
	return ID(raw), nil
}

// ErrMissing marks an object that the repository does not have.
var ErrMissing = errors.New("missing from the git repository")

// Objects reads objects through one `git cat-file --batch`. It is safe for concurrent use.
type Objects struct {
	mu      sync.Mutex
	process *Process
}

// Objects starts a reader, which the caller must close.
func (r *Repo) Objects(ctx context.Context) (*Objects, error) {
	p, err := r.Start(ctx, Command{Args: []string{"cat-file", "--batch"}})
	if err != nil {
		return nil, err
	}
	return &Objects{process: p}, nil
}

// Close ends the reader.
func (o *Objects) Close() { o.process.Stop() }

// An Object is a stream of an object's bytes.
type Object struct {
	ID   ID
	Type string // "blob", "tree", "commit" or "tag"
	Size int64
	io.Reader
}

// Bytes reads the whole object.
func (o Object) Bytes() ([]byte, error) {
	data := make([]byte, o.Size)
	_, err := io.ReadFull(o, data)
	return data, err
}

// Stream passes an object to use, which need not read all of it.
func (o *Objects) Stream(id ID, use func(Object) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := io.WriteString(o.process.In, id.String()+"\n"); err != nil {
		return o.process.Cause(err)
	}
	return o.process.NextObject(use)
}

// Read returns a whole object, which must have the given type.
func (o *Objects) Read(id ID, kind string) (data []byte, err error) {
	err = o.Stream(id, func(object Object) (err error) {
		if object.Type != kind {
			return fmt.Errorf("git object %s is a %s, not a %s", id, object.Type, kind)
		}
		data, err = object.Bytes()
		return err
	})
	return data, err
}

// NextObject reads one answer of `git cat-file --batch`.
func (p *Process) NextObject(use func(Object) error) error {
	line, err := p.Out.ReadString('\n')
	if err != nil {
		return p.Cause(io.ErrUnexpectedEOF)
	}
	fields := strings.Fields(line)
	if len(fields) == 2 && fields[1] == "missing" {
		return fmt.Errorf("object %s is %w", fields[0], ErrMissing)
	}
	if len(fields) != 3 {
		return fmt.Errorf("git cat-file answered %q", line)
	}
	id, badID := ParseID(fields[0])
	size, badSize := strconv.ParseInt(fields[2], 10, 64)
	if badID != nil || badSize != nil || size < 0 {
		return fmt.Errorf("git cat-file answered %q", line)
	}
	rest := &io.LimitedReader{R: p.Out, N: size}
	err = use(Object{ID: id, Type: fields[1], Size: size, Reader: rest})
	// A newline follows the object, so this also shows that none of it was cut off.
	if _, short := p.Out.Discard(int(rest.N) + 1); short != nil {
		return p.Cause(io.ErrUnexpectedEOF)
	}
	return err
}
