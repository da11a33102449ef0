package tree_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

func newStore(tb testing.TB) *store.DB {
	tb.Helper()
	db, err := store.Create(tb.TempDir())
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, db.Close()) })
	return db
}

// A world is the changes that some branches share.
type world struct {
	t      require.TestingT
	forest *tree.Forest
	clock  int64
	// changes holds each change as another replica receives it.
	changes map[change.ID]*change.Change
}

func newWorld(t require.TestingT, batch *store.Batch) *world {
	name := func(key identity.KeyID) string { return string(bytes.TrimRight(key[:], "\x00")) }
	forest := &tree.Forest{Store: record.NewStore(batch, &record.Cache{}), Name: name}
	return &world{t: t, forest: forest, changes: map[change.ID]*change.Change{}}
}

// start returns a branch whose one change adds files, given as path and text in turn.
func start(tb testing.TB, files ...string) *branch {
	tb.Helper()
	batch := newStore(tb).Begin(tb.Context())
	tb.Cleanup(batch.Close)
	return newWorld(tb, batch).empty().write(files...)
}

// A branch is one person's state.
type branch struct {
	*world
	tree.Tree
	signer identity.KeyID
	log    []*change.Change
}

func (w *world) empty() *branch {
	return (&branch{world: w, Tree: tree.Tree{Forest: w.forest}}).fork("owner")
}

func (b *branch) fork(name string) *branch {
	fork := &branch{world: b.world, Tree: b.Tree, log: slices.Clip(b.log)}
	copy(fork.signer[:], name)
	return fork
}

func (b *branch) last() change.ID { return b.log[len(b.log)-1].ID }

// sign returns a change as its author holds it, and as others receive it.
func (b *branch) sign(edits []change.Edit) (own, received *change.Change, err error) {
	b.clock++
	own = &change.Change{Author: b.signer, Time: b.clock, Edits: edits}
	body, err := own.Body()
	if err != nil {
		return nil, nil, err
	}
	own.Bind(change.ID(identity.Signed{Body: body, Signer: b.signer}.ID(change.Domain)), b.signer)
	received, err = change.Decode(own.ID, b.signer, body)
	return own, received, err
}

// commit records a draft, and reports whether it changed anything.
func (b *branch) commit(d *tree.Draft) (changed bool, remarked []tree.Entry) {
	edits, err := d.Edits()
	require.NoError(b.t, err)
	if len(edits) == 0 {
		return false, nil
	}
	own, received, err := b.sign(edits)
	require.NoError(b.t, err)
	b.Tree, err = b.Apply([]*change.Change{own})
	require.NoError(b.t, err)
	remarked, err = d.Check(b.Tree)
	require.NoError(b.t, err)
	b.log, b.changes[own.ID] = append(b.log, received), received
	return true, remarked
}

func (b *branch) receive(changes ...*change.Change) *branch {
	var err error
	b.Tree, err = b.Apply(changes)
	require.NoError(b.t, err)
	b.log = append(b.log, changes...)
	return b
}

func (b *branch) lacking(changes []*change.Change) []*change.Change {
	have := map[change.ID]bool{}
	for _, c := range b.log {
		have[c.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c *change.Change) bool { return have[c.ID] })
}

// union adds the changes of other branches, and settles nothing.
func (b *branch) union(others ...*branch) *branch {
	for _, other := range others {
		b.receive(b.lacking(other.log)...)
	}
	return b
}

func (b *branch) settle() (changed bool) {
	d, err := b.Settle()
	require.NoError(b.t, err)
	changed, _ = b.commit(d)
	return changed
}

func (b *branch) merge(others ...*branch) *branch {
	b.union(others...).settle()
	return b
}

func (b *branch) entry(path string) tree.Entry {
	e, err := b.Lookup(path)
	require.NoError(b.t, err)
	return e
}

func (b *branch) text(e tree.Entry) string {
	var text bytes.Buffer
	require.NoError(b.t, b.Copy(&text, e))
	return text.String()
}

func (b *branch) read(path string) string { return b.text(b.entry(path)) }

// A file is what a workspace holds at a path.
type file struct {
	mode content.Mode
	text string
}

func (f file) String() string { return fmt.Sprintf("%.3s %q", f.mode, f.text) }

func regular(text string) file { return file{content.Regular, text} }

func (f file) at(path string) tree.Working {
	return tree.Working{Path: path, Mode: f.mode, Data: []byte(f.text)}
}

func (b *branch) files() map[string]file {
	files := map[string]file{}
	for e, err := range b.Under("") {
		require.NoError(b.t, err)
		files[e.Path] = file{e.Mode, b.text(e)}
	}
	return files
}

func (b *branch) stage(d *tree.Draft, from string, w tree.Working) {
	if old := b.entry(from); old.Exists() {
		held, err := d.Modify(old, w)
		require.NoError(b.t, err)
		require.Empty(b.t, held)
	} else {
		require.NoError(b.t, d.Add(w))
	}
}

// write commits files, given as path and text in turn.
func (b *branch) write(files ...string) *branch {
	d := b.Draft()
	for pair := range slices.Chunk(files, 2) {
		b.stage(d, pair[0], regular(pair[1]).at(pair[0]))
	}
	b.commit(d)
	return b
}

func (b *branch) put(from string, w tree.Working) *branch {
	d := b.Draft()
	b.stage(d, from, w)
	b.commit(d)
	return b
}

func (b *branch) rename(from, to string) *branch {
	return b.put(from, file{b.entry(from).Mode, b.read(from)}.at(to))
}

func (b *branch) chmod(path string, mode content.Mode) *branch {
	return b.put(path, file{mode, b.read(path)}.at(path))
}

func (b *branch) remove(path string) *branch {
	d := b.Draft()
	require.NoError(b.t, d.Delete(b.entry(path)))
	b.commit(d)
	return b
}

func (b *branch) resolve(path string, f file) *branch {
	d := b.Draft()
	held, err := d.Resolve(b.entry(path), f.at(path))
	require.NoError(b.t, err)
	require.Empty(b.t, held)
	b.commit(d)
	return b
}

func (b *branch) conflicts() []tree.Conflict {
	conflicts, err := b.Conflicts()
	require.NoError(b.t, err)
	return conflicts
}

func (b *branch) sideText(side tree.Side) string {
	if side.Opaque == nil {
		return side.Text
	}
	data, err := b.Blob(side.Opaque.ID)
	require.NoError(b.t, err)
	return string(data)
}

// label is what markers call the branch's last change.
func (b *branch) label() string { return fmt.Sprintf("%.12s (%s)", b.last(), b.Name(b.signer)) }

// A picture is all that a user can see of a state.
type picture struct {
	Files     map[string]file
	Conflicts []tree.Conflict
	Hash      [32]byte
}

func (b *branch) picture() picture {
	p := picture{Files: b.files(), Conflicts: b.conflicts()}
	var err error
	p.Hash, b.Tree, err = b.Hash()
	require.NoError(b.t, err)
	return p
}

// closure returns a change after all that it depends on.
func (b *branch) closure(id change.ID) []*change.Change {
	needed := map[change.ID]bool{id: true}
	for _, c := range slices.Backward(b.log) {
		if needed[c.ID] {
			for _, dep := range c.Deps {
				needed[dep] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(b.log), func(c *change.Change) bool { return !needed[c.ID] })
}
