package conflict

import "github.com/oxygen-vcs/oxy/internal/diff"

// A span is a half-open range of lines.
type span struct{ start, end int }

// A stretch is a part of the ancestor that is edited, and what each side has there.
type stretch struct {
	base, ours, theirs   span
	ourEdits, theirEdits []diff.Edit
}

// A track holds the edits of one side that are yet to be merged.
type track struct {
	edits  []diff.Edit
	offset int // from a line of the ancestor to that of the side, before these edits
}

// advance passes n edits, which lie in base, and returns what the side has there.
func (t *track) advance(n int, base span) (span, []diff.Edit) {
	start, passed := base.start+t.offset, t.edits[:n]
	if n > 0 {
		t.offset = passed[n-1].NewEnd - passed[n-1].OldEnd
	}
	t.edits = t.edits[n:]
	return span{start, base.end + t.offset}, passed
}

// A cursor goes through the edits of both sides in the ancestor's order.
type cursor struct{ ours, theirs track }

func (c *cursor) left() int { return len(c.ours.edits) + len(c.theirs.edits) }

// room estimates how many lines merging gives, if the ancestor has so many. A conflict is one line.
func room(c cursor, lines int) int {
	for c.left() > 0 {
		st := c.next(mergeEndToEnd)
		switch lines -= st.base.end - st.base.start; {
		case len(st.theirEdits) == 0:
			lines += st.ours.end - st.ours.start
		case len(st.ourEdits) == 0:
			lines += st.theirs.end - st.theirs.start
		default:
			lines++
		}
	}
	return lines + lines/8
}

// next passes the next edit and all that hang together with it. Edits hang
// together when they overlap, or when they touch and apart denies them.
func (c *cursor) next(apart func(a, b diff.Edit) bool) stretch {
	var base span
	var furthest diff.Edit
	ours, theirs := c.ours.edits, c.theirs.edits
	for first := true; len(ours)+len(theirs) > 0; first = false {
		from := &ours
		if len(ours) == 0 || len(theirs) > 0 && theirs[0].OldStart < ours[0].OldStart {
			from = &theirs
		}
		e := (*from)[0]
		if first {
			base.start = e.OldStart
		} else if e.OldStart > base.end || e.OldStart == base.end && apart(furthest, e) {
			break
		}
		if e.OldEnd >= base.end {
			base.end, furthest = e.OldEnd, e
		}
		*from = (*from)[1:]
	}
	st := stretch{base: base}
	st.ours, st.ourEdits = c.ours.advance(len(c.ours.edits)-len(ours), base)
	st.theirs, st.theirEdits = c.theirs.advance(len(c.theirs.edits)-len(theirs), base)
	return st
}

func neverApart(_, _ diff.Edit) bool { return false }

// mergeEndToEnd reports whether two edits that touch can both stand. In real
// histories people nearly always keep such a pair as it is, but often do not
// when one of the two inserts lines.
func mergeEndToEnd(a, b diff.Edit) bool { return staysInPlace(a) && staysInPlace(b) }

func staysInPlace(e diff.Edit) bool { return e.NewLen() == 0 || e.NewLen() == e.OldLen() }
