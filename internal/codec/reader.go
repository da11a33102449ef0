package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"unsafe"
)

// CBOR's major types, in the top bits of an item's first byte.
const (
	majorUint  = 0 << 5
	majorInt   = 1 << 5
	majorBytes = 2 << 5
	majorArray = 4 << 5
	majorMap   = 5 << 5

	oneByte     = 24 // in the other bits: the number follows in 1, 2, 4 or 8 bytes
	simpleFalse = 0xf4
	simpleTrue  = 0xf5
	simpleNull  = 0xf6
)

// A Reader is [DecodeCanonical] item by item, for the few types that a long history has
// millions of. It uses no reflection, and need not encode again to know the form. After
// a fault it returns zero values. Package codectest compares the two.
type Reader struct {
	rest   []byte
	failed bool
	// room is how many more bytes of memory its lists may take. Below zero, they wanted more.
	room int64
}

// Lists may take listRoom bytes of memory, and listRatio times the data's size. The densest real changes take 20 times.
const listRoom, listRatio = 1 << 20, 32

// NewReader reads data, with which byte strings then share their memory.
func NewReader(data []byte) *Reader {
	return &Reader{rest: data, room: listRoom + listRatio*int64(len(data))}
}

// Fail refuses the data.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// End reports any fault, and bytes that are left over.
func (r *Reader) End() error {
	if r.room < 0 {
		return fmt.Errorf("%w: its lists would take more than %d times its size in memory", ErrMalformed, listRatio)
	}
	if r.failed || len(r.rest) > 0 {
		return fmt.Errorf("%w: not in canonical form", ErrMalformed)
	}
	return nil
}

// head reads an item's number, which must be in its shortest form.
func (r *Reader) head(major byte, limit uint64) uint64 {
	if len(r.rest) == 0 || r.rest[0]&^31 != major {
		r.Fail()
		return 0
	}
	x, size, least := uint64(r.rest[0]&31), 0, uint64(0)
	if x >= oneByte {
		if size = 1 << (x - oneByte); size > 8 || size >= len(r.rest) {
			r.Fail()
			return 0
		}
		x, least = 0, max(oneByte, uint64(1)<<(4*size))
		for _, b := range r.rest[1 : 1+size] {
			x = x<<8 | uint64(b)
		}
	}
	if x < least || x > limit {
		r.Fail()
		return 0
	}
	r.rest = r.rest[1+size:]
	return x
}

// Uint reads a number that is at most limit.
func (r *Reader) Uint(limit uint64) uint64 { return r.head(majorUint, limit) }

// Uint32 reads a number that fits 32 bits.
func (r *Reader) Uint32() uint32 { return uint32(r.head(majorUint, math.MaxUint32)) }

// Int reads a number from -limit-1 to limit.
func (r *Reader) Int(limit int64) int64 {
	if len(r.rest) > 0 && r.rest[0]&^31 == majorInt {
		return -1 - int64(r.head(majorInt, uint64(limit)))
	}
	return int64(r.head(majorUint, uint64(limit)))
}

// Bool reads true or false.
func (r *Reader) Bool() bool {
	if len(r.rest) == 0 || r.rest[0] != simpleFalse && r.rest[0] != simpleTrue {
		r.Fail()
		return false
	}
	value := r.rest[0] == simpleTrue
	r.rest = r.rest[1:]
	return value
}

// Bytes reads a byte string, without copying it.
func (r *Reader) Bytes() []byte {
	n := r.head(majorBytes, math.MaxUint64)
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	data := r.rest[:n:n]
	r.rest = r.rest[n:]
	return data
}

// Text reads a byte string as a Go string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// SharedText is Text without a copy. The data must never change.
func (r *Reader) SharedText() string {
	data := r.Bytes()
	return unsafe.String(unsafe.SliceData(data), len(data)) //nolint:gosec // see above
}

// Fill reads a byte string of exactly the length of to.
func (r *Reader) Fill(to []byte) {
	data := r.Bytes()
	if copy(to, data); len(data) != len(to) {
		r.Fail()
	}
}

// ID reads a byte string of 32 bytes.
func (r *Reader) ID() (id [32]byte) {
	r.Fill(id[:])
	return id
}

// Skip passes over an item.
func (r *Reader) Skip() { r.skip() }

// skip returns how many elements the item's arrays claim.
func (r *Reader) skip() (elements uint64) {
	for left := uint64(1); left > 0 && !r.failed; left-- {
		if len(r.rest) == 0 {
			r.Fail()
			break
		}
		switch major := r.rest[0] &^ 31; major {
		case majorUint, majorInt:
			r.head(major, math.MaxUint64)
		case majorBytes:
			r.Bytes()
		case majorArray:
			n := r.head(major, maxElements)
			left, elements = left+n, elements+n
		case majorMap:
			left += 2 * r.head(major, maxElements)
		default:
			if r.rest[0] == simpleNull {
				r.rest = r.rest[1:]
			} else {
				r.Bool()
			}
		}
	}
	return elements
}

// Tuple begins a struct that is stored as an array of so many fields.
func (r *Reader) Tuple(fields uint64) {
	if r.head(majorArray, fields) != fields {
		r.Fail()
	}
}

// List reads an array. An empty one is nil.
func List[T any](r *Reader, read func(*T)) []T {
	n := r.head(majorArray, min(uint64(len(r.rest)), maxElements))
	if n == 0 {
		return nil
	}
	if r.room -= int64(n) * int64(unsafe.Sizeof(*new(T))); r.room < 0 {
		r.Fail()
		return nil
	}
	list := make([]T, n)
	for i := 0; i < len(list) && !r.failed; i++ {
		read(&list[i])
	}
	return list
}

// Fields reads a struct that is stored as a map. read must read the value of each key, or call Fail.
// always has a bit for each key that is never left out. Any other is left out exactly when its value is empty.
func (r *Reader) Fields(always uint64, read func(key uint64)) {
	const lastKey = 63
	var seen uint64
	for n := r.head(majorMap, lastKey+1); n > 0; n-- {
		key := r.head(majorUint, lastKey)
		if seen>>key != 0 || len(r.rest) == 0 || always>>key&1 == 0 && isEmpty(r.rest[0]) {
			r.Fail()
			return
		}
		seen |= 1 << key
		read(key)
	}
	if seen&always != always {
		r.Fail()
	}
}

func isEmpty(first byte) bool {
	return first == majorUint || first == majorBytes || first == majorArray || first == majorMap || first == simpleFalse
}

// A Writer is [Encode] item by item, for the same types as a [Reader].
type Writer []byte

func (w *Writer) head(major byte, x uint64) {
	switch order := binary.BigEndian; {
	case x < oneByte:
		*w = append(*w, major|byte(x))
	case x <= math.MaxUint8:
		*w = append(*w, major|oneByte, byte(x))
	case x <= math.MaxUint16:
		*w = order.AppendUint16(append(*w, major|(oneByte+1)), uint16(x))
	case x <= math.MaxUint32:
		*w = order.AppendUint32(append(*w, major|(oneByte+2)), uint32(x))
	default:
		*w = order.AppendUint64(append(*w, major|(oneByte+3)), x)
	}
}

// Uint writes a number, or the key of a field.
func (w *Writer) Uint(x uint32) { w.head(majorUint, uint64(x)) }

// Int writes a number of either sign.
func (w *Writer) Int(x int64) {
	if x < 0 {
		w.head(majorInt, uint64(-1-x))
	} else {
		w.head(majorUint, uint64(x))
	}
}

// Bytes writes a byte string.
func (w *Writer) Bytes(data []byte) {
	w.head(majorBytes, uint64(len(data)))
	*w = append(*w, data...)
}

// Text writes a Go string as a byte string.
func (w *Writer) Text(s string) {
	w.head(majorBytes, uint64(len(s)))
	*w = append(*w, s...)
}

// Array begins a list or a tuple of so many items.
func (w *Writer) Array(n int) { w.head(majorArray, uint64(n)) }

// Map begins a struct, and returns where, for [Writer.Key].
func (w *Writer) Map() (at int) {
	*w = append(*w, majorMap)
	return len(*w) - 1
}

// Key begins a field of the struct that began at a place. Keys must ascend, and be below 23.
func (w *Writer) Key(at int, key uint32) {
	(*w)[at]++
	w.Uint(key)
}
