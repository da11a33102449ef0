package gitconfig

import "strings"

// A parser reads the syntax of git-config(1).
type parser struct {
	text string // ends in a newline
	at   int
}

// parse returns a file's settings, or the number of the line that is wrong.
func parse(text string) (settings []setting, badLine int) {
	p := parser{text: strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n") + "\n"}
	var section string
	for p.at < len(p.text) {
		start, ok := p.at, true
		switch c := p.peek(); {
		case isSpace(c) || c == '\n':
			p.at++
		case c == '#' || c == ';':
			p.skipComment()
		case c == '[':
			section, ok = p.section()
		case isLetter(c):
			s := setting{key: section + "." + strings.ToLower(p.while(isKeyByte))}
			s.value, ok = p.value()
			settings = append(settings, s)
		default:
			ok = false
		}
		if !ok {
			return nil, strings.Count(p.text[:start], "\n") + 1
		}
	}
	return settings, 0
}

func isSpace(c byte) bool   { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool  { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isKeyByte(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' || c == '-' }

func (p *parser) peek() byte { return p.text[min(p.at, len(p.text)-1)] }

func (p *parser) next() byte {
	c := p.peek()
	p.at++
	return c
}

func (p *parser) while(wanted func(byte) bool) string {
	start := p.at
	for wanted(p.peek()) {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *parser) skipComment() { p.while(func(c byte) bool { return c != '\n' }) }

// section reads [name] or [name "subsection"].
func (p *parser) section() (_ string, ok bool) {
	p.at++
	name := []byte(strings.ToLower(p.while(func(c byte) bool { return isKeyByte(c) || c == '.' })))
	if p.while(isSpace) != "" {
		if p.next() != '"' {
			return "", false
		}
		name = append(name, '.')
		for c := p.next(); c != '"'; c = p.next() {
			if c == '\\' {
				c = p.next()
			}
			if c == '\n' {
				return "", false
			}
			name = append(name, c)
		}
	}
	return string(name), len(name) > 0 && p.next() == ']'
}

// value reads what follows a key. A key on its own is true.
func (p *parser) value() (_ string, ok bool) {
	p.while(isSpace)
	if c := p.next(); c != '=' {
		return "true", c == '\n'
	}
	var value []byte
	var quoted bool
	var end int // of the value, without the spaces after it
	for {
		switch c := p.next(); {
		case c == '\n':
			return string(value[:end]), !quoted
		case !quoted && isSpace(c):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case !quoted && (c == '#' || c == ';'):
			p.skipComment()
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			value = append(value, c)
		case p.peek() == '\n':
			p.at++
		default:
			i := strings.IndexByte(`ntb\"`, p.next())
			if i < 0 {
				return "", false
			}
			value = append(value, "\n\t\b\\\""[i])
		}
		end = len(value)
	}
}
