package blob

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
)

const (
	incoming  = "incoming"
	abandoned = 24 * time.Hour
)

// A Dir is a [Store] of files, spread over 256 directories by a hash of their
// names. Several processes may share it.
type Dir struct{ root string }

// OpenDir makes the directory if need be, and removes what crashes left in it.
func OpenDir(path string) (*Dir, error) {
	d := &Dir{root: path}
	if err := d.prepare(); err != nil {
		return nil, fmt.Errorf("opening the blob directory: %w", err)
	}
	return d, nil
}

func (d *Dir) prepare() error {
	if err := atomicfile.MakeDir(filepath.Join(d.root, incoming), 0o700); err != nil {
		return err
	}
	for shard := range 256 {
		if err := os.MkdirAll(filepath.Join(d.root, fmt.Sprintf("%02x", shard)), 0o700); err != nil {
			return err
		}
	}
	left, err := os.ReadDir(filepath.Join(d.root, incoming))
	for _, entry := range left {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandoned {
			_ = os.Remove(filepath.Join(d.root, incoming, entry.Name())) // the next start tries again
		}
	}
	return errors.Join(err, atomicfile.SyncDir(d.root))
}

func (d *Dir) path(ctx context.Context, name string) (string, error) {
	if err := errors.Join(ctx.Err(), CheckName(name)); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(d.root, hex.EncodeToString(sum[:1]), name), nil
}

// Put implements [Store].
func (d *Dir) Put(ctx context.Context, name string, data []byte) error {
	path, err := d.path(ctx, name)
	if err != nil {
		return err
	}
	if len(data) > MaxSize {
		return ErrSize
	}
	file, err := os.CreateTemp(filepath.Join(d.root, incoming), "")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

// Get implements [Store].
func (d *Dir) Get(ctx context.Context, name string) ([]byte, error) {
	path, err := d.path(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	return data, explain(path, err)
}

// Has implements [Store].
func (d *Dir) Has(ctx context.Context, name string) (bool, error) {
	path, err := d.path(ctx, name)
	if err != nil {
		return false, err
	}
	_, err = os.Stat(path)
	if err = explain(path, err); errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Delete implements [Store].
func (d *Dir) Delete(ctx context.Context, name string) error {
	path, err := d.path(ctx, name)
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(path))
}

// explain tells a missing blob from a missing store, such as an unmounted drive.
func explain(path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the blob directory is gone: %w", err)
	}
	return ErrNotFound
}
