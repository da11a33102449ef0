package transfer

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// maxItem is the most bytes in a change or a step: the largest body, with room for its signatures and evidence.
const maxItem = identity.MaxBody + 64<<20

// BeginFrame writes what goes before so many bytes. A stream is nothing but frames.
func BeginFrame(w io.Writer, size int64) error {
	_, err := w.Write(binary.BigEndian.AppendUint64(nil, uint64(size)))
	return err
}

// joinFlag, in a frame's length, says that it lists the blobs that make up another.
const joinFlag = 1 << 63

// MaxJoined is the most content that one push may make up of other blobs, and maxParts the most blobs in one.
const (
	MaxJoined = 128 << 30
	maxParts  = 1 << 20
)

// WriteJoin writes a frame that stands for these blobs, one after another.
func WriteJoin(w io.Writer, parts []content.ID) error {
	data := binary.BigEndian.AppendUint64(nil, joinFlag|uint64(len(parts)*len(content.ID{})))
	for _, part := range parts {
		data = append(data, part[:]...)
	}
	_, err := w.Write(data)
	return err
}

// WriteStep writes one frame.
func WriteStep(w io.Writer, s *Step) error {
	data := codec.Encode(s)
	err := BeginFrame(w, int64(len(data)))
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// timeSize is how many bytes of a change's frame say when it was seen.
const timeSize = 8

// WriteChange writes one frame. The envelope is as [identity.Signed.Encode] gives it, and as the store has it.
func WriteChange(w io.Writer, seen identity.Time, envelope []byte) error {
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(timeSize+len(envelope)))
	_, err := w.Write(binary.BigEndian.AppendUint64(head, uint64(seen)))
	if err == nil {
		_, err = w.Write(envelope)
	}
	return err
}

// A Frame reads one frame's bytes. If the stream ends before they do, it is malformed.
type Frame struct {
	Size int64
	// Join says that [WriteJoin] wrote it.
	Join   bool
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
	if f.left <= trusted {
		data := make([]byte, f.left)
		_, err := io.ReadFull(f, data)
		return data, err
	}
	data := bytes.NewBuffer(make([]byte, 0, trusted))
	_, err := data.ReadFrom(f)
	return data.Bytes(), err
}

// Parts reads the list in a frame that [WriteJoin] wrote.
func (f *Frame) Parts() ([]content.ID, error) {
	const idSize = int64(len(content.ID{}))
	if n := f.Size / idSize; f.Size%idSize != 0 || n < 2 || n > maxParts {
		return nil, malformed("a list of blobs has %d bytes", f.Size)
	}
	data, err := f.Bytes()
	if err != nil {
		return nil, err
	}
	var parts []content.ID
	for id := range slices.Chunk(data, int(idSize)) {
		parts = append(parts, content.ID(id))
	}
	return parts, nil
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
		word := binary.BigEndian.Uint64(prefix[:])
		size := int64(word &^ joinFlag)
		if err := visit(&Frame{size, word&joinFlag != 0, size, stream}); err != nil {
			return err
		}
	}
}

// EachStep visits what [WriteStep] wrote.
func EachStep(r io.Reader, visit func(*Step) error) error {
	return eachItem(r, func(data []byte) error {
		s := &Step{}
		if err := codec.DecodeCanonical(data, s); err != nil {
			return err
		}
		return visit(s)
	})
}

// EachChange visits what [WriteChange] wrote.
func EachChange(r io.Reader, visit func(*Change) error) error {
	return eachItem(r, func(data []byte) (err error) {
		if len(data) < timeSize || binary.BigEndian.Uint64(data) > signed.MaxTime {
			return malformed("a change does not say when it was seen")
		}
		c := &Change{Seen: identity.Time(binary.BigEndian.Uint64(data)), Encoded: data[timeSize:]}
		if c.Envelope, err = identity.ParseSigned(c.Encoded); err != nil {
			// The event's version covers the envelope's, so another is no reason to upgrade.
			return malformed("a change: %v", err)
		}
		return visit(c)
	})
}

func eachItem(r io.Reader, visit func([]byte) error) error {
	return EachFrame(r, func(f *Frame) error {
		if f.Join {
			return malformed("a list of blobs is out of place")
		} else if f.Size > maxItem {
			return malformed("an item has %d bytes, and the limit is %d", f.Size, maxItem)
		}
		data, err := f.Bytes()
		if err != nil {
			return err
		}
		return visit(data)
	})
}
