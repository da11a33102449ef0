// Package content names what a file holds and where it may live.
package content

import (
	"bytes"
	"encoding/hex"
	"hash"
	"strconv"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

const domain = "oxy/blob/v1"

// TextLimit is the size above which a file is one atom instead of lines.
const TextLimit = 64 << 20

// An ID is the hash of a sequence of bytes.
type ID [32]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Sum returns the ID of data.
func Sum(data []byte) ID { return codec.Sum(domain, data) }

// NewHash returns a hash whose sum is the ID of what is written to it.
func NewHash() hash.Hash { return codec.NewHash(domain) }

// IsText reports whether a regular file with this content is tracked by line.
func IsText(data []byte) bool {
	return len(data) <= TextLimit && bytes.IndexByte(data, 0) < 0
}

// CountLines counts the lines of text; the last one needs no terminator.
func CountLines(text []byte) int {
	n := bytes.Count(text, []byte{'\n'})
	if len(text) > 0 && text[len(text)-1] != '\n' {
		n++
	}
	return n
}

// A Mode says what kind of thing is at a path.
type Mode uint8

// The modes. Their numbers are part of the stored format.
const (
	Absent Mode = iota
	Regular
	Executable
	Symlink   // the content is the link's text
	Submodule // the content is a git commit's name; on disk it is a directory
)

func (m Mode) String() string {
	if m > Submodule {
		return "mode " + strconv.Itoa(int(m))
	}
	return [...]string{"absent", "regular", "executable", "symlink", "submodule"}[m]
}

// IsFile reports whether the mode is Regular or Executable.
func (m Mode) IsFile() bool { return m == Regular || m == Executable }

// A File is what one path holds. The zero value is no file.
type File struct {
	_    struct{} `cbor:",toarray"`
	Mode Mode
	Size int64
	ID   ID
}

// Describe returns the File with this mode and content.
func Describe(mode Mode, data []byte) File {
	return File{Mode: mode, Size: int64(len(data)), ID: Sum(data)}
}

// Exists reports whether there is a file.
func (f File) Exists() bool { return f.Mode != Absent }
