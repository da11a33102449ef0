package conflict

import (
	"slices"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/diff"
)

// Merge3 merges two versions of a text that both descend from ancestor. In a
// conflict, ours is source 0 and theirs is source 1.
func Merge3(ancestor, ours, theirs string) Text {
	sides := [][]string{diff.Lines(ours), diff.Lines(theirs)}
	return Merge(sides, func(int) Text { return Split(ancestor) })
}

// Merge merges versions of a text, each given as its lines, one after another.
// It calls ancestor(i) once for each i from 1 up, for the common ancestor of
// side i and the sides before it, which may itself hold conflicts.
//
// Edits that overlap or touch conflict, with two exceptions: both give the same
// text, which then appears once; or they only touch, and each either deletes
// lines or replaces some lines with as many. Lines that are equal on all sides
// at the ends of a conflict stay outside it.
//
// A conflict in an ancestor or in the result so far counts as one line, equal
// only to a conflict between the same texts. Conflicts never nest: a new one
// that takes in earlier ones has a side for each way that an input chose.
//
// Only the last line of a side may lack a newline. If another does, and the
// result would run two lines together, the whole text is one conflict.
func Merge(sides [][]string, ancestor func(i int) Text) Text {
	if len(sides) == 0 {
		return nil
	}
	var base Text
	result := newDraft(sides[0])
	for i := 1; i < len(sides); i++ {
		base = ancestor(i)
		result = mergeSide(base, result, sides[i], i)
	}
	if result.runsLinesTogether() {
		choices := make([]choice, len(sides))
		for i, side := range sides {
			choices[i] = newChoice(side, i)
		}
		return Text{{Conflict: newDispute(base, choices).conflict()}}
	}
	return result.text()
}

// A step merges one more side, theirs, into the result so far, ours.
type step struct {
	base   Text
	ours   *draft
	theirs []string
	source int // the index of theirs among the inputs

	out      *draft
	copied   int      // how many lines of ours are dealt with
	edited   bool     // whether out ends in an edit, so that the next may touch it
	alone    *sources // the set of only source
	lastWith *sources // the latest result of withTheirs
}

func mergeSide(base Text, ours *draft, theirs []string, source int) *draft {
	s := &step{base: base, ours: ours, theirs: theirs, source: source, alone: &sources{last: source}}
	s.out = &draft{start: s.withTheirs(ours.start)}
	baseKeys, ourKeys := s.keys()
	edits := cursor{ours: track{edits: diff.Edits(baseKeys, ourKeys)}, theirs: track{edits: diff.Edits(baseKeys, theirs)}}
	s.out.lines = make([]draftLine, 0, room(edits, len(base)))
	agree := func(st stretch) bool {
		return slices.Equal(ourKeys[st.ours.start:st.ours.end], theirs[st.theirs.start:st.theirs.end])
	}
	for edits.left() > 0 {
		// Edits that could merge end to end may still be one change in two shapes.
		afterChain := edits
		if chain := afterChain.next(neverApart); agree(chain) {
			s.take(chain, true)
			edits = afterChain
		}
		for edits.left() > afterChain.left() {
			part := edits.next(mergeEndToEnd)
			s.take(part, agree(part))
		}
	}
	s.copyUnchanged(len(ours.lines))
	return s.out
}

// keys returns base and ours as lines to compare. The key of a conflict goes
// on after a newline, as no line does.
func (s *step) keys() (base, ours []string) {
	base, ours = make([]string, len(s.base)), make([]string, len(s.ours.lines))
	for i, line := range s.base {
		if base[i] = line.Text; line.Conflict != nil {
			base[i] = conflictKey(line.Conflict)
		}
	}
	cleanBase := s.base.Clean()
	for i, line := range s.ours.lines {
		switch {
		case line.dispute == nil:
			ours[i] = line.text
		case cleanBase:
			ours[i] = "\nequal to nothing"
		default:
			ours[i] = conflictKey(line.dispute.conflict())
		}
	}
	return base, ours
}

// conflictKey leaves out the sources and the order of the sides, since an
// ancestor's conflict comes from a merge of other inputs.
func conflictKey(c *Conflict) string {
	texts := make([]string, len(c.Sides))
	for i, side := range c.Sides {
		texts[i] = strconv.Itoa(len(side.Text)) + ":" + side.Text
	}
	slices.Sort(texts)
	return "\nconflict " + strings.Join(texts, "")
}

// take adds a stretch to the result, after the unchanged lines before it.
func (s *step) take(st stretch, agreed bool) {
	s.copyUnchanged(st.ours.start)
	s.copied = st.ours.end
	switch {
	case agreed:
		s.beginEdit(s.withTheirs(s.ours.gap(st.ours.start)))
		s.copyShared(st.ours)
	case len(st.theirEdits) == 0:
		s.beginEdit(s.ours.gap(st.ours.start))
		s.out.lines = append(s.out.lines, s.ours.lines[st.ours.start:st.ours.end]...)
	case len(st.ourEdits) == 0:
		s.beginEdit(s.alone)
		s.out.addLines(s.theirs[st.theirs.start:st.theirs.end], s.alone)
	default:
		s.takeConflict(st)
	}
}

func (s *step) takeConflict(st stretch) {
	theirs := newChoice(s.theirs[st.theirs.start:st.theirs.end], s.source)
	// One more rival for the same lines only adds a choice, however many there are.
	if d := s.ours.soleDispute(st.ours); d != nil {
		d.add(theirs)
		d.ancestor, d.authors = ancestorLines(s.base[st.base.start:st.base.end]), s.withTheirs(d.authors)
		s.beginEdit(d.authors)
		s.out.lines = append(s.out.lines, draftLine{dispute: d, after: d.authors})
		return
	}
	authors := s.ours.authors(st.ours, st.ourEdits)
	choices := flatten(s.ours.lines[st.ours.start:st.ours.end], authors)
	choices = append(choices, theirs)
	d := newDispute(s.base[st.base.start:st.base.end], choices)

	all := newSources(append(authors, s.source))
	s.beginEdit(all)
	if len(d.choices) == 1 {
		s.out.addLines(d.choices[0].lines, all)
		return
	}
	head, tail := d.trim()
	d.authors = all
	s.out.addLines(head, all)
	s.out.lines = append(s.out.lines, draftLine{dispute: d, after: all})
	s.out.addLines(tail, all)
}

// beginEdit gives the gap at the end of the result to the authors of an edit.
func (s *step) beginEdit(authors *sources) {
	if s.edited {
		authors = authors.union(s.out.gap(len(s.out.lines)))
	}
	s.out.setLastGap(authors)
	s.edited = true
}

func (s *step) copyUnchanged(end int) {
	if s.copied < end {
		s.copyShared(span{s.copied, end})
		s.edited = false
	}
}

// copyShared copies lines of ours that theirs has too.
func (s *step) copyShared(lines span) {
	s.out.lines = slices.Grow(s.out.lines, lines.end-lines.start)
	for _, line := range s.ours.lines[lines.start:lines.end] {
		line.after = s.withTheirs(line.after)
		s.out.lines = append(s.out.lines, line)
	}
}

// withTheirs adds the new side to a set. Neighbouring gaps share the result.
func (s *step) withTheirs(set *sources) *sources {
	if s.lastWith == nil || s.lastWith.rest != set {
		s.lastWith = &sources{last: s.source, rest: set}
	}
	return s.lastWith
}
