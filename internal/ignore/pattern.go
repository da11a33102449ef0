package ignore

import "strings"

const byteOrderMark = "\xef\xbb\xbf"

// A pattern is one line of an ignore file. An anchored one is compared with
// the path from the file's directory, any other with the last name.
type pattern struct {
	literalKey
	negated bool
	glob    *glob // nil when the text stands for itself
}

// parse returns the patterns of an ignore file that can match anything.
func parse(text string) []pattern {
	patterns := make([]pattern, 0, min(strings.Count(text, "\n")+1, 1024)) // the lines may all be blank
	for line := range strings.SplitSeq(strings.TrimPrefix(text, byteOrderMark), "\n") {
		if p, ok := parseLine(line); ok {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

func parseLine(line string) (p pattern, ok bool) {
	if strings.HasPrefix(line, "#") {
		return p, false
	}
	// Git reads a line as a C string.
	line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
	line, p.negated = strings.CutPrefix(trimSpaces(line), "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	p.text = strings.TrimPrefix(line, "/")
	if !strings.ContainsAny(p.text, special) {
		return p, p.text != ""
	}
	p.glob, ok = compile(p.text)
	return p, ok
}

// trimSpaces drops the trailing spaces that no backslash protects.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && len(trimmed) < len(line) {
		return line[:len(trimmed)+1]
	}
	return trimmed
}
