package revset

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The letters that may follow a backslash in a string, and what each stands for.
const (
	escapeLetters = `"\trn0e`
	escapedBytes  = "\"\\\t\r\n\x00\x1b"
)

// A scanner reads tokens at a moving position.
type scanner struct {
	position
}

func (s *scanner) rest() string { return s.source[s.offset:] }

func (s *scanner) sees(token string) bool { return strings.HasPrefix(s.rest(), token) }

func (s *scanner) accept(token string) bool {
	seen := s.sees(token)
	if seen {
		s.offset += len(token)
	}
	return seen
}

// acceptRun reads as many of the characters in set as there are.
func (s *scanner) acceptRun(set string) string {
	rest := s.rest()
	length := len(rest) - len(strings.TrimLeft(rest, set))
	s.offset += length
	return rest[:length]
}

func (s *scanner) skipSpace() { s.acceptRun(" \t\r\n\f") }

func (s *scanner) seesSymbol() bool {
	r, _ := utf8.DecodeRuneInString(s.rest())
	return isWordRune(r) || r == '"' || r == '\''
}

// word reads an unquoted name, or returns "".
func (s *scanner) word() string {
	rest := s.rest()
	length := wordLength(rest)
	s.offset += length
	return rest[:length]
}

// wordLength measures the name at the start of text. One dot, one plus or any
// number of dashes belong to a name when more of the name follows.
func wordLength(text string) int {
	end, next := 0, 0
	for {
		after := strings.TrimLeftFunc(text[next:], isWordRune)
		if len(after) == len(text)-next {
			return end
		}
		end = len(text) - len(after)
		next = len(text) - len(strings.TrimLeft(after, "-"))
		if strings.HasPrefix(after, ".") || strings.HasPrefix(after, "+") {
			next++
		}
	}
}

func isWordRune(r rune) bool {
	return r == '_' || r == '*' || r == '/' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// symbol reads a word or a quoted string. The scanner must see one.
func (s *scanner) symbol() (*node, error) {
	n := &node{kind: nodeString, at: s.position}
	if n.text = s.word(); n.text != "" {
		n.kind = nodeWord
		return n, nil
	}
	quote := s.source[s.offset : s.offset+1]
	s.offset++
	var text []byte
	for !s.accept(quote) {
		switch {
		case s.rest() == "":
			return nil, n.at.errorf(ErrSyntax, "this string has no closing %s", quote)
		case quote == `"` && s.sees(`\`):
			b, err := s.escape()
			if err != nil {
				return nil, err
			}
			text = append(text, b)
		default:
			text = append(text, s.source[s.offset])
			s.offset++
		}
	}
	n.text = string(text)
	return n, nil
}

func (s *scanner) escape() (byte, error) {
	code := s.rest()[1:]
	if len(code) >= 3 && code[0] == 'x' {
		if b, err := strconv.ParseUint(code[1:3], 16, 8); err == nil {
			s.offset += len(`\x00`)
			return byte(b), nil
		}
	}
	if code != "" {
		if i := strings.IndexByte(escapeLetters, code[0]); i >= 0 {
			s.offset += len(`\n`)
			return escapedBytes[i], nil
		}
	}
	return 0, s.errorf(ErrSyntax, "unknown escape; double the backslash, or use single quotes")
}
