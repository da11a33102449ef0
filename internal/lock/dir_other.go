//go:build !unix

package lock

// A Dir is a lock on a directory itself, which this system does not have.
type Dir struct{}

// OpenDir does nothing.
func OpenDir(string) (*Dir, error) { return &Dir{}, nil }

// Share does nothing.
func (*Dir) Share() {}

// TryAlone is false, since another process may be at work there.
func (*Dir) TryAlone() bool { return false }

// Close does nothing.
func (*Dir) Close() {}
