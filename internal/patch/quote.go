package patch

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// quote returns path as it is if all of it is printable, and else as the C
// string that git reads. Unlike git by default, it leaves other scripts legible.
func quote(path string) string {
	const special, letters = "\a\b\t\n\v\f\r\"\\", `abtnvfr"\`
	var escaped []byte
	for rest := path; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch i := strings.IndexByte(special, rest[0]); {
		case i >= 0:
			escaped = append(escaped, '\\', letters[i])
		case r != utf8.RuneError && unicode.IsPrint(r):
			escaped = append(escaped, rest[:size]...)
		default:
			for _, b := range []byte(rest[:size]) {
				escaped = fmt.Appendf(escaped, `\%03o`, b)
			}
		}
		rest = rest[size:]
	}
	if len(escaped) == len(path) {
		return path
	}
	return `"` + string(escaped) + `"`
}
