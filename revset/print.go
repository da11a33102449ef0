package revset

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// String returns text that parses to the same expression, with regular spacing
// and quoting.
func (e *Expression) String() string {
	var p printer
	p.print(e.root, nodeUnion)
	if p.Len() > MaxLength { // the added spaces would stop it from parsing
		return e.root.at.source
	}
	return p.String()
}

// Quote returns text as a string of the language, for building an expression
// around a name. A quoted name is never taken for an alias or an operator.
func Quote(text string) string {
	quoted := []byte{'"'}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch i := strings.IndexByte(escapedBytes, text[0]); {
		case i >= 0:
			quoted = append(quoted, '\\', escapeLetters[i])
		case size == 1 && !unicode.IsPrint(r), size == 1 && r == utf8.RuneError:
			quoted = fmt.Appendf(quoted, `\x%02x`, text[0])
		default:
			quoted = append(quoted, text[:size]...)
		}
		text = text[size:]
	}
	return string(append(quoted, '"'))
}

func quoteIfNeeded(name string) string {
	if name != "" && wordLength(name) == len(name) {
		return name
	}
	return Quote(name)
}

type printer struct {
	strings.Builder
}

// print writes n, in parentheses if it binds more loosely than loosest.
func (p *printer) print(n *node, loosest nodeKind) {
	if n.kind < loosest {
		p.WriteString("(")
		defer p.WriteString(")")
	}
	switch n.kind {
	case nodeUnion, nodeIntersection:
		for i, operand := range n.args {
			if i > 0 {
				p.WriteString(" " + n.text[i-1:i] + " ")
			}
			p.print(operand, n.kind+1)
		}
	case nodeNot:
		p.WriteString("~")
		p.print(n.args[0], nodeNot)
	case nodeRange:
		p.print(n.args[0], nodePattern)
		p.WriteString(n.text)
		p.print(n.args[1], nodePattern)
	case nodePattern:
		p.WriteString(n.text + ":")
		p.print(n.args[0], nodePattern)
	case nodeSteps:
		p.print(n.args[0], nodeWord)
		p.WriteString(n.text)
	case nodeWord:
		p.WriteString(n.text)
	case nodeString:
		p.WriteString(Quote(n.text))
	case nodeRemote, nodeCurrent:
		p.WriteString(n.ref().String())
	case nodeCall:
		p.WriteString(n.text + "(")
		for i, arg := range n.args {
			if i > 0 {
				p.WriteString(", ")
			}
			p.print(arg, nodeUnion)
		}
		p.WriteString(")")
	case nodeKeyword:
		p.WriteString(n.text + "=")
		p.print(n.args[0], nodeUnion)
	case nodeOmitted:
	}
}
