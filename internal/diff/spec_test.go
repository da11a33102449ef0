package diff

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// spec follows the package comment word for word, with no thought for speed.
type spec struct{ old, new []string }

func (s spec) edits() []Edit {
	head := trim(s.old, s.new, Edit{0, len(s.old), 0, len(s.new)}).OldStart
	s = spec{s.old[head:], s.new[head:]}
	edits := s.match(Edit{0, len(s.old), 0, len(s.new)}, 32, 0)
	// Up is down in a mirror.
	edits = s.mirrored().mirror(s.mirrored().slide(s.mirror(edits)))
	return shift(s.slide(edits), head)
}

func (s spec) match(box Edit, run, depth int) (edits []Edit) {
	if box = trim(s.old, s.new, box); box.empty() {
		return nil
	}
	inNew := func(line string) bool { return slices.Contains(s.new[box.NewStart:box.NewEnd], line) }
	if run == 0 || !slices.ContainsFunc(s.old[box.OldStart:box.OldEnd], inNew) {
		return []Edit{box}
	}
	boxes := s.walk(box, run)
	anchors := s.anchors(box)
	if around := boxesAround(box, anchors); depth < 8 && len(anchors) > 0 && changedLines(boxes) >= drift(around)/2 {
		boxes, depth = around, depth+1
	} else {
		run /= 2
	}
	for _, inner := range boxes {
		edits = append(edits, s.match(inner, run, depth)...)
	}
	return edits
}

func (s spec) anchors(box Edit) []pair {
	onlyPlace := func(lines []string, line string) int {
		if i := slices.Index(lines, line); !slices.Contains(lines[i+1:], line) {
			return i
		}
		return -1
	}
	var piles [][]pair // for each pile, its top after all that the top links to
	for _, line := range s.old[box.OldStart:box.OldEnd] {
		i, j := onlyPlace(s.old[box.OldStart:box.OldEnd], line), onlyPlace(s.new[box.NewStart:box.NewEnd], line)
		if i < 0 || j < 0 {
			continue
		}
		card := pair{int32(box.OldStart + i), int32(box.NewStart + j)}
		pile := slices.IndexFunc(piles, func(chain []pair) bool { return chain[len(chain)-1].newIndex > card.newIndex })
		if pile < 0 {
			pile, piles = len(piles), append(piles, nil)
		}
		piles[pile] = []pair{card}
		if pile > 0 {
			piles[pile] = slices.Concat(piles[pile-1], piles[pile])
		}
	}
	if len(piles) == 0 {
		return nil
	}
	return piles[len(piles)-1]
}

func (s spec) walk(box Edit, run int) []Edit {
	var skips []Edit
	for i := box.OldStart; i+run <= box.OldEnd; i++ {
		for j := box.NewStart; j+run <= box.NewEnd; j++ {
			if slices.Equal(s.old[i:i+run], s.new[j:j+run]) {
				skips = append(skips, Edit{box.OldStart, i, box.NewStart, j})
			}
		}
	}
	if len(skips) == 0 {
		return []Edit{box}
	}
	rest := func(skip Edit) Edit { return Edit{skip.OldEnd, box.OldEnd, skip.NewEnd, box.NewEnd} }
	skip := slices.MinFunc(skips, func(x, y Edit) int {
		return cmp.Or(max(x.OldLen(), x.NewLen())-max(y.OldLen(), y.NewLen()),
			rest(x).imbalance()-rest(y).imbalance(), y.OldLen()-x.OldLen(), y.NewLen()-x.NewLen())
	})
	matched := trim(s.old, s.new, rest(skip))
	return append([]Edit{skip}, s.walk(Edit{matched.OldStart, box.OldEnd, matched.NewStart, box.NewEnd}, run)...)
}

func (s spec) slide(edits []Edit) []Edit {
	for i := 0; i < len(edits); {
		switch e := &edits[i]; {
		case e.empty():
			edits = slices.Delete(edits, i, i+1)
		case i+1 < len(edits) && edits[i+1].OldStart == e.OldEnd:
			e.OldEnd, e.NewEnd = edits[i+1].OldEnd, edits[i+1].NewEnd
			edits = slices.Delete(edits, i+1, i+2)
		case e.OldStart == len(s.old) || e.NewStart == len(s.new) || s.old[e.OldStart] != s.new[e.NewStart]:
			i++
		case e.OldLen() == 0 || e.NewLen() == 0:
			shift(edits[i:i+1], 1)
		default:
			e.OldStart, e.NewStart = e.OldStart+1, e.NewStart+1
		}
	}
	return edits
}

func (s spec) mirrored() spec {
	s = spec{slices.Clone(s.old), slices.Clone(s.new)}
	slices.Reverse(s.old)
	slices.Reverse(s.new)
	return s
}

func (s spec) mirror(edits []Edit) (mirrored []Edit) {
	for _, e := range slices.Backward(edits) {
		mirrored = append(mirrored, Edit{len(s.old) - e.OldEnd, len(s.old) - e.OldStart, len(s.new) - e.NewEnd, len(s.new) - e.NewStart})
	}
	return mirrored
}

func TestEditsFollowTheSpecification(t *testing.T) {
	for seed := range uint64(600) {
		before, after := samplePair(seed)
		require.Equal(t, spec{before, after}.edits(), Edits(before, after), "sample %d", seed)
	}
	for _, s := range shapes() {
		if s.most <= 4 {
			before, after := s.build(200)
			require.Equal(t, spec{before, after}.edits(), Edits(before, after), s.name)
		}
	}
}
