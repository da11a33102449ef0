package diff

import (
	"hash/maphash"
	"math/bits"
)

// number gives equal lines equal numbers: the place where the old text first has the line.
// Lines are only ever compared across the sides, so all that the old text lacks share len(before).
func number(before, after []string) (oldNumbers, newNumbers []int32) {
	numbers := make([]int32, len(before)+len(after))
	oldNumbers, newNumbers = numbers[:len(before):len(before)], numbers[len(before):]
	t := lineTable{before, maphash.MakeSeed(), make([]uint32, 1<<bits.Len(uint(len(before)+len(before)/2)))}
	for i, line := range before {
		slot, tag := t.find(line)
		if *slot == 0 {
			*slot = tag | uint32(i+1)
		}
		oldNumbers[i] = t.place(*slot)
	}
	// Most lines follow the one that they followed before, and so need no search.
	next := 0
	for i, line := range after {
		if next < len(before) && before[next] == line {
			newNumbers[i] = oldNumbers[next]
		} else if slot, _ := t.find(line); *slot == 0 {
			newNumbers[i] = int32(len(before))
		} else {
			newNumbers[i] = t.place(*slot)
			next = int(newNumbers[i])
		}
		next++
	}
	return oldNumbers, newNumbers
}

// A lineTable is a hash table of places in lines. It takes a fifth of the
// memory of a map, which for a large file decides the time too.
type lineTable struct {
	lines []string
	seed  maphash.Seed
	// A slot is zero, or holds a place plus one in the bits of mask, and some of the line's hash in the rest.
	slots []uint32
}

func (t *lineTable) mask() uint32 { return uint32(len(t.slots) - 1) }

func (t *lineTable) place(slot uint32) int32 { return int32(slot&t.mask()) - 1 }

// find returns the slot of a line, or the empty one where it belongs.
func (t *lineTable) find(line string) (slot *uint32, tag uint32) {
	hash, mask := maphash.String(t.seed, line), t.mask()
	tag = uint32(hash>>32) &^ mask
	for i := uint32(hash); ; i++ {
		if slot = &t.slots[i&mask]; *slot == 0 || *slot&^mask == tag && t.lines[t.place(*slot)] == line {
			return slot, tag
		}
	}
}
