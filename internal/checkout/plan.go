package checkout

import (
	"context"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/conflict"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// A Manner says what a move does about files that hold something unexpected.
type Manner int

const (
	// Careful merges edits, and gives a *BlockedError for untracked files in the way.
	Careful Manner = iota
	// Insistent merges edits, and renames untracked files that are in the way.
	// It is for a move that can no longer be refused.
	Insistent
	// Sparing leaves such files exactly as they are.
	Sparing
)

// Plan looks at the files, and collects the edits that the move touches as
// blobs. It reports whether it found any. Only Insistent changes a file.
func (m *Move) Plan(ctx context.Context, manner Manner) (edited bool, err error) {
	updates := m.updates()
	findings, err := m.files.Survey(ctx, updates)
	if err != nil {
		return false, err
	}
	var blocked []string
	var dirty, spared, matched []worktree.Finding
	for i, f := range findings {
		u := updates[i]
		expected := f.Reason == "" && (f.Found == u.From || f.Found == u.To)
		torn := false
		if m.Resumed && !expected {
			if torn, err = m.isTorn(ctx, f); err != nil {
				return false, err
			}
		}
		switch {
		case torn:
			if err := m.overwrite(ctx, f.Path); err != nil {
				return false, err
			}
		case expected && !u.To.Exists() && !f.Found.Exists() && manner != Sparing && !m.Resumed:
			// Both took the file from here, but the move may be taking it somewhere.
			if there, err := m.destination(*m.steps[f.Path], nil); err != nil {
				return false, err
			} else if there.to.Path != f.Path {
				dirty = append(dirty, f)
			} else {
				matched = append(matched, f)
			}
		case expected && f.Found == u.To && f.Obstacle == "":
			matched = append(matched, f)
		case f.Reason == worktree.Folded || expected && f.Obstacle == "":
		case f.Reason == worktree.Changing:
			return false, &worktree.SkipError{Skip: worktree.Skip{Path: f.Path, Reason: f.Reason}}
		case manner == Sparing:
			spared = append(spared, f)
		case f.Reason == worktree.Unreadable && manner == Careful:
			return false, &BlockedError{Paths: []string{f.Path}, Unreadable: true}
		case f.Obstacle != "":
			blocked = append(blocked, f.Obstacle)
		case f.Reason != "" || !u.From.Exists():
			blocked = append(blocked, f.Path)
		default:
			dirty = append(dirty, f)
		}
	}
	if len(blocked) > 0 {
		if blocked = lists.Set(blocked); manner == Careful {
			return false, &BlockedError{Paths: blocked}
		}
		return m.clearTheWay(ctx, blocked)
	}
	crlf, err := m.keptWithCRLF(lists.Map(slices.Concat(dirty, spared), func(f worktree.Finding) tree.Entry { return m.steps[f.Path].from })...)
	if err != nil {
		return false, err
	}
	for _, f := range spared {
		if plain, ok := crlf[f.Path]; ok && plain == m.steps[f.Path].from.File && f.Obstacle == "" {
			dirty = append(dirty, f) // it has no edit to spare
		} else {
			m.set(Edit{Path: f.Path}) // equal ends: nothing to do
		}
	}
	if manner == Careful && !m.Final {
		if err := m.keepMatched(matched); err != nil {
			return false, err
		}
	}
	for _, f := range dirty {
		if err := m.carry(ctx, f.Path, dirty, crlf[f.Path].Exists()); err != nil {
			return false, err
		}
	}
	return len(dirty) > 0, nil
}

// keepMatched records the edits that equal what comes in. They need no writing, but an undo must leave them there.
func (m *Move) keepMatched(matched []worktree.Finding) error {
	for _, f := range matched {
		if to := m.steps[f.Path].to; m.edits[f.Path] == nil {
			if err := m.keep(Edit{Path: f.Path, Markers: m.Marked[f.Path]}, to, to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Move) clearTheWay(ctx context.Context, blocked []string) (edited bool, err error) {
	for _, path := range blocked {
		moved, err := m.files.MoveAside(path)
		if err != nil {
			return false, err
		}
		if m.Aside = append(m.Aside, moved); m.steps[path] != nil {
			m.steps[path].from.File = content.File{}
			if e := m.edits[path]; e != nil {
				e.Before = content.File{}
			}
		}
	}
	return m.Plan(ctx, Insistent)
}

// carry merges the edit at a path into where its file is going.
func (m *Move) carry(ctx context.Context, path string, dirty []worktree.Finding, crlf bool) error {
	local, err := Save(ctx, m.files, m.to.Batch, path)
	if err != nil {
		return err
	}
	here := *m.steps[path]
	there, err := m.destination(here, dirty)
	if err != nil {
		return err
	}
	after, markers, clean, err := m.mergeWorking(here.from, tree.Entry{File: local}, there.to, crlf)
	if err != nil {
		return err
	}
	m.noteOutcome(there.to, local, after, clean)
	markers = append(markers, m.Marked[path]...)
	if earlier := m.edits[path]; earlier != nil {
		markers = append(markers, earlier.Markers...)
	}
	if there.to.Path == path {
		return m.keep(Edit{Path: path, Markers: markers}, tree.Entry{File: local}, after)
	}
	if err := m.keep(Edit{Path: path, Markers: markers}, tree.Entry{File: local}, here.to); err != nil {
		return err
	}
	return m.keep(Edit{Path: there.to.Path, Markers: markers}, there.from, after)
}

func (m *Move) noteOutcome(incoming tree.Entry, local content.File, after tree.Entry, clean bool) {
	if clean {
		return
	}
	if m.Conflicts = append(m.Conflicts, incoming.Path); after.File == local {
		m.Disputed = append(m.Disputed, incoming.Path)
	}
}

// A Saved is an edit that an earlier move made, between the trees of that time.
type Saved struct {
	Edit
	From, To tree.Tree
	// Undid says that the earlier move was an undo, so that taking it back carries the edit anew.
	Undid bool
}

// Reverse takes an earlier move's edit back. Where the file has been committed
// differently since, the edit is merged with that.
func (m *Move) Reverse(s Saved) error {
	var entries [4]tree.Entry
	for i, t := range [...]tree.Tree{s.To, m.from, s.From, m.to} {
		var err error
		if entries[i], err = t.Lookup(s.Path); err != nil {
			return err
		}
	}
	left, now, then, coming := entries[0], entries[1], entries[2], entries[3]
	if only, err := m.onlyMovedEnds(s, then, left); only || err != nil {
		return err // Plan takes the file back, with any later edit
	}
	if left.File == now.File {
		now = tree.Entry{File: s.After}
	}
	after, markers := tree.Entry{File: s.Before}, s.Markers
	if then.File != coming.File {
		crlf, err := m.nowWithCRLF(then)
		if crlf && err == nil {
			after, err = WithCRLF(m.to, after)
		}
		if err != nil {
			return err
		}
		merged, more, clean, err := m.mergeWorking(then, after, coming, crlf)
		if err != nil {
			return err
		}
		m.noteOutcome(coming, s.Before, merged, clean)
		after, markers = merged, append(more, markers...)
	} else if s.Undid && s.Before == s.After && s.Before != then.File && left.File != then.File {
		// No marker tells of an edit that stayed as it was because it did not merge.
		merged, _, clean, err := m.merge(left, after, then)
		if err != nil {
			return err
		}
		m.noteOutcome(coming, s.Before, after, clean || merged.File != s.Before)
	}
	return m.keep(Edit{Path: s.Path, Markers: markers}, now, after)
}

// onlyMovedEnds reports whether a saved edit is at one end of a rename, and did no more than keep the file's CRLF.
func (m *Move) onlyMovedEnds(s Saved, then, left tree.Entry) (bool, error) {
	committed, working, other := then, s.Before, s.To
	if left.Exists() {
		committed, working, other = left, s.After, s.From
	}
	if then.Exists() == left.Exists() || s.Before.Exists() == s.After.Exists() || len(committed.Nodes) != 1 {
		return false, nil
	}
	path, err := other.PlaceOf(committed.Nodes[0])
	if path == "" || err != nil {
		return false, err
	}
	if crlf, err := m.nowWithCRLF(committed); !crlf || err != nil {
		return false, err
	}
	committed, err = WithCRLF(m.to, committed)
	return committed.File == working, err
}

// destination follows a file that the move renames, unless the new path has an edit of its own.
func (m *Move) destination(s step, dirty []worktree.Finding) (step, error) {
	if len(s.from.Nodes) != 1 {
		return s, nil
	}
	path, err := m.to.PlaceOf(s.from.Nodes[0])
	_, edited := slices.BinarySearchFunc(dirty, path, func(f worktree.Finding, path string) int { return strings.Compare(f.Path, path) })
	if there := m.steps[path]; there != nil && !edited && m.edits[path] == nil {
		return *there, err
	}
	return s, err
}

// keep records an edit, and makes sure that blobs hold both of its ends.
func (m *Move) keep(e Edit, before, after tree.Entry) error {
	for _, end := range [...]tree.Entry{before, after} {
		if err := Keep(m.to.Batch, m.to, end); err != nil {
			return err
		}
	}
	e.Before, e.After = before.File, after.File
	m.set(e)
	return nil
}

func (m *Move) keptWithCRLF(committed ...tree.Entry) (map[string]content.File, error) {
	if m.HasCRLF == nil {
		return nil, nil
	}
	return m.HasCRLF(committed)
}

// nowWithCRLF is keptWithCRLF for a file of an earlier tree, wherever that file is now.
func (m *Move) nowWithCRLF(e tree.Entry) (_ bool, err error) {
	if len(e.Nodes) == 1 {
		if e.Path, err = m.from.PlaceOf(e.Nodes[0]); e.Path == "" || err != nil {
			return false, err
		}
	}
	crlf, err := m.keptWithCRLF(e)
	return len(crlf) > 0, err
}

// mergeWorking is merge in the line ends that the working file is kept with.
func (m *Move) mergeWorking(base, local, incoming tree.Entry, crlf bool) (after tree.Entry, markers []int, clean bool, err error) {
	for _, e := range [...]*tree.Entry{&base, &incoming} {
		if crlf && err == nil {
			*e, err = WithCRLF(m.to, *e)
		}
	}
	if err != nil || crlf && local.File == base.File {
		return incoming, nil, true, err
	}
	return m.merge(base, local, incoming)
}

// WithCRLF returns a text file that has LF as one with CRLF, which it collects as a blob. Any other stays as it is.
func WithCRLF(t tree.Tree, e tree.Entry) (tree.Entry, error) {
	if !e.Mode.IsFile() || e.Size > content.TextLimit {
		return e, nil
	}
	data, err := t.Bytes(e)
	data, converted := content.WithCRLF(data)
	if err != nil || !converted {
		return e, err
	}
	_, err = t.PutBlob(data)
	return tree.Entry{Path: e.Path, File: content.Describe(e.Mode, data), Markers: e.Markers}, err
}

// merge is the three-way merge of a working file. What cannot be merged stays as the user has it.
func (m *Move) merge(base, local, incoming tree.Entry) (after tree.Entry, markers []int, clean bool, err error) {
	// Markers that were the old tree's are nobody's once that conflict is gone.
	if base.Markers > 0 && base.Markers != incoming.Markers {
		markers = []int{base.Markers}
	}
	// A deleted file that has been edited comes back, since nothing of that edit would show otherwise.
	if !local.Exists() && incoming.File == base.File {
		return local, markers, true, nil
	} else if !local.Exists() {
		return incoming, markers, !incoming.Exists(), nil
	}
	if !incoming.Exists() || !base.Mode.IsFile() || !local.Mode.IsFile() || !incoming.Mode.IsFile() {
		return local, markers, false, nil
	}
	mode := local.Mode
	if mode == base.Mode {
		mode = incoming.Mode
	}
	switch {
	case local.ID == base.ID || local.ID == incoming.ID:
		incoming.Mode = mode
		return incoming, nil, true, nil
	case incoming.ID == base.ID:
		local.Mode = mode
		return local, markers, true, nil
	}
	var texts [3]string
	for i, e := range [...]tree.Entry{base, local, incoming} {
		if e.Size > content.TextLimit {
			return local, markers, false, nil
		}
		data, err := m.to.Bytes(e)
		if err != nil || !content.IsText(data) {
			return local, markers, false, err
		}
		texts[i] = string(data)
	}
	text := conflict.Merge3(texts[0], texts[1], texts[2])
	style := conflict.StyleFor(text)
	lines, blocks := style.Format(text, func(c *conflict.Conflict, side int) string {
		if slices.Contains(c.Sides[side].Sources, 0) {
			return "uncommitted"
		}
		return "incoming"
	})
	if len(blocks) > 0 {
		if markers = append(markers, style.Width); incoming.Markers > 0 {
			markers = append(markers, incoming.Markers)
		}
	}
	data := []byte(strings.Join(lines, ""))
	if len(data) > 0 {
		_, err = m.to.PutBlob(data)
	}
	return tree.Entry{File: content.Describe(mode, data)}, markers, len(blocks) == 0, err
}
