package revset

// An Expression is a parsed revset. It is immutable, so it can be evaluated
// many times and concurrently.
type Expression struct {
	root *node
}

type nodeKind uint8

// Operators come first, from the loosest binding to the tightest. Chains are
// flat, so that a long one costs no stack.
const (
	nodeUnion        nodeKind = iota // args, with the operators between them in text
	nodeIntersection                 // the same, for & and ~
	nodeNot                          // ~args[0]
	nodeRange                        // args[0] text args[1]
	nodePattern                      // text:args[0]
	nodeSteps                        // args[0], then the run of - and + in text
	nodeWord                         // text, which may be an alias
	nodeString                       // "text"
	nodeRemote                       // text@remote
	nodeCurrent                      // @
	nodeCall                         // text(args)
	nodeKeyword                      // text=args[0], in a call
	nodeOmitted                      // the open end of a range
)

type node struct {
	kind   nodeKind
	text   string
	remote string
	args   []*node
	at     position
}

// subtracts reports whether operand i of an intersection follows a ~.
func (n *node) subtracts(i int) bool { return i > 0 && n.text[i-1] == '~' }

// literal returns the text of a node that is used as a string.
func (n *node) literal() (string, error) {
	switch n.kind {
	case nodeWord, nodeString:
		return n.text, nil
	case nodeRemote: // an e-mail address
		return n.text + "@" + n.remote, nil
	default:
		return "", n.at.errorf(ErrInvalid, "expected a string; put it in quotes if it holds an operator")
	}
}
