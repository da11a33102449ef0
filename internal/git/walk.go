package git

import (
	"context"
	"fmt"
	"io"
	"strings"
)

// A Node is a commit, and those of its parents that a shallow repository has not cut off.
type Node struct {
	ID      ID
	Parents []ID
}

// Ancestry lists a commit and all before it. Each follows its parents, and lines of work are not mixed.
func (r *Repo) Ancestry(ctx context.Context, tip ID) ([]Node, error) {
	out, err := r.Line(ctx, "rev-list", "--topo-order", "--reverse", "--parents", tip.String(), "--")
	if err != nil {
		return nil, err
	}
	var nodes []Node
	for line := range strings.Lines(out) {
		var ids []ID
		for name := range strings.FieldsSeq(line) {
			id, err := ParseID(name)
			if err != nil {
				return nil, err
			}
			ids = append(ids, id)
		}
		if len(ids) > 0 {
			nodes = append(nodes, Node{ids[0], ids[1:]})
		}
	}
	return nodes, nil
}

// Diffs is a stream of the differences of commits from their first parents.
type Diffs struct{ *Process }

// Diffs starts that stream, which the caller must stop.
func (r *Repo) Diffs(ctx context.Context, commits []Node) (Diffs, error) {
	var pairs strings.Builder
	for _, c := range commits {
		if pairs.WriteString(c.ID.String()); len(c.Parents) > 0 {
			pairs.WriteString(" " + c.Parents[0].String())
		}
		pairs.WriteByte('\n')
	}
	p, err := r.Start(ctx, Command{
		Args: diffTree("--stdin", "--root", "--always"), Stdin: strings.NewReader(pairs.String()), Env: []string{"GIT_FLUSH=0"},
	})
	return Diffs{p}, err
}

// Next reads the differences of the next commit.
func (d Diffs) Next(commit ID) ([]Delta, error) {
	if head, err := d.Out.ReadString(0); err != nil {
		return nil, d.Cause(io.ErrUnexpectedEOF)
	} else if head != commit.String()+"\x00" {
		return nil, fmt.Errorf("git diff-tree answered %q", head)
	}
	deltas, err := readDeltas(d.Out)
	// Only the next commit, or a clean end, shows that the list is whole.
	if _, ended := d.Out.Peek(1); ended != nil {
		err = d.Cause(err)
	}
	return deltas, err
}
