package oxygen_test

import (
	"bytes"
	"errors"
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

var forgeries = flag.Int("forgeries", 24, "how many random forged changes to push")

// These types are a change's body as a forger has it: with no check between them and the signature.
type (
	rawBody struct {
		Version uint           `cbor:"0,keyasint"`
		Author  identity.KeyID `cbor:"1,keyasint"`
		Time    int64          `cbor:"2,keyasint"`
		Message string         `cbor:"3,keyasint,omitempty"`
		Deps    []change.ID    `cbor:"4,keyasint,omitempty"`
		Edits   []rawEdit      `cbor:"5,keyasint,omitempty"`
		Folds   []change.ID    `cbor:"6,keyasint,omitempty"`
		Origin  *change.Origin `cbor:"7,keyasint,omitempty"`
	}
	rawEdit struct {
		Node  [2]uint32               `cbor:"0,keyasint"`
		Path  *rawWrite[string]       `cbor:"1,keyasint,omitempty"`
		Mode  *rawWrite[content.Mode] `cbor:"2,keyasint,omitempty"`
		Hunks []rawHunk               `cbor:"3,keyasint,omitempty"`
		Into  *[2]uint32              `cbor:"4,keyasint,omitempty"`
	}
	rawWrite[V string | content.Mode] struct {
		_        struct{} `cbor:",toarray"`
		Value    V
		Replaces []uint32
	}
	rawHunk struct {
		Consumes [][4]uint32   `cbor:"0,keyasint,omitempty"`
		Atoms    uint32        `cbor:"1,keyasint,omitempty"`
		Text     string        `cbor:"2,keyasint,omitempty"`
		Blob     *change.Blob  `cbor:"3,keyasint,omitempty"`
		Needs    [][2]uint32   `cbor:"4,keyasint,omitempty"`
		Settles  [][2]uint32   `cbor:"5,keyasint,omitempty"`
		Chains   [][][4]uint32 `cbor:"6,keyasint,omitempty"`
	}
)

// numbers lists the references and positions in an edit.
func (e *rawEdit) numbers() (all []*uint32) {
	add := func(list []uint32) {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	if add(e.Node[:]); e.Path != nil {
		add(e.Path.Replaces)
	}
	if e.Mode != nil {
		add(e.Mode.Replaces)
	}
	for _, h := range e.Hunks {
		for _, runs := range append([][][4]uint32{h.Consumes}, h.Chains...) {
			for i := range runs {
				add(runs[i][:])
			}
		}
		for _, parts := range [][][2]uint32{h.Needs, h.Settles} {
			for i := range parts {
				add(parts[i][:])
			}
		}
	}
	return all
}

// A forge is a specimen whose remote has the bookmark "topic", and honest changes that could follow there.
// The link "out" leads out of the workspace.
type forge struct {
	*specimen
	honest [][]byte
	known  []change.ID
	blobs  map[content.ID]string
	head   oplog.Target
	move   policy.Move
}

func newForge(tb testing.TB) *forge {
	tb.Helper()
	long := strings.Repeat("a line of text\n", 1<<13)
	g := &forge{blobs: map[content.ID]string{}}
	g.specimen = specimenIn(tb, tb.TempDir(), files{"text": nine, "clash": "base\n", "dir/a": "a\n", "dir/b": nine + "b\n", "binary": "\x00old"})
	f := g.fixture
	g.writeAt(g.at("outside"), files{"kept": "kept\n"})
	require.NoError(tb, os.Symlink("../outside", f.path("out")))
	f.commit(f, files{"text": "0\n" + nine})
	f.branch("rival")
	f.commit(f, files{"clash": "rival\n", "twin": "1\n"})
	f.switchTo("main")
	f.branch("topic")
	f.commit(f, files{"clash": "topic\n", "twin": "1\n"})
	f.commit(f, files{"text": "0\n" + nine + "10\n"})
	g.share()
	f.push("rival")
	pushed := f.push("topic").Bookmarks[0]
	g.known = []change.ID{{1}}
	for _, key := range g.keys(store.Changes) {
		g.known = append(g.known, g.header(key).ID)
	}
	require.NoError(tb, codec.Decode(f.stored(store.Bookmarks, []byte("topic")), &g.head))
	require.NoError(tb, g.head.Move.UnmarshalText([]byte(pushed.Move)))
	var stored trust.Move
	require.NoError(tb, codec.Decode(f.stored(store.Objects, moveKey(g.head.Move)), &stored))
	g.move = must(policy.ParseMove(stored.Envelope.Body))(f)
	require.NoError(tb, must(oxygen.Clone(f.ctx, g.address, g.at("victim"), oxygen.CloneOptions{Options: f.options}))(f).Close())

	keep := func() {
		keys := g.keys(store.Changes)
		g.honest = append(g.honest, must(identity.ParseSigned(g.header(keys[len(keys)-1]).Envelope))(f).Body)
	}
	for _, edits := range []files{
		{"new": "new\n"}, {"text": lines("0 one 2 3 4 6 7 8 9 9 10")}, {"dir/b": gone, "b": nine + "c\n"},
		{"dir/a": gone, "binary": "\x00new"}, {"long": long, "empty": ""},
	} {
		f.commit(f, edits)
		keep()
		f.undo()
		must(f.Restore(f.ctx, []string{"."}, oxygen.RestoreOptions{}))(f)
		for name := range edits {
			if name == "new" || name == "b" || name == "long" || name == "empty" {
				f.write(f, files{name: gone})
			}
		}
	}
	must(f.Merge(f.ctx, "rival", oxygen.MergeOptions{}))(f)
	keep() // it joins the twins
	f.commit(f, files{"clash": "topic\nrival\n"})
	keep()
	for _, text := range []string{long, "new\n", "\x00new", "../outside", "..", "/", "a\x00b", "x\ny", strings.Repeat("\x01", 20)} {
		g.blobs[content.Sum([]byte(text))] = text
	}
	g.stopClock()
	g.frozen = freeze(tb, g.base)
	return g
}

func (g *forge) header(key []byte) (header history.Header) {
	require.NoError(g.t, codec.Decode(g.stored(store.Changes, key), &header))
	return header
}

// Every name that is written where it must not be has "evil" in it.
var forgedPaths = []string{
	"../evil", "dir/../../evil", "/evil", "./evil", "dir//evil", "evil/", "evil\x00", "evil" + strings.Repeat("l", 255),
	".git/evil", ".GIT/evil", "dir/.gIt/evil", ".oxy/evil", ".OXY/evil", ".oxy./evil", ".g\u200cit/evil", "GIT~1/evil", `.git\evil`, ".oxy",
	"out/evil", "out/deep/evil", "OUT/evil", "out", "new", "new/evil", "text/evil", "text", "dir", "dir/a", "\xff\n\x1b",
	strings.Repeat("d/", 100) + "evil", ".gitignore", ".oxy-tmp-evil", "",
}

// A dice is the fuzzer's input, read as choices. When it runs out, each choice is the first.
type dice []byte

func (d *dice) below(n int) (x int) {
	if len(*d) > 0 {
		x, *d = int((*d)[0])%n, (*d)[1:]
	}
	return x
}

func roll[T any](d *dice, among ...T) T { return among[d.below(len(among))] }

func (g *forge) body(i int) *rawBody {
	b := &rawBody{}
	require.NoError(g.t, codec.DecodeCanonical(g.honest[i], b))
	return b
}

func (g *forge) alter(b *rawBody, d *dice) {
	e := &b.Edits[d.below(len(b.Edits))]
	h := &rawHunk{}
	if len(e.Hunks) > 0 {
		h = &e.Hunks[d.below(len(e.Hunks))]
	}
	dep := func() uint32 { return uint32(d.below(len(b.Deps) + 1)) }
	set := func(ids []change.ID) []change.ID {
		return slices.Compact(slices.SortedFunc(slices.Values(ids), change.ID.Compare))
	}
	switch d.below(16) {
	case 0, 1, 2:
		n := roll(d, e.numbers()...)
		*n = roll(d, *n+1, *n-1, 0, 1, 2, 9, 12, math.MaxInt32, math.MaxUint32)
	case 3:
		if len(b.Deps) > 0 {
			b.Deps[d.below(len(b.Deps))] = roll(d, g.known...)
			b.Deps = set(b.Deps)
		}
	case 4, 5:
		if e.Path == nil {
			e.Path = &rawWrite[string]{Replaces: []uint32{e.Node[0]}}
		}
		e.Path.Value = roll(d, forgedPaths...)
	case 6, 7:
		id := roll(d, slices.SortedFunc(maps.Keys(g.blobs), func(a, b content.ID) int { return bytes.Compare(a[:], b[:]) })...)
		h.Text, h.Atoms = "", roll[uint32](d, 1, 1, 1, 2, 1<<13)
		h.Blob = &change.Blob{Kind: change.Kind(d.below(4)), Size: int64(len(g.blobs[id])), ID: id}
	case 8:
		if h.Blob != nil {
			h.Blob.Size += roll[int64](d, 0, 1, -1, 1<<40)
			h.Blob.ID[0] ^= roll[byte](d, 0, 1)
		}
		h.Atoms += roll[uint32](d, 0, 1, math.MaxUint32, 1<<31)
	case 9:
		b.Folds = set(append(b.Folds, roll(d, g.known...)))
	case 10:
		list := roll(d, &h.Needs, &h.Settles)
		*list = append((*list)[:d.below(len(*list)+1)], [2]uint32{dep(), uint32(d.below(2))})
	case 11:
		list := &h.Consumes
		if len(h.Chains) > 0 && d.below(2) == 0 {
			list = &h.Chains[d.below(len(h.Chains))]
		}
		*list = append((*list)[:d.below(len(*list)+1)], [4]uint32{dep(), uint32(d.below(2)), uint32(d.below(4)), uint32(1 + d.below(3))})
	case 12:
		h.Text, h.Blob, h.Atoms = roll(d, "no newline", "x\n", "<<<<<<< x\n"), nil, 1
	case 13: // a new file or link, perhaps above another
		added := g.body(0).Edits[0]
		added.Node[1], added.Path.Value = uint32(len(b.Edits)), roll(d, forgedPaths...)
		if d.below(2) == 0 {
			added.Hunks[0] = rawHunk{Atoms: 1, Blob: &change.Blob{Kind: change.Symlink, Size: 10, ID: content.Sum([]byte("../outside"))}}
		}
		b.Edits = append(b.Edits, added)
	case 14:
		e.Into = &[2]uint32{dep(), uint32(d.below(4))}
		e.Path, e.Mode = &rawWrite[string]{Replaces: []uint32{dep()}}, &rawWrite[content.Mode]{Replaces: []uint32{dep()}}
	case 15:
		b.Time = roll(d, b.Time, b.Time, 0, -1, math.MaxInt64, math.MinInt64)
		b.Origin = roll(d, nil, &change.Origin{
			Commit: strings.Repeat("c", 20), Parents: []change.ID{roll(d, g.known...)}, Includes: set(g.known[:d.below(3)]), Whole: d.below(2) == 0,
		})
	}
}

// outcome works out what the forger's move must say. If the change does not apply, any hash is as good.
func (g *forge) outcome(signed identity.Signed, id change.ID) (added []identity.ID, hash identity.ID) {
	added = []identity.ID{identity.ID(id)}
	c, err := change.Decode(id, signed.Signer, signed.Body)
	if err != nil {
		return added, hash
	}
	db := store.Open(g.at("repo/.oxy"))
	defer db.Close()
	batch := db.Begin(g.ctx)
	defer batch.Close()
	for _, text := range g.blobs {
		must(batch.PutBlob([]byte(text)))(g.fixture)
	}
	forest := &tree.Forest{Store: record.NewStore(batch, &record.Cache{}), Name: identity.KeyID.Short}
	h := history.New(forest, must(history.Count(batch))(g.fixture))
	taken, err := h.Add(c, signed, history.Provenance{})
	if err != nil {
		return added, hash
	}
	closure, _, err := h.Closure([]history.Number{taken.Number}, must(h.Members(g.head.State))(g.fixture))
	require.NoError(g.t, err)
	for _, id := range must(h.IDs(closure))(g.fixture) {
		added = append(added, identity.ID(id))
	}
	if state, err := h.Include(g.head.State, closure); err == nil {
		hash, _, _ = must(h.Tree(state))(g.fixture).Hash()
	}
	return added, hash
}

// offer pushes a change to "topic", with a move that the owner has signed. It returns why that is void, if it is.
func (g *forge) offer(b *rawBody) (void string) {
	t, f := g.t, g.fixture
	defer g.frozen.restore(t)
	signed, id, err := identity.Sign(f.ownerKey(), change.Domain, codec.Encode(b))
	require.NoError(t, err)
	move := policy.Move{Repo: g.move.Repo, Policy: g.move.Policy, Bookmark: "topic", Previous: g.head.Move, Time: f.now()}
	move.Added, move.Tree = g.outcome(signed, change.ID(id))
	var blobs bytes.Buffer
	for id, text := range g.blobs {
		if bytes.Contains(signed.Body, id[:]) {
			require.NoError(t, transfer.BeginFrame(&blobs, int64(len(text))))
			blobs.WriteString(text)
		}
	}
	pusher := *f
	pusher.Repo = must(oxygen.Open(f.ctx, g.at("repo"), f.options))(f)
	defer pusher.Close()
	pusher.publishRaw(vault.KindPush, rawPush{
		blobs.Bytes(), []*transfer.Change{{Envelope: signed}}, []*transfer.Step{{Move: &transfer.Move{Envelope: must(move.Sign(f.ownerKey()))(f)}}},
	})

	v := *f
	v.Repo = must(oxygen.Open(f.ctx, g.at("victim"), f.options))(f)
	defer v.Close()
	before := v.log("all()")
	fetched := v.fetch()
	if len(fetched.Void) > 0 {
		require.Empty(t, fetched.Moved)
		require.Equal(t, before, v.log("all()"))
		void = fetched.Void[0].Reason
	} else {
		g.use(&v)
	}
	require.Empty(t, must(oxygen.Fsck(f.ctx, v.Root(), oxygen.FsckOptions{}))(f).Problems)

	clone := must(oxygen.Clone(f.ctx, g.address, g.at("clone"), oxygen.CloneOptions{Options: f.options}))(f)
	defer clone.Close()
	require.Len(t, must(clone.Log(f.ctx, oxygen.LogOptions{Revset: "::topic@origin", Brief: true}))(f), len(v.log("::topic@origin")), "all judge alike")
	g.contained()
	return void
}

// use does with an accepted change what a teammate would.
func (g *forge) use(v *fixture) {
	t := g.t
	refusable := func(err error) bool {
		if !errors.Is(err, oxygen.ErrRefused) {
			require.NoError(t, err)
		}
		return err == nil
	}
	must(v.Show(v.ctx, string(v.log("::topic@origin")[0]), oxygen.ShowOptions{}))(v)
	if refusable(errOf(v.Land(v.ctx, "topic@origin", oxygen.LandOptions{}))) {
		require.Empty(t, v.status(v))
	}
	v.switchTo("topic")
	require.Empty(t, v.status(v))
	g.contained()
	if len(must(v.Conflicts(v.ctx, oxygen.ListConflictsOptions{}))(v)) > 0 {
		require.NoError(t, errOf(v.Resolve(v.ctx, oxygen.ResolveOptions{Take: "1"})))
	}
	v.commit(v, files{"later": "1\n"})
	v.switchTo("main")
	require.Empty(t, v.status(v))
	must(v.GC(v.ctx, oxygen.GCOptions{Keep: -1}))(v)
}

// contained requires that nothing was written outside the workspaces' own files.
func (g *forge) contained() {
	require.Equal(g.t, map[string]frozenFile{
		g.at("outside"): g.frozen.files[g.at("outside")], g.at("outside/kept"): g.frozen.files[g.at("outside/kept")],
	}, freeze(g.t, g.at("outside")).files)
	require.NoFileExists(g.t, "/evil")
	for _, pattern := range []string{"*evil*", "*/.[gG][iI][tT]", "*/dir/.[gG][iI][tT]", "*/.[oO][xX][yY]*/*evil*"} {
		require.Empty(g.t, must(filepath.Glob(g.at(pattern)))(g.fixture))
	}
}

func TestForgedPathsAndReferencesAreVoid(t *testing.T) {
	g := newForge(t)
	for i := range g.honest {
		require.Empty(t, g.offer(g.body(i)), i)
	}
	for i, path := range forgedPaths[:slices.Index(forgedPaths, "out/deep/evil")] {
		b := g.body(0)
		b.Edits[0].Path.Value = path
		if void := g.offer(b); path == "out/evil" {
			require.Empty(t, void, "a file below a link is a conflict")
		} else {
			require.Contains(t, void, "path", i)
		}
	}
	const edit, binary, long = 1, 3, 4
	blob := func(b *rawBody) *rawHunk {
		i := slices.IndexFunc(b.Edits, func(e rawEdit) bool { return e.Hunks[0].Blob != nil })
		return &b.Edits[i].Hunks[0]
	}
	for name, c := range map[string]struct {
		honest int
		forge  func(*rawBody)
	}{
		"a missing dependency":      {edit, func(b *rawBody) { b.Deps[0] = change.ID{0, 1} }},
		"an unlisted dependency":    {edit, func(b *rawBody) { b.Deps = b.Deps[1:] }},
		"a gap outside its hunk":    {edit, func(b *rawBody) { b.Edits[0].Hunks[0].Consumes[0][2] = 99 }},
		"a run that wraps round":    {edit, func(b *rawBody) { b.Edits[0].Hunks[0].Consumes[0][3] = math.MaxUint32 }},
		"a hunk that needs itself":  {edit, func(b *rawBody) { b.Edits[0].Hunks[0].Needs = [][2]uint32{{0, 0}} }},
		"another file's node":       {edit, func(b *rawBody) { b.Edits[0].Node[1]-- }},
		"a fold of what is missing": {edit, func(b *rawBody) { b.Folds = g.known[:1] }},
		"a false size":              {binary, func(b *rawBody) { blob(b).Blob.Size++ }},
		"a false content ID":        {binary, func(b *rawBody) { blob(b).Blob.ID[0]++ }},
		"binary content as text":    {binary, func(b *rawBody) { blob(b).Blob.Kind = change.Text }},
		"a link with a zero byte":   {binary, func(b *rawBody) { blob(b).Blob.Kind = change.Symlink }},
		"a false count of lines":    {long, func(b *rawBody) { blob(b).Atoms-- }},
	} {
		b := g.body(c.honest)
		c.forge(b)
		require.NotEmpty(t, g.offer(b), name)
	}
}

// FuzzForgedChange alters an honest change, signs it and pushes it. It must be void for all, or else work like any other.
func FuzzForgedChange(f *testing.F) {
	g, random := newForge(f), rand.NewChaCha8([32]byte{byte(*damageSeed)})
	for range *forgeries {
		seed := make([]byte, 24)
		_, _ = random.Read(seed)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, choices []byte) {
		g.t = t
		defer func() { g.t = f }()
		d := dice(choices)
		b := g.body(d.below(len(g.honest)))
		for range roll(&d, 1, 1, 2, 3) {
			g.alter(b, &d)
		}
		t.Logf("body: %.900x", codec.Encode(b))
		require.Less(t, testenv.Allocated(func() { t.Log("void:", g.offer(b)) }), uint64(memoryCap))
	})
}
