package tomlerr

import (
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxKeys is the most keys in a file, where each part of a dotted one counts.
// The decoder compares each key of an inline table with all before it.
const maxKeys = 10_000

// FirstUnknown returns the first key that known refuses, and its line. It stands in for
// the decoder's strict mode, which copies the text for each unknown key that it meets.
// It stops quietly at a syntax error, which the decoder reports.
func FirstUnknown(text []byte, known func(key []string) bool) (key []string, line int, err error) {
	s := search{known: known}
	var table []string
	for s.parser.Reset(text); !s.done() && s.parser.NextExpression(); {
		if node := s.parser.Expression(); node.Kind == unstable.KeyValue {
			s.visit(table, node)
		} else {
			table = s.key(nil, node)
		}
	}
	if s.keys > maxKeys {
		return nil, 0, fmt.Errorf("it has more than %d keys", maxKeys)
	}
	return s.unknown, s.line, nil
}

type search struct {
	parser     unstable.Parser
	known      func([]string) bool
	unknown    []string
	keys, line int
}

func (s *search) done() bool { return s.unknown != nil || s.keys > maxKeys }

// key returns the whole key of a table's header or a key-value pair.
func (s *search) key(table []string, node *unstable.Node) []string {
	key := table // what it overwrites is a key that has been judged
	var last unstable.Range
	for parts := node.Key(); s.keys <= maxKeys && parts.Next(); s.keys++ {
		key, last = append(key, string(parts.Node().Data)), parts.Node().Raw
	}
	if !s.done() && !s.known(key) {
		s.unknown, s.line = slices.Clone(key), s.parser.Shape(last).Start.Line
	}
	return slices.Grow(key, 1)
}

func (s *search) visit(table []string, node *unstable.Node) {
	if node.Kind == unstable.KeyValue {
		table, node = s.key(table, node), node.Value()
	}
	for children := node.Children(); !s.done() && children.Next(); {
		s.visit(table, children.Node())
	}
}
