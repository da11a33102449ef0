package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// A Request is a command line that a confined program wants run, and its standard streams.
type Request struct {
	Args    []string
	Streams [3]*os.File
}

// A Handler runs a request and returns its exit status. ctx ends when the caller leaves.
type Handler func(ctx context.Context, request Request) (status int, err error)

// ErrNoRelay means that the relay in a directory has ended, or is for another domain.
var ErrNoRelay = errors.New("no relay is listening")

// Door returns the file that a relay's callers must be able to write. They show
// it open, so Landlock decides who may call, and there is no secret to pass on.
func Door(dir string) string { return filepath.Join(dir, "door") }

// Socket returns where the relay in a directory listens.
func Socket(dir string) string { return filepath.Join(dir, "socket") }
