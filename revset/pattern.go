package revset

import (
	"slices"
	"strings"
)

// A pattern is one kind:value argument. The kind is empty for a bare string.
type pattern struct {
	kind   string
	value  string
	quoted bool
	at     position
}

// A dialect compiles the patterns for one sort of thing.
type dialect[T any] func(pattern) (func(T) bool, error)

// matcher compiles argument i. One that is left out matches everything.
func matcher[T any](c *call, i int, compile dialect[T]) func(T) bool {
	if i < len(c.args) && c.args[i] != nil {
		if match, err := compile.expression(c.args[i]); !c.failed(err) {
			return match
		}
	}
	return func(T) bool { return true }
}

// expression compiles patterns that are joined by |, & and ~.
func (compile dialect[T]) expression(n *node) (func(T) bool, error) {
	if n.kind != nodeUnion && n.kind != nodeIntersection && n.kind != nodeNot {
		p := pattern{at: n.at}
		if n.kind == nodePattern {
			p.kind, n = n.text, n.args[0]
		}
		var err error
		if p.value, err = n.literal(); err != nil {
			return nil, err
		}
		p.quoted = n.kind == nodeString
		return compile(p)
	}
	operands := make([]func(T) bool, len(n.args))
	for i, arg := range n.args {
		var err error
		if operands[i], err = compile.expression(arg); err != nil {
			return nil, err
		}
	}
	if n.kind == nodeUnion {
		return func(subject T) bool {
			return slices.ContainsFunc(operands, func(match func(T) bool) bool { return match(subject) })
		}, nil
	}
	return func(subject T) bool {
		for i, match := range operands {
			if unwanted := n.kind == nodeNot || n.subtracts(i); match(subject) == unwanted {
				return false
			}
		}
		return true
	}, nil
}

// withKind gives a bare string its default kind.
func (p pattern) withKind(kind string) pattern {
	if p.kind == "" {
		p.kind = kind
	}
	return p
}

// caseRule splits off the -i of a kind, and returns what to apply to both
// sides of a comparison.
func (p pattern) caseRule() (kind string, fold func(string) string) {
	if kind, ignoreCase := strings.CutSuffix(p.kind, "-i"); ignoreCase {
		// Upper case first, for letters with two lower-case forms.
		return kind, func(text string) string { return strings.ToLower(strings.ToUpper(text)) }
	}
	return p.kind, func(text string) string { return text }
}

// unknownKind takes the known kinds separated by spaces.
func (p pattern) unknownKind(known string) error {
	kinds := strings.Fields(known)
	kind, ignoreCase := strings.CutSuffix(p.kind, "-i")
	near := nearest(kind, kinds)
	if near != "" && near != kind && ignoreCase {
		near += "-i"
	}
	return p.at.errorf(ErrInvalid, "no pattern kind %q here, only %s", p.kind, strings.Join(kinds, ", ")).suggesting(near)
}
