package record

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sort"
)

// A delta is a list of instructions. Each is a varint, length<<1|1 followed
// by the offset of bytes to copy from the base, or length<<1 followed by that
// many new bytes.

// maxDeltaValue bounds the values that a delta relates, so that its numbers fit 31 bits.
const maxDeltaValue = 1 << 30

// block is the shortest match that the search for moved text finds.
const block = 16

// In a large value, the search misses the processor's cache at every byte, and a million short
// pieces are slower to read than the whole. So there it wants longer matches, and speeds up while it finds none.
const (
	largeValue = 1 << 20
	largeMatch = 128
)

func appendDelta(out, base, data []byte) []byte {
	head := commonPrefix(base, data)
	tail := commonSuffix(base[head:], data[head:])
	out = appendCopy(out, 0, head)
	out = appendMiddle(out, base[:len(base)-tail], head, data[head:len(data)-tail])
	return appendCopy(out, len(base)-tail, tail)
}

// appendMiddle encodes data with matches from base[from:].
func appendMiddle(out, base []byte, from int, data []byte) []byte {
	large, spacing := len(data) > largeValue, block
	if large {
		spacing = largeMatch / 2
	}
	blocks := (len(base) - from) / spacing
	if blocks < 2 || len(data) < 2*block {
		return appendLiteral(out, data)
	}
	shift := 64 - bits.Len(uint(blocks)) - 1
	slot := func(b []byte) uint64 {
		const prime = 0x9e3779b97f4a7c15
		return (binary.LittleEndian.Uint64(b)*prime + binary.LittleEndian.Uint64(b[8:])) * prime >> shift
	}
	table := make([]int32, 1<<(64-shift))
	for at := from + (blocks-1)*spacing; at >= from; at -= spacing {
		table[slot(base[at:])] = int32(at)
	}
	done := 0
	for i := 0; i+block <= len(data); i++ {
		if large {
			// An odd step comes to every offset within the spacing.
			if i += 2 * min((i-done)>>12, 32); i+block > len(data) {
				break
			}
		}
		at := int(table[slot(data[i:])])
		if !bytes.Equal(base[at:at+block], data[i:i+block]) {
			continue
		}
		back := commonSuffix(base[:at], data[done:i])
		length := back + commonPrefix(base[at:], data[i:])
		if large && length < largeMatch {
			continue
		}
		out = appendCopy(appendLiteral(out, data[done:i-back]), at-back, length)
		done = i - back + length
		i = done - 1
	}
	return appendLiteral(out, data[done:])
}

func appendCopy(out []byte, offset, length int) []byte {
	if length == 0 {
		return out
	}
	return binary.AppendUvarint(binary.AppendUvarint(out, uint64(length)<<1|1), uint64(offset))
}

func appendLiteral(out, data []byte) []byte {
	if len(data) == 0 {
		return out
	}
	return append(binary.AppendUvarint(out, uint64(len(data))<<1), data...)
}

const stride = 128 // bytes compared at once

func commonPrefix(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for n+stride <= limit && bytes.Equal(a[n:n+stride], b[n:n+stride]) {
		n += stride
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for n+stride <= limit && bytes.Equal(a[len(a)-n-stride:len(a)-n], b[len(b)-n-stride:len(b)-n]) {
		n += stride
	}
	for n < limit && a[len(a)-n-1] == b[len(b)-n-1] {
		n++
	}
	return n
}

// A piece is new bytes, or else length bytes at an offset in the base.
type piece struct {
	literal        []byte
	offset, length int
}

func parseDelta(delta []byte) (pieces []piece, ok bool) {
	next := func() (int, bool) {
		x, n := binary.Uvarint(delta)
		if n <= 0 || x >= maxDeltaValue<<1 {
			return 0, false
		}
		delta = delta[n:]
		return int(x), true
	}
	for len(delta) > 0 {
		instruction, ok := next()
		p := piece{length: instruction >> 1}
		if instruction&1 == 1 {
			p.offset, ok = next()
		} else if ok = ok && p.length <= len(delta); ok {
			p.literal, delta = delta[:p.length], delta[p.length:]
		}
		if !ok {
			return nil, false
		}
		pieces = append(pieces, p)
	}
	return pieces, true
}

// compose rewrites upper, which copies from the result of lower, to copy from lower's base.
func compose(upper, lower []piece) ([]piece, bool) {
	ends := make([]int, len(lower))
	total := 0
	for i, p := range lower {
		total += p.length
		ends[i] = total
	}
	out := make([]piece, 0, len(upper)+len(lower))
	for _, p := range upper {
		if p.literal != nil {
			out = append(out, p)
			continue
		}
		at, end := p.offset, p.offset+p.length
		if end > total {
			return nil, false
		}
		for i := sort.SearchInts(ends, at+1); at < end; i++ {
			part, skip := lower[i], at-(ends[i]-lower[i].length)
			part.offset, part.length = part.offset+skip, min(end, ends[i])-at
			if part.literal != nil {
				part.literal = part.literal[skip : skip+part.length]
			}
			out, at = append(out, part), at+part.length
		}
	}
	return out, true
}

func assemble(pieces []piece, base []byte) ([]byte, bool) {
	parts := make([][]byte, len(pieces))
	for i, p := range pieces {
		if parts[i] = p.literal; p.literal == nil {
			if p.offset+p.length > len(base) {
				return nil, false
			}
			parts[i] = base[p.offset : p.offset+p.length]
		}
	}
	return bytes.Join(parts, nil), true
}
