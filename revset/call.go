package revset

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A builtin is a function of the language.
type builtin struct {
	// usage gives the name and the parameters, and calls are checked against it.
	// Optional parameters are in brackets, and "..." allows any number.
	usage string
	plan  func(*call) *plan
}

func (b builtin) name() string { return b.usage[:strings.IndexByte(b.usage, '(')] }

func (b builtin) parameters() []string {
	return strings.FieldsFunc(b.usage[len(b.name()):], func(r rune) bool { return strings.ContainsRune("(, )", r) })
}

// arrange returns the arguments of n by position, with nil for those left out.
func (b builtin) arrange(n *node) ([]*node, error) {
	parameters := b.parameters()
	args := make([]*node, len(parameters))
	if strings.Contains(b.usage, "...") {
		parameters, args = nil, make([]*node, len(n.args))
	}
	for i, arg := range n.args {
		at := arg.at
		if arg.kind == nodeKeyword {
			i = slices.IndexFunc(parameters, func(p string) bool { return strings.Trim(p, "[]") == arg.text })
			if i < 0 {
				return nil, at.errorf(ErrInvalid, "no parameter %q in %s", arg.text, b.usage)
			}
			arg = arg.args[0]
		}
		if i >= len(args) || args[i] != nil {
			return nil, at.errorf(ErrInvalid, "too many arguments for %s", b.usage)
		}
		args[i] = arg
	}
	for i, parameter := range parameters {
		if args[i] == nil && parameter[0] != '[' {
			return nil, n.at.errorf(ErrInvalid, "too few arguments for %s", b.usage)
		}
	}
	return args, nil
}

// A call reads the arguments of a builtin. After a mistake its methods return
// placeholders, and the plan that is made from them is dropped.
type call struct {
	*scope
	node *node
	args []*node
	err  error
}

func (s *scope) call(n *node) (*plan, error) {
	i := slices.IndexFunc(s.builtins, func(b builtin) bool { return b.name() == n.text })
	if i < 0 {
		return nil, s.unknownFunction(n)
	}
	args, err := s.builtins[i].arrange(n)
	if err != nil {
		return nil, err
	}
	c := &call{scope: s, node: n, args: args}
	p := s.builtins[i].plan(c)
	return p, c.err
}

func (s *scope) functionNames() []string {
	names := s.aliases.names(nodeCall)
	for _, b := range s.builtins {
		names = append(names, b.name())
	}
	return names
}

func (s *scope) unknownFunction(n *node) error {
	near := nearest(n.text, s.functionNames())
	switch n.text { // Jujutsu's names for what has another here
	case "author_date", "committer_date":
		near = "date"
	case "author_name", "author_email":
		near = "author"
	case "committer":
		near = "signed_by"
	case "subject":
		near = "description"
	case "visible_heads":
		near = "heads(all())"
	case "root":
		near = "roots(all())"
	}
	if slices.Contains(s.aliases.names(nodeWord), n.text) {
		near = n.text + " without parentheses"
	}
	return n.at.errorf(ErrInvalid, "no function %q", n.text).suggesting(near)
}

// failed notes err if it is the first, and reports whether there has been one.
func (c *call) failed(err error) bool {
	if c.err == nil {
		c.err = err
	}
	return c.err != nil
}

func (c *call) checked(p *plan, err error) *plan {
	if c.failed(err) {
		return none()
	}
	return p
}

func (c *call) set(i int) *plan { return c.checked(c.plan(c.args[i])) }

// number reads a depth or a count, which is always the second argument.
func (c *call) number(omitted int) int {
	arg := c.args[1]
	if arg == nil {
		return omitted
	}
	text, _ := arg.literal()
	number, err := strconv.Atoi(text)
	if err != nil || number < 0 {
		c.failed(arg.at.errorf(ErrInvalid, "expected a number from 0 up"))
	}
	return number
}

func (c *call) history() History {
	history, ok := c.view.(History)
	if !ok {
		c.failed(c.node.at.errorf(errors.ErrUnsupported, "%s() is not available here", c.node.text))
	}
	return history
}
