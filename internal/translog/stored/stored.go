// Package stored keeps a log's and a witness's values in the database.
package stored

import (
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

// Load decodes a value whose field 0 is wire.Format, and reports whether there was one.
func Load[T any](r kv.Reader, key string, v *T) (found bool, err error) {
	data, err := r.Get(key)
	if err != nil || data == nil {
		return false, err
	}
	if err := codec.CheckVersion("stored transparency data", data, wire.Format); err != nil {
		return false, err
	}
	return true, codec.DecodeStored("stored transparency data", data, v)
}

// Put encodes a value.
func Put[T any](tx kv.Writer, key string, v *T) { tx.Put(key, codec.Encode(v)) }
