package transfer

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"math"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

// maxItem is the most bytes in a change or a step: the largest body, with room for its signatures and evidence.
const maxItem = identity.MaxBody + 64<<20

// BeginFrame writes what goes before so many bytes. A stream is nothing but frames.
func BeginFrame(w io.Writer, size int64) error {
	_, err := w.Write(binary.BigEndian.AppendUint64(nil, uint64(size)))
	return err
}

// Write writes a change or a step as one frame.
func Write[T Change | Step](w io.Writer, item *T) error {
	data := codec.Encode(item)
	err := BeginFrame(w, int64(len(data)))
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// A Frame reads one frame's bytes. If the stream ends before they do, it is malformed.
type Frame struct {
	Size   int64
	left   int64
	stream io.Reader
}

func (f *Frame) Read(p []byte) (int, error) {
	if f.left == 0 {
		return 0, io.EOF
	}
	n, err := f.stream.Read(p[:min(int64(len(p)), f.left)])
	if f.left -= int64(n); err == io.EOF && f.left > 0 { //nolint:errorlint // only io.EOF itself is the end
		err = malformed("a stream ends inside a frame")
	}
	return n, err
}

// Bytes reads the whole frame. Memory grows with what arrives, and not with what the frame claims.
func (f *Frame) Bytes() ([]byte, error) {
	const trusted = 8 << 20
	data := bytes.NewBuffer(make([]byte, 0, min(f.Size, trusted)+bytes.MinRead))
	_, err := data.ReadFrom(f)
	return data.Bytes(), err
}

// EachFrame visits a stream's frames. visit must read each to its end.
func EachFrame(r io.Reader, visit func(*Frame) error) error {
	stream := bufio.NewReaderSize(r, 32<<10)
	for {
		if _, err := stream.Peek(1); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		var prefix [8]byte
		if _, err := io.ReadFull(&Frame{left: int64(len(prefix)), stream: stream}, prefix[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint64(prefix[:])
		if size > math.MaxInt64 {
			return malformed("a frame claims %d bytes", size)
		}
		if err := visit(&Frame{int64(size), int64(size), stream}); err != nil {
			return err
		}
	}
}

// Each visits the changes or steps that [Write] wrote.
func Each[T Change | Step](r io.Reader, visit func(*T) error) error {
	return EachFrame(r, func(f *Frame) error {
		if f.Size > maxItem {
			return malformed("an item has %d bytes, and the limit is %d", f.Size, maxItem)
		}
		data, err := f.Bytes()
		if err != nil {
			return err
		}
		item := new(T)
		if err := codec.DecodeCanonical(data, item); err != nil {
			return err
		}
		return visit(item)
	})
}
