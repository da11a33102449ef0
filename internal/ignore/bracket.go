package ignore

import "strings"

type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

func (s *byteSet) addRange(low, high byte) {
	for b := int(low); b <= int(high); b++ {
		s[b/64] |= 1 << (b % 64)
	}
}

func (s byteSet) inverse() byteSet { return byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func (s byteSet) withoutSlash() byteSet {
	s[0] &^= 1 << '/'
	return s
}

// parseBracket reads an expression such as "[!a-z[:digit:]]" from after its "[".
func parseBracket(text string) (set byteSet, rest string, ok bool) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	// The first member may be "]".
	for rest, ok = set.addMember(text); ok && !strings.HasPrefix(rest, "]"); {
		rest, ok = set.addMember(rest)
	}
	if !ok {
		return set, "", false
	}
	if negated {
		set = set.inverse()
	}
	return set.withoutSlash(), rest[1:], true
}

// addMember adds the class, range or byte that text starts with.
func (s *byteSet) addMember(text string) (rest string, ok bool) {
	if inner, ok := strings.CutPrefix(text, "[:"); ok {
		inner, rest, closed := strings.Cut(inner, "]")
		if name, isClass := strings.CutSuffix(inner, ":"); isClass && closed {
			ranges := classRanges(name)
			for i := 0; i < len(ranges); i += 2 {
				s.addRange(ranges[i], ranges[i+1])
			}
			return rest, ranges != ""
		}
	}
	low, rest, ok := cutByte(text)
	s.addRange(low, low) // even if it starts a range that runs backwards
	if len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
		var high byte
		high, rest, ok = cutByte(rest[1:])
		s.addRange(low, high)
	}
	return rest, ok
}

// classRanges returns the first and last byte of each range in a POSIX class.
func classRanges(name string) string {
	for _, class := range [...][2]string{
		{"alnum", "09AZaz"},
		{"alpha", "AZaz"},
		{"blank", "\t\t  "},
		{"cntrl", "\x00\x1f\x7f\x7f"},
		{"digit", "09"},
		{"graph", "!~"},
		{"lower", "az"},
		{"print", " ~"},
		{"punct", "!/:@[`{~"},
		{"space", "\t\n\r\r  "}, // git leaves out the vertical tab and the form feed
		{"upper", "AZ"},
		{"xdigit", "09AFaf"},
	} {
		if class[0] == name {
			return class[1]
		}
	}
	return ""
}
