package diff

import (
	"encoding/binary"
	"strings"
)

// walk matches runs of equal lines from the start of box to its end, and
// returns the boxes between them. It gives up unless these hold fewer than
// limit lines. It serves texts whose lines repeat, where anchors are missing.
func (m *matcher) walk(box Edit, run, limit int) (skipped []Edit, ok bool) {
	for {
		if box.imbalance() >= limit {
			return nil, false
		}
		if box.empty() {
			return skipped, true
		}
		a, b := m.nearestRun(box, run, limit)
		limit -= a + b
		skipped = append(skipped, Edit{box.OldStart, box.OldStart + a, box.NewStart, box.NewStart + b})
		box.OldStart += a
		box.NewStart += b
		for box.OldLen() > 0 && box.NewLen() > 0 && m.before[box.OldStart] == m.after[box.NewStart] {
			box.OldStart++
			box.NewStart++
		}
	}
}

// nearestRun returns how many old and new lines of box come before its nearest
// run of equal lines, or all of them if there is no run within limit lines.
// Its time is linear in what it skips.
func (m *matcher) nearestRun(box Edit, run, limit int) (a, b int) {
	lastOld, lastNew := box.OldLen()-run, box.NewLen()-run
	if lastOld < 0 || lastNew < 0 {
		return box.OldLen(), box.NewLen()
	}
	if m.oldRuns == "" {
		m.oldRuns, m.newRuns = packRuns(m.before), packRuns(m.after)
	}
	// Keeping the latest place of each run prefers a replacement to an
	// insertion here and a deletion far away.
	inOld, inNew := map[runs]int{}, map[runs]int{}
	for far := range min(max(lastOld, lastNew)+1, limit) {
		var oldRun, newRun runs // no run is empty
		if far <= lastOld {
			oldRun = m.oldRuns.at(box.OldStart+far, run)
			inOld[oldRun] = far
		}
		if far <= lastNew {
			newRun = m.newRuns.at(box.NewStart+far, run)
			inNew[newRun] = far
		}
		b, foundInNew := inNew[oldRun]
		a, foundInOld := inOld[newRun]
		switch {
		case foundInNew && (!foundInOld || b >= a):
			return far, b
		case foundInOld:
			return a, far
		}
	}
	return box.OldLen(), box.NewLen()
}

// runs holds line numbers as bytes, so that any run of them is a map key.
type runs string

const numberSize = 4

func packRuns(lines []int32) runs {
	var packed strings.Builder
	packed.Grow(numberSize * len(lines))
	var number [numberSize]byte
	for _, line := range lines {
		binary.LittleEndian.PutUint32(number[:], uint32(line))
		packed.Write(number[:])
	}
	return runs(packed.String())
}

func (r runs) at(start, length int) runs { return r[numberSize*start : numberSize*(start+length)] }
