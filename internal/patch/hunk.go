package patch

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/diff"
)

const (
	contextLines = 3
	maxHeading   = 80 // bytes
)

func writeHunks(out *bufio.Writer, before, after []string, edits []diff.Edit) {
	heading, searched := "", 0
	for len(edits) > 0 {
		n := 1
		for n < len(edits) && edits[n].OldStart-edits[n-1].OldEnd <= 2*contextLines {
			n++
		}
		first, last := edits[0], edits[n-1]
		above, below := min(first.OldStart, contextLines), min(len(before)-last.OldEnd, contextLines)
		start, end := first.OldStart-above, last.OldEnd+below

		if found := lastHeading(before[searched:start]); found != "" {
			heading = " " + found
		}
		searched = start
		fmt.Fprintf(out, "@@ -%s +%s @@%s\n", lineRange(start, end), lineRange(first.NewStart-above, last.NewEnd+below), heading)

		for _, e := range edits[:n] {
			writeLines(out, ' ', before[start:e.OldStart])
			writeLines(out, '-', before[e.OldStart:e.OldEnd])
			writeLines(out, '+', after[e.NewStart:e.NewEnd])
			start = e.OldEnd
		}
		writeLines(out, ' ', before[start:end])
		edits = edits[n:]
	}
}

// lastHeading returns the last line that looks like the start of a definition.
func lastHeading(lines []string) string {
	for _, line := range slices.Backward(lines) {
		if c := line[0]; 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c == '$' {
			return strings.TrimSpace(strings.ToValidUTF8(line[:min(len(line), maxHeading)], ""))
		}
	}
	return ""
}

// lineRange counts from 1, except that an empty range names the line before it.
func lineRange(start, end int) string {
	switch end - start {
	case 0:
		return strconv.Itoa(start) + ",0"
	case 1:
		return strconv.Itoa(start + 1)
	default:
		return strconv.Itoa(start+1) + "," + strconv.Itoa(end-start)
	}
}

func writeLines(out *bufio.Writer, sign byte, lines []string) {
	for _, line := range lines {
		_ = out.WriteByte(sign)
		_, _ = out.WriteString(line)
		if !strings.HasSuffix(line, "\n") {
			_, _ = out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}
