package oxygen

import (
	"context"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A BlamedLine is a line of a file, and who wrote it. A conflict marker has no Change.
type BlamedLine struct {
	// Line counts from 1.
	Line int `json:"line"`
	// Text has the line's ending.
	Text string `json:"text"`
	// Change first held the line.
	Change ChangeID `json:"change"`
	// Fold is the change that holds the line now, if the first has been folded.
	Fold ChangeID `json:"fold"`
	// AuthorName is as in [Change].
	AuthorName string `json:"author_name"`
	// Agent is set if an agent wrote the line for them.
	Agent NullString `json:"agent"`
	// Time is as in [Change].
	Time identity.Time `json:"time"`
	// Git is set if the change was imported.
	Git *GitOrigin `json:"git,omitempty"`
}

// BlameOptions say which version of a file to read.
type BlameOptions struct {
	// At is as in [CatOptions].
	At string
}

// Blame says who wrote each line of a committed file, through renames, resolutions and folds.
func (w *Workspace) Blame(ctx context.Context, path string, options BlameOptions) ([]BlamedLine, error) {
	path, err := w.cleanPath(path)
	if err != nil {
		return nil, err
	}
	return work.View(ctx, w.space, func(k *work.Attempt) ([]BlamedLine, error) {
		t, _, err := selection.FileAt(k, path, options.At)
		if err != nil {
			return nil, err
		}
		e, err := t.Lookup(path)
		if err != nil {
			return nil, err
		}
		if !e.Exists() {
			return nil, errkind.New(ErrNotFound, "%q is only one side's name for a file in conflict", path)
		}
		written, isText, err := t.Blame(e)
		if err != nil {
			return nil, err
		}
		if !isText {
			return nil, errkind.New(ErrInvalid, "%q has no lines: it is binary, a link or very large; `oxy log %s` shows who changed it", path, path)
		}
		b := blaming{Attempt: k, writers: map[change.ID]BlamedLine{}, folds: map[change.ID]map[gap.Origin]gap.Origin{}}
		return b.lines(written, e.Nodes[0])
	})
}

type blaming struct {
	*work.Attempt
	writers map[change.ID]BlamedLine
	headers map[change.ID]*history.Header
	// folds maps the lines of each fold to those of its sources. It is nil for other changes.
	folds map[change.ID]map[gap.Origin]gap.Origin
}

func (b *blaming) lines(written []gap.Written, node change.NodeID) ([]BlamedLine, error) {
	if err := b.readHeaders(written); err != nil {
		return nil, err
	}
	lines := make([]BlamedLine, len(written))
	for i, w := range written {
		if w.Origin != (gap.Origin{}) {
			origin, err := b.unfold(w.Origin, node)
			if err == nil {
				lines[i], err = b.writer(origin.Hunk.Change)
			}
			if err != nil {
				return nil, err
			}
			if origin != w.Origin {
				lines[i].Fold = changeID(w.Hunk.Change)
			}
		}
		lines[i].Line, lines[i].Text = i+1, w.Text
	}
	return lines, nil
}

// readHeaders reads those of the lines' changes on all cores: an old file has thousands.
func (b *blaming) readHeaders(written []gap.Written) error {
	ids := lists.Map(written, func(w gap.Written) change.ID { return w.Hunk.Change })
	slices.SortFunc(ids, change.ID.Compare)
	ids = slices.DeleteFunc(slices.Compact(ids), func(id change.ID) bool { return id == change.ID{} })
	headers := make([]history.Header, len(ids))
	err := parallel.For(b.Ctx, len(ids), func(i int) (err error) {
		headers[i], err = b.header(ids[i])
		headers[i].Envelope = nil
		return err
	})
	b.headers = make(map[change.ID]*history.Header, len(ids))
	for i, id := range ids {
		b.headers[id] = &headers[i]
	}
	return err
}

func (b *blaming) header(id change.ID) (history.Header, error) {
	if header := b.headers[id]; header != nil {
		return *header, nil
	}
	n, err := b.Number(id)
	if err != nil {
		return history.Header{}, err
	}
	return b.Header(n)
}

func (b *blaming) writer(id change.ID) (BlamedLine, error) {
	if line, known := b.writers[id]; known {
		return line, nil
	}
	header, err := b.header(id)
	if err != nil {
		return BlamedLine{}, err
	}
	agent, author, err := creditOf(b.Attempt, header.Signer, header.Author)
	b.writers[id] = BlamedLine{Change: changeID(id), AuthorName: author.Name, Agent: agent, Time: header.Written(), Git: gitOrigin(&header)}
	return b.writers[id], err
}

// unfold follows a line of a node into the sources of the fold that holds it.
func (b *blaming) unfold(origin gap.Origin, node change.NodeID) (gap.Origin, error) {
	id := origin.Hunk.Change
	sources, known := b.folds[id]
	if !known {
		b.folds[id] = nil
		header, err := b.header(id)
		if err != nil {
			return origin, err
		}
		if counts, err := folding.Counts(b.Attempt, header); !counts {
			return origin, err
		}
		if sources, err = b.sourceLines(header, node); err != nil {
			return origin, err
		}
		b.folds[id] = sources
	}
	if source, found := sources[origin]; found {
		return source, nil
	}
	return origin, nil
}

// sourceLines matches the file as a fold left it with the file as its sources did.
func (b *blaming) sourceLines(fold history.Header, node change.NodeID) (map[gap.Origin]gap.Origin, error) {
	unfolded, err := selection.Birthplace(b.Attempt, fold.Folds)
	if err != nil {
		return nil, err
	}
	trees, err := b.Trees(fold.Birth, unfolded)
	if err != nil {
		return nil, err
	}
	path, err := trees[0].PlaceOf(node)
	if err != nil {
		return nil, err
	}
	var written [2][]gap.Written
	for i, t := range trees {
		e, err := t.Counterpart(tree.Entry{Path: path, Nodes: []change.NodeID{node}})
		if err != nil || !e.Exists() {
			return nil, err
		}
		if written[i], _, err = t.Blame(e); err != nil {
			return nil, err
		}
		node = e.Nodes[0]
	}
	sources := map[gap.Origin]gap.Origin{}
	for i, match := range tree.Attribute(lists.Map(written[0], func(w gap.Written) string { return w.Text }), written[1]) {
		if own := written[0][i].Origin; own.Hunk.Change == fold.ID && match.Origin != (gap.Origin{}) {
			if sources[own], err = b.unfold(match.Origin, node); err != nil {
				return nil, err
			}
		}
	}
	return sources, nil
}
