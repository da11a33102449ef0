package diff

import "strings"

// An Edit replaces the old lines [OldStart, OldEnd) with the new lines
// [NewStart, NewEnd). One of the two ranges may be empty.
type Edit struct{ OldStart, OldEnd, NewStart, NewEnd int }

// OldLen returns the number of lines that the edit removes.
func (e Edit) OldLen() int { return e.OldEnd - e.OldStart }

// NewLen returns the number of lines that the edit adds.
func (e Edit) NewLen() int { return e.NewEnd - e.NewStart }

func (e Edit) empty() bool { return e.OldLen() == 0 && e.NewLen() == 0 }

// Lines splits text after each "\n". The lines share text's memory.
func Lines(text string) []string {
	if text == "" {
		return nil
	}
	lines := make([]string, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		lines = append(lines, line)
	}
	return lines
}

// Edits returns the edits that turn before into after, in ascending order and
// with at least one unchanged line between any two.
func Edits(before, after []string) []Edit {
	middle := trim(before, after, Edit{OldEnd: len(before), NewEnd: len(after)})
	head := middle.OldStart
	before, after = before[head:], after[head:]
	edits := match(before[:middle.OldLen()], after[:middle.NewLen()])
	return shift(slideDown(before, after, slideUp(before, after, edits)), head)
}

// Texts returns Edits(Lines(before), Lines(after)), without splitting the
// equal ends of the texts into lines.
func Texts(before, after string) []Edit {
	if before == after {
		return nil
	}
	headBytes := strings.LastIndexByte(before[:commonPrefix(before, after)], '\n') + 1
	head := strings.Count(before[:headBytes], "\n")
	before, after = before[headBytes:], after[headBytes:]

	tail := commonTail(before, after)
	oldLines, newLines := Lines(before[:len(before)-len(tail)]), Lines(after[:len(after)-len(tail)])
	edits := slideUp(oldLines, newLines, match(oldLines, newLines))

	// The last edit may slide into the tail, so split more of the tail for as
	// long as that edit stands at the end of the known lines.
	for more := 1; ; more *= 2 {
		edits = slideDown(oldLines, newLines, edits)
		if tail == "" || len(edits) == 0 || edits[len(edits)-1].OldEnd < len(oldLines) {
			return shift(edits, head)
		}
		if last := edits[len(edits)-1]; last.OldLen() > 0 && last.NewLen() > 0 {
			return shift(edits, head)
		}
		want := len(oldLines) + max(more, len(edits))
		for line := range strings.Lines(tail) {
			oldLines, newLines, tail = append(oldLines, line), append(newLines, line), tail[len(line):]
			if len(oldLines) == want {
				break
			}
		}
	}
}

// trim takes the equal lines at the start of box out of it, then those at its end.
func trim[T comparable](before, after []T, box Edit) Edit {
	for box.OldLen() > 0 && box.NewLen() > 0 && before[box.OldStart] == after[box.NewStart] {
		box.OldStart++
		box.NewStart++
	}
	for box.OldLen() > 0 && box.NewLen() > 0 && before[box.OldEnd-1] == after[box.NewEnd-1] {
		box.OldEnd--
		box.NewEnd--
	}
	return box
}

func shift(edits []Edit, by int) []Edit {
	if len(edits) == 0 {
		return nil
	}
	for i, e := range edits {
		edits[i] = Edit{e.OldStart + by, e.OldEnd + by, e.NewStart + by, e.NewEnd + by}
	}
	return edits
}

// stride is how many bytes are compared at once, which the runtime does with
// vector instructions.
const stride = 512

func commonPrefix(a, b string) int {
	n, limit := 0, min(len(a), len(b))
	for n+stride <= limit && a[n:n+stride] == b[n:n+stride] {
		n += stride
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

// commonTail returns the whole lines with which both a and b end.
func commonTail(a, b string) string {
	i, j := len(a), len(b)
	for min(i, j) >= stride && a[i-stride:i] == b[j-stride:j] {
		i, j = i-stride, j-stride
	}
	for min(i, j) > 0 && a[i-1] == b[j-1] {
		i, j = i-1, j-1
	}
	if (i == 0 || a[i-1] == '\n') && (j == 0 || b[j-1] == '\n') {
		return a[i:]
	}
	_, tail, _ := strings.Cut(a[i:], "\n")
	return tail
}
