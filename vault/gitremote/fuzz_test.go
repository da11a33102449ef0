package gitremote

import (
	"bytes"
	"compress/zlib"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/vault"
)

// FuzzRecords applies any two pushes that pass. The refs must stay such as git can hold.
func FuzzRecords(f *testing.F) {
	one, two := git.ID(strings.Repeat("1", 20)), git.ID(strings.Repeat("2", 20))
	push := func(head string, moves ...refMove) []byte {
		return codec.Encode(&record{Version: signed.Version, Format: "sha1", Moves: moves, Head: head, Needs: []git.ID{one}, After: []uint64{1}})
	}
	first := push("refs/heads/a", refMove{"refs/heads/a", "", one}, refMove{"refs/tags/a/b", "", two})
	f.Add(first, push("", refMove{"refs/heads/a", one, ""}, refMove{"refs/heads/a/b", "", two}))
	f.Add(first, push("refs/heads/b", refMove{"refs/tags/a", "", two}))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s, e := newState(), &vault.Event{}
		e.Sequence = 9
		for _, data := range [][]byte{first, second} {
			c, before := new(record), maps.Clone(s.Refs)
			if signed.Decode("a push", data, maxRecord, c) != nil {
				continue
			}
			if e.Streams = make([]vault.Stream, 1+min(c.Objects, 1)); c.check(e) != nil || s.judge(c) != nil {
				require.Equal(t, before, s.Refs)
				continue
			}
			s.apply(c, e.Sequence)
		}
		for name, at := range s.Refs {
			require.Len(t, at.ID, idSize(s.Format))
			require.NotContains(t, name, "\n")
			for parent := range parents(name) {
				require.NotContains(t, s.Refs, parent)
			}
		}
		if s.Head != "" {
			require.Contains(t, s.Refs, s.Head)
		}
	})
}

// FuzzTags reads anything as a pack and as a delta, both of which any writer can push.
func FuzzTags(f *testing.F) {
	pack := bytes.NewBuffer(append(packHeader(1), packedTag<<4))
	deflated := zlib.NewWriter(pack)
	_, _ = deflated.Write([]byte("object " + strings.Repeat("1", 40) + "\ntype commit\n"))
	require.NoError(f, deflated.Close())
	pack.Write(make([]byte, 20))
	require.Len(f, peelAll(tagsIn(pack.Bytes(), 20), "sha1"), 1)
	f.Add(pack.Bytes(), []byte{9, 9, 0x91, 1, 2, 1, 'x'})
	f.Fuzz(func(t *testing.T, pack, delta []byte) {
		for _, target := range peelAll(tagsIn(pack, 20), "sha1") {
			require.Contains(t, []int{0, 20}, len(target))
		}
		require.LessOrEqual(t, len(applyDelta(pack, delta, 100)), 100)
	})
}
