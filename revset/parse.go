package revset

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Parse reads an expression. It checks only the syntax: names, functions and
// aliases are looked up by [Expression.Evaluate]. Its error is an [*Error].
func Parse(text string) (*Expression, error) {
	root, err := parse(position{source: text})
	if err != nil {
		return nil, err
	}
	return &Expression{root}, nil
}

type parser struct {
	scanner
	depth int
}

func parse(start position) (*node, error) {
	if len(start.source) > MaxLength {
		return nil, start.errorf(ErrLimit, "the expression is longer than %d bytes", MaxLength)
	}
	p := parser{scanner: scanner{start}}
	root, err := p.union()
	if err == nil && p.rest() != "" {
		return nil, p.unexpected("an operator")
	}
	return root, err
}

func (p *parser) union() (*node, error) {
	return p.chain(nodeUnion, "|", p.intersection)
}

func (p *parser) intersection() (*node, error) {
	return p.chain(nodeIntersection, "&~", p.negation)
}

// chain reads operands that are joined by any of operators, and the space after them.
func (p *parser) chain(kind nodeKind, operators string, operand func() (*node, error)) (*node, error) {
	var operands []*node
	var between []byte
	for {
		n, err := operand()
		if err != nil {
			return nil, err
		}
		operands = append(operands, n)
		if p.seesAncestorSuffix() {
			return nil, p.errorf(ErrSyntax, "git's ~N has no meaning, since changes do not form a line: give an ID, or latest(@, N) for the N newest; a difference is x ~ y")
		}
		p.skipSpace()
		if p.rest() == "" || strings.IndexByte(operators, p.rest()[0]) < 0 {
			break
		}
		between = append(between, p.rest()[0])
		p.offset++
	}
	if len(operands) == 1 {
		return operands[0], nil
	}
	return &node{kind: kind, text: string(between), args: operands, at: operands[0].at}, nil
}

// seesAncestorSuffix reports git's `x~2`. As a difference, it would be all of x but a change whose ID starts with 2.
func (p *parser) seesAncestorSuffix() bool {
	const longest = 3
	if !p.sees("~") || p.offset == 0 || strings.ContainsRune(" \t\r\n", rune(p.source[p.offset-1])) {
		return false
	}
	after := *p
	after.offset++
	word := after.word()
	return word != "" && len(word) <= longest && strings.Trim(word, "0123456789") == ""
}

func (p *parser) negation() (*node, error) {
	p.skipSpace()
	if at := p.position; p.accept("~") {
		return p.parent(&node{kind: nodeNot, at: at}, p.negation)
	}
	return p.span()
}

// span reads a range, either end of which may be open, or a lone operand.
func (p *parser) span() (*node, error) {
	from := &node{kind: nodeOmitted, at: p.position}
	var err error
	if !p.seesRange() {
		if from, err = p.steps(); err != nil || !p.seesRange() {
			return from, err
		}
	}
	operator := p.rest()[:2]
	p.offset += len(operator)
	to := &node{kind: nodeOmitted, at: p.position}
	if p.seesSymbol() || p.sees("(") || p.sees("@") {
		if to, err = p.steps(); err != nil {
			return nil, err
		}
	}
	return &node{kind: nodeRange, text: operator, args: []*node{from, to}, at: from.at}, nil
}

func (p *parser) seesRange() bool { return p.sees("::") || p.sees("..") }

func (p *parser) steps() (*node, error) {
	n, err := p.primary()
	if err != nil {
		return nil, err
	}
	if run := p.acceptRun("-+"); run != "" {
		return &node{kind: nodeSteps, text: run, args: []*node{n}, at: n.at}, nil
	}
	return n, nil
}

func (p *parser) primary() (*node, error) {
	at := p.position
	switch {
	case p.accept("("):
		n, err := p.nested(p.union)
		if err == nil && !p.accept(")") {
			return nil, p.unexpected(`")"`)
		}
		return n, err
	case p.accept("@"):
		return &node{kind: nodeCurrent, at: at}, nil
	case !p.seesSymbol():
		return nil, p.unexpected("an expression")
	}
	n, err := p.symbol()
	switch {
	case err != nil:
		return nil, err
	case p.accept("@"):
		return p.remote(n)
	case n.kind == nodeWord && p.accept("("):
		return p.call(n)
	case n.kind == nodeWord && !p.seesRange() && p.accept(":"):
		n.kind = nodePattern
		return p.parent(n, p.steps)
	}
	return n, nil
}

func (p *parser) remote(name *node) (*node, error) {
	if !p.seesSymbol() {
		return nil, p.unexpected("the name of a remote")
	}
	remote, err := p.symbol()
	if err != nil {
		return nil, err
	}
	name.kind, name.remote = nodeRemote, remote.text
	return name, nil
}

func (p *parser) call(name *node) (*node, error) {
	name.kind = nodeCall
	for p.skipSpace(); !p.accept(")"); p.skipSpace() {
		if _, err := p.parent(name, p.argument); err != nil {
			return nil, err
		}
		if !p.accept(",") && !p.sees(")") {
			return nil, p.unexpected(`"," or ")"`)
		}
	}
	return name, nil
}

func (p *parser) argument() (*node, error) {
	start := p.position
	keyword := p.word()
	if p.skipSpace(); keyword == "" || !p.accept("=") {
		p.position = start
		return p.union()
	}
	value, err := p.union()
	if err != nil {
		return nil, err
	}
	return &node{kind: nodeKeyword, text: keyword, args: []*node{value}, at: start}, nil
}

// parent reads one more child of n.
func (p *parser) parent(n *node, child func() (*node, error)) (*node, error) {
	arg, err := p.nested(child)
	if err != nil {
		return nil, err
	}
	n.args = append(n.args, arg)
	return n, nil
}

// nested guards every recursion of the parser.
func (p *parser) nested(read func() (*node, error)) (*node, error) {
	if p.depth == MaxNesting {
		return nil, p.errorf(ErrLimit, "the expression nests deeper than %d levels", MaxNesting)
	}
	p.depth++
	defer func() { p.depth-- }()
	return read()
}

func (p *parser) unexpected(wanted string) error {
	if p.rest() == "" {
		return p.errorf(ErrSyntax, "expected %s, found the end", wanted)
	}
	r, _ := utf8.DecodeRuneInString(p.rest())
	message := fmt.Sprintf("expected %s, found %q", wanted, string(r))
	if advice := p.advice(r); advice != "" {
		message += "; " + advice
	}
	return p.errorf(ErrSyntax, "%s", message)
}

// advice explains the habits that people bring from git and from the shell.
func (p *parser) advice(found rune) string {
	before := strings.TrimSpace(p.source[:p.offset])
	afterRange := strings.HasSuffix(before, "..") || strings.HasSuffix(before, "::")
	switch {
	case p.seesRange() || afterRange && p.seesSymbol():
		return "a range takes no spaces, and parentheses inside another range"
	case found == '^':
		return "the dependencies of x are x-"
	case found == '-':
		return "a difference is x ~ y"
	case found == '+':
		return "a union is x | y"
	case found == '!':
		return "a complement is ~x"
	case strings.ContainsRune("&|(),", found):
		return ""
	default:
		return "put a name or pattern in quotes if it holds spaces or punctuation"
	}
}
