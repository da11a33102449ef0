package policy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// fieldLines knows the line of each field in a policy's TOML, which the decoder
// forgets. It also finds unknown fields, since the decoder ignores letter case.
type fieldLines struct {
	lines   map[fieldAt]int
	unknown *InvalidError // the first, or else a rule too many

	text         []byte
	offset, line int // how far lines have been counted
	rules, roles int // how many have begun
}

type fieldAt struct {
	rule, role int
	field      string
}

// locateFields stops quietly at a syntax error, which the decoder reports.
func locateFields(text []byte) *fieldLines {
	f := &fieldLines{lines: map[fieldAt]int{}, text: text, line: 1}
	var parser unstable.Parser
	var table string
	for parser.Reset(text); f.unknown == nil && parser.NextExpression(); {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			f.visit(table, node)
			continue
		}
		table = f.path("", node)
		if node.Kind == unstable.ArrayTable {
			f.beginRule(table)
		}
		f.note(table)
	}
	return f
}

func (f *fieldLines) visit(table string, keyValue *unstable.Node) {
	path := f.path(table, keyValue)
	f.note(path)
	value := keyValue.Value()
	for children := value.Children(); f.unknown == nil && children.Next(); {
		switch child := children.Node(); {
		case value.Kind == unstable.InlineTable:
			f.visit(path, child)
		case (path == "rules" || path == "roles") && child.Kind == unstable.InlineTable:
			f.advance(child)
			f.beginRule(path)
			for fields := child.Children(); fields.Next(); {
				f.visit(path, fields.Node())
			}
		}
	}
}

// path returns the dotted name of a node's key, and advances to its line.
func (f *fieldLines) path(table string, node *unstable.Node) string {
	var names []string
	if table != "" {
		names = append(names, table)
	}
	for parts := node.Key(); parts.Next(); {
		f.advance(parts.Node())
		names = append(names, string(parts.Node().Data))
	}
	return strings.Join(names, ".")
}

func (f *fieldLines) advance(node *unstable.Node) {
	if offset := int(node.Raw.Offset); offset > f.offset {
		f.line += bytes.Count(f.text[f.offset:offset], []byte("\n"))
		f.offset = offset
	}
}

func (f *fieldLines) beginRule(table string) {
	switch table {
	case "rules":
		f.rules++
		f.lines[fieldAt{rule: f.rules}] = f.line
	case "roles":
		f.roles++
		f.lines[fieldAt{role: f.roles}] = f.line
	}
	if f.unknown == nil && max(f.rules, f.roles) > MaxRules {
		f.unknown = &InvalidError{Line: f.line, Field: table, Reason: fmt.Sprintf("number more than %d", MaxRules)}
	}
}

func (f *fieldLines) note(path string) {
	at, known := fieldAt{field: path}, []string{"roots", "root_threshold", "rules", "roles"}
	if field, inRule := strings.CutPrefix(path, "rules."); inRule {
		at, known = fieldAt{rule: f.rules, field: field}, []string{
			"pattern", "keys", "threshold", "require", "delegates", "approvals", "receipts", "runners", "rewrite",
			"agent_work", "agent_work.approvals", "agent_work.receipts",
			"agent_resolutions", "agent_resolutions.approvals", "agent_resolutions.receipts",
		}
	} else if field, inRole := strings.CutPrefix(path, "roles."); inRole {
		at, known = fieldAt{role: f.roles, field: field}, []string{"pattern", "replace", "owners", "keys"}
	}
	f.lines[at] = f.line
	if f.unknown == nil && !slices.Contains(known, at.field) {
		reason := fmt.Sprintf("unknown field %.40q: the fields here are %s", at.field, strings.Join(known, ", "))
		f.unknown = &InvalidError{Line: f.line, Rule: at.rule, Role: at.role, Reason: reason}
	}
}

// find falls back on the start of the rule, or of the file, for a missing field.
func (f *fieldLines) find(at fieldAt) int {
	if line, ok := f.lines[at]; ok {
		return line
	}
	return max(f.lines[fieldAt{rule: at.rule, role: at.role}], 1)
}
