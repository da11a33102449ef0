package ignore

import "strings"

// special holds the bytes that do not stand for themselves.
const special = `*?[\`

// A glob matches bytes, not characters, as git does.
type glob struct {
	steps []step
	// What every match starts and ends with. Most paths fail on these.
	prefix, suffix string
}

type step struct {
	op  op
	set byteSet // for oneByte
}

type op uint8

const (
	oneByte  op = iota
	anyName     // "*": any bytes but a slash
	anyDirs     // "**/": zero or more directories
	anything    // a final "**"
)

// compile reports false for a malformed pattern, which matches nothing.
func compile(text string) (*glob, bool) {
	g := &glob{
		steps:  make([]step, 0, len(text)),
		prefix: text[:strings.IndexAny(text, special)],
		// The slash after "**" may match nothing.
		suffix: text[strings.LastIndexAny(text, special+"]/")+1:],
	}
	for rest := text; rest != ""; {
		var set byteSet
		ok := true
		switch rest[0] {
		case '*':
			rest = g.addStars(text[:len(text)-len(rest)], rest)
			continue
		case '?':
			set, rest = set.inverse().withoutSlash(), rest[1:]
		case '[':
			set, rest, ok = parseBracket(rest[1:])
		default:
			var b byte
			b, rest, ok = cutByte(rest)
			set.addRange(b, b)
		}
		if !ok {
			return nil, false
		}
		g.steps = append(g.steps, step{set: set})
	}
	return g, true
}

// addStars compiles the stars that rest starts with, and returns what is left.
func (g *glob) addStars(before, rest string) string {
	after := strings.TrimLeft(rest, "*")
	double := len(rest)-len(after) > 1 && (before == "" || strings.HasSuffix(before, "/"))
	switch {
	case double && after == "":
		g.steps = append(g.steps, step{op: anything})
	case double && after[0] == '/':
		g.steps = append(g.steps, step{op: anyDirs})
		return after[1:]
	case double && strings.HasPrefix(after, `\/`):
		// An escaped slash must be there, so this is one or more directories.
		g.steps = append(g.steps, step{op: anyDirs}, step{op: anyName})
	default:
		g.steps = append(g.steps, step{op: anyName})
	}
	return after
}

// cutByte takes one byte, which may be escaped, from a text that is not empty.
func cutByte(text string) (b byte, rest string, ok bool) {
	text = strings.TrimPrefix(text, `\`)
	if text == "" {
		return 0, "", false
	}
	return text[0], text[1:], true
}

// matches only ever returns to the latest "*" and the latest "**/": what an
// earlier one could swallow, they can too. So no pattern takes exponential time.
func (g *glob) matches(path string) bool {
	if !strings.HasSuffix(path, g.suffix) || !strings.HasPrefix(path, g.prefix) {
		return false
	}
	type position struct{ step, path int }
	// A retry position lies after a wildcard, so step 0 means that there is none.
	var at, name, dirs position
	for {
		if at.step == len(g.steps) {
			if at.path == len(path) {
				return true
			}
		} else {
			s := &g.steps[at.step]
			at.step++
			switch {
			case s.op == anything:
				return true
			case s.op == anyName:
				name = at
				continue
			case s.op == anyDirs:
				name, dirs = position{}, at
				continue
			case at.path < len(path) && s.set.has(path[at.path]):
				at.path++
				continue
			}
		}
		if name.step > 0 && name.path < len(path) && path[name.path] != '/' {
			name.path++
			at = name
			continue
		}
		slash := strings.IndexByte(path[dirs.path:], '/')
		if dirs.step == 0 || slash < 0 {
			return false
		}
		dirs.path += slash + 1
		at, name = dirs, position{}
	}
}
