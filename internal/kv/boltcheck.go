package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"

	"github.com/oxygen-vcs/oxy/internal/store"
)

// ErrDamaged marks a database file whose bytes are not those that were written.
var ErrDamaged = errors.New("the hub's database is damaged, so restore it from a backup")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// bbolt has no checksums. A stored value begins with a CRC-32 of its key, which
// is tested when the file is opened, and one of its own bytes, tested when it is read.
const sumSize = 4

func seal(key, value []byte) []byte {
	sealed := binary.BigEndian.AppendUint32(make([]byte, 0, 2*sumSize+len(value)), crc32.ChecksumIEEE(key))
	return append(binary.BigEndian.AppendUint32(sealed, crc32.ChecksumIEEE(value)), value...)
}

func checkKey(key, sealed []byte) error {
	if len(sealed) < 2*sumSize || binary.BigEndian.Uint32(sealed) != crc32.ChecksumIEEE(key) {
		return fmt.Errorf("the key %.40q fails its checksum", key)
	}
	return nil
}

// unseal returns a copy of the value.
func unseal(key, sealed []byte) ([]byte, error) {
	if checkKey(key, sealed) != nil || binary.BigEndian.Uint32(sealed[sumSize:]) != crc32.ChecksumIEEE(sealed[2*sumSize:]) {
		return nil, damaged("the row %.40q fails its checksum", key)
	}
	return append([]byte{}, sealed[2*sumSize:]...), nil
}

var errForeign = errors.New("it is not a hub's, or a newer version wrote it")

// checkFile tests every page and key, and reads no large value. Damage there would
// have bbolt panic, go round in a circle, or say that a row is absent.
func checkFile(path string) error {
	if info, err := os.Stat(path); err != nil {
		return nil //nolint:nilerr // opening makes the file, or says why it cannot
	} else if info.Size() == 0 {
		// bbolt would take it for new, and the hub would make other keys.
		return damaged("the file is empty; if the hub has never run, delete it")
	}
	file, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, ReadOnly: true})
	if err != nil {
		return err
	}
	defer file.Close()
	err = store.CheckForeign(file, func(buckets [][]byte, key, sealed []byte) error {
		switch {
		case len(buckets) == 0 || string(buckets[0]) != boltBucket:
			return errForeign
		case len(buckets) == 2 && string(key) == aloneKey:
			key = buckets[1]
		}
		return checkKey(key, sealed)
	})
	if err != nil && !errors.Is(err, errForeign) {
		return damaged("%v", err)
	}
	return err
}

// guard turns a panic or a memory fault in bbolt, from damage since the file was opened, into an error.
func guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("%v", cause)
		}
	}()
	return do()
}
