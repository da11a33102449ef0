package revset

import (
	"maps"
	"slices"
	"strings"
)

// An aliasName tells apart the three things that a word can start: a symbol
// (nodeWord), a function (nodeCall) and a pattern (nodePattern).
type aliasName struct {
	kind nodeKind
	text string
}

type alias struct {
	parameters []string
	definition position
	body       *node // parsed on first use, so a broken alias harms only its users
}

// aliases holds the overloads of each name.
type aliases map[aliasName][]*alias

func declareAliases(definitions map[string]string) (aliases, error) {
	declared := aliases{}
	for _, declaration := range slices.Sorted(maps.Keys(definitions)) {
		n, err := parse(position{source: declaration, alias: declaration})
		if err != nil {
			return nil, err
		}
		if n.kind != nodeWord && n.kind != nodeCall && n.kind != nodePattern {
			return nil, n.at.errorf(ErrInvalid, "an alias is declared as name, name(a, b) or name:a")
		}
		a := &alias{definition: position{source: definitions[declaration], alias: declaration}}
		for _, parameter := range n.args {
			if parameter.kind != nodeWord || slices.Contains(a.parameters, parameter.text) {
				return nil, parameter.at.errorf(ErrInvalid, "parameters must be plain names that differ")
			}
			a.parameters = append(a.parameters, parameter.text)
		}
		if other := declared.overload(n); other != nil {
			return nil, n.at.errorf(ErrInvalid, "already declared as %q", other.definition.alias)
		}
		name := aliasName{n.kind, n.text}
		declared[name] = append(declared[name], a)
	}
	return declared, nil
}

// overload returns the alias with the name and the number of arguments of use.
func (d aliases) overload(use *node) *alias {
	for _, a := range d[aliasName{use.kind, use.text}] {
		if len(a.parameters) == len(use.args) {
			return a
		}
	}
	return nil
}

func (d aliases) names(kind nodeKind) []string {
	var names []string
	for name := range d {
		if name.kind == kind {
			names = append(names, name.text)
		}
	}
	slices.Sort(names)
	return names
}

// An expansion is a tree without aliases. Arguments are shared and not copied,
// so terms can be far more than the nodes that were built.
type expansion struct {
	*node
	terms int
}

type expander struct {
	aliases aliases
	active  []*alias
	visited int // bounds the work on arguments that an alias then drops
}

func (x *expander) expand(n *node, bound map[string]expansion) (expansion, error) {
	if x.visited++; x.visited > 2*MaxTerms {
		return expansion{}, tooManyTerms(n)
	}
	if argument, ok := bound[n.text]; ok && n.kind == nodeWord {
		return argument, nil
	}
	args := make([]expansion, len(n.args))
	for i, arg := range n.args {
		var err error
		if args[i], err = x.expand(arg, bound); err != nil {
			return expansion{}, err
		}
	}
	if len(x.aliases[aliasName{n.kind, n.text}]) > 0 {
		return x.substitute(n, args)
	}
	expanded, terms := *n, 1
	if n.kind == nodeSteps { // each turn is another pass over the graph
		terms += strings.Count(n.text, "-+") + strings.Count(n.text, "+-")
	}
	expanded.args = make([]*node, len(args))
	for i, arg := range args {
		expanded.args[i] = arg.node
		terms += arg.terms
	}
	if terms > MaxTerms {
		return expansion{}, tooManyTerms(n)
	}
	return expansion{&expanded, terms}, nil
}

func (x *expander) substitute(use *node, args []expansion) (expansion, error) {
	a := x.aliases.overload(use)
	switch {
	case a == nil:
		declared := x.aliases[aliasName{use.kind, use.text}][0].definition.alias
		return expansion{}, use.at.errorf(ErrInvalid, "wrong number of arguments for the alias %s", declared)
	case slices.Contains(x.active, a):
		return expansion{}, use.at.errorf(ErrInvalid, "the alias %s uses itself", a.definition.alias)
	case len(x.active) == MaxNesting:
		return expansion{}, use.at.errorf(ErrLimit, "aliases nest deeper than %d levels", MaxNesting)
	}
	bound := make(map[string]expansion, len(args))
	for i, arg := range args {
		if arg.kind == nodeKeyword {
			return expansion{}, arg.at.errorf(ErrInvalid, "an alias takes no named arguments")
		}
		bound[a.parameters[i]] = arg
	}
	if a.body == nil {
		var err error
		if a.body, err = parse(a.definition); err != nil {
			return expansion{}, err
		}
	}
	x.active = append(x.active, a)
	defer func() { x.active = x.active[:len(x.active)-1] }()
	return x.expand(a.body, bound)
}

func tooManyTerms(n *node) error {
	return n.at.errorf(ErrLimit, "the expression has more than %d terms, counting those of its aliases", MaxTerms)
}
