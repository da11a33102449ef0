package diff

import (
	"encoding/binary"
	"math"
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
	inOld, inNew := map[runs]bool{}, map[runs]bool{}
	for far := range min(max(lastOld, lastNew)+1, limit) {
		var oldRun, newRun runs // no run is empty
		if far <= lastOld {
			oldRun = m.oldRuns.at(box.OldStart+far, run)
			inOld[oldRun] = true
		}
		if far <= lastNew {
			newRun = m.newRuns.at(box.NewStart+far, run)
			inNew[newRun] = true
		}
		if inNew[oldRun] || inOld[newRun] {
			return m.evenestRun(box, run, far)
		}
	}
	return box.OldLen(), box.NewLen()
}

// evenestRun chooses among the equal runs with max(a, b) == far. Among lines
// that are all alike, only the lengths of the sides tell an insertion from a
// replacement, so it takes the run that evens them out best.
func (m *matcher) evenestRun(box Edit, run, far int) (bestA, bestB int) {
	least := math.MaxInt
	try := func(a, b int) {
		rest := Edit{box.OldStart + a, box.OldEnd, box.NewStart + b, box.NewEnd}
		if rest.imbalance() <= least && min(rest.OldLen(), rest.NewLen()) >= run &&
			m.oldRuns.at(rest.OldStart, run) == m.newRuns.at(rest.NewStart, run) {
			bestA, bestB, least = a, b, rest.imbalance()
		}
	}
	for a := range far {
		try(a, far)
	}
	for b := range far + 1 {
		try(far, b)
	}
	return bestA, bestB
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
