// Package storetest helps to test a [vault.Store], and what is built on one.
//
// [Run] is the suite that every store must pass. [Misbehave] makes a store that
// flips, drops, swaps, truncates, replays or forks what it holds, and [Faults]
// lists those faults. [Memory] is a store without a disk.
//
// Later releases may add faults and checks, but only of what [vault.Store] promises.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Founder is who creates the vault in a store under test, and signs its events.
type Founder struct {
	// Owner is the admin's owner key, and Device the first member.
	Owner, Device *identity.PrivateKey
	// Repo is the repository that the vault is for.
	Repo identity.RepoID
}

// Run checks stores from newStore, each of which must be empty. It offers only
// well-signed events, and chunks only once there is a vault, so a store may
// verify what it is given.
func Run(t *testing.T, newStore func(*testing.T, Founder) vault.Store) {
	t.Helper()
	for name, test := range map[string]func(subject){
		"events come back in pages":     testPages,
		"append is a compare-and-swap":  testSwap,
		"one of many appends wins":      testRace,
		"many members publish":          testPublish,
		"chunks":                        testChunks,
		"chunks are listed in order":    testListing,
		"a stream":                      testStream,
		"a cancelled call does nothing": testCancel,
	} {
		t.Run(name, func(t *testing.T) {
			founder := Founder{identity.GenerateKey(), identity.GenerateKey(), identity.RepoID(identity.GenerateKey().Public().ID())}
			s := subject{t: t, Store: newStore(t, founder), device: founder.Device}
			var err error
			s.vault, err = vault.Create(t.Context(), s.Store, "store", vault.CreateOptions{Device: founder.Device, Owner: founder.Owner, Repo: founder.Repo})
			require.NoError(t, err)
			test(s)
		})
	}
}

// A subject is a store that holds a new vault.
type subject struct {
	vault.Store
	t      *testing.T
	device *identity.PrivateKey
	vault  *vault.Vault
}

// continuation returns events that could follow the store's first.
func (s subject) continuation(count int) [][]byte {
	t := s.t
	scratch, err := Copy(t.Context(), s, 1)
	require.NoError(t, err)
	v, err := vault.Open(t.Context(), scratch, s.vault.Address(), vault.Options{Device: s.device, Pin: s.vault.Pin()})
	require.NoError(t, err)
	for range count {
		_, err := v.Append(t.Context(), vault.Draft{Kind: vault.KindComment, Data: []byte("text")})
		require.NoError(t, err)
	}
	return scratch.events[1:]
}

func (s subject) from(first uint64, limit int) (events [][]byte) {
	t := s.t
	for {
		page, err := s.Events(t.Context(), first+uint64(len(events)), limit)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page), limit)
		if len(page) == 0 {
			return events
		}
		events = append(events, page...)
	}
}

func testPages(s subject) {
	t := s.t
	events := s.continuation(7)
	for i, event := range events {
		require.NoError(t, s.Append(t.Context(), uint64(i+2), event))
	}
	for _, limit := range []int{1, 3, 7, 1000} {
		require.Equal(t, events, s.from(2, limit))
		require.Equal(t, events[4:], s.from(6, limit))
	}
	require.Empty(t, s.from(9, 1))
	require.Empty(t, s.from(math.MaxUint32, 1))
}

func testSwap(s subject) {
	t := s.t
	ours, theirs := s.continuation(2), s.continuation(1)
	require.Error(t, s.Append(t.Context(), 3, ours[1]), "it would leave a gap")
	require.Error(t, s.Append(t.Context(), 0, ours[0]))
	require.Error(t, s.Append(t.Context(), 2, make([]byte, vault.MaxEvent+1)))
	require.NoError(t, s.Append(t.Context(), 2, ours[0]))
	require.ErrorIs(t, s.Append(t.Context(), 2, theirs[0]), vault.ErrBehind)
	require.NoError(t, s.Append(t.Context(), 3, ours[1]))
	require.NoError(t, s.Append(t.Context(), 2, ours[0]), "a repeated append succeeds")
	require.Equal(t, ours, s.from(2, 10))
}

func testRace(s subject) {
	t := s.t
	const rivals = 12
	events, results := make([][]byte, rivals), make([]error, rivals)
	for i := range events {
		events[i] = s.continuation(1)[0]
	}
	var racing sync.WaitGroup
	for i := range events {
		racing.Go(func() { results[i] = s.Append(t.Context(), 2, events[i]) })
	}
	racing.Wait()
	var won [][]byte
	for i, err := range results {
		if !errors.Is(err, vault.ErrBehind) {
			require.NoError(t, err)
			won = append(won, events[i])
		}
	}
	require.Len(t, won, 1)
	require.Equal(t, won, s.from(2, 10))
}

func testPublish(s subject) {
	t := s.t
	const members = 8
	var publishing sync.WaitGroup
	var want, got []byte
	for i := range byte(members) {
		want = append(want, i)
		v, err := vault.Open(t.Context(), s, s.vault.Address(), vault.Options{Device: s.device})
		require.NoError(t, err)
		publishing.Go(func() {
			_, err := v.Publish(t.Context(), nil, func() (*vault.Draft, error) { return &vault.Draft{Kind: vault.KindPush, Data: []byte{i}}, nil })
			assert.NoError(t, err)
		})
	}
	publishing.Wait()
	require.NoError(t, s.vault.Replay(t.Context(), func(e *vault.Event) error {
		got = append(got, e.Data...)
		return e.Void
	}))
	require.ElementsMatch(t, want, got)
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return data
}

func testChunks(s subject) {
	t := s.t
	ctx, data := t.Context(), noise(vault.MaxChunk)
	name := vault.ChunkName(data)
	expect := func(stored bool) {
		found, err := s.HasChunk(ctx, name)
		require.NoError(t, err)
		require.Equal(t, stored, found)
		got, err := s.GetChunk(ctx, name)
		if !stored {
			require.ErrorIs(t, err, vault.ErrNoChunk)
			return
		}
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, got))
	}
	expect(false)
	require.Error(t, s.PutChunk(ctx, name, data[1:]), "the name is not its hash")
	tooLarge := noise(vault.MaxChunk + 1)
	require.Error(t, s.PutChunk(ctx, vault.ChunkName(tooLarge), tooLarge))
	expect(false)
	var putting sync.WaitGroup
	for range 3 {
		putting.Go(func() { assert.NoError(t, s.PutChunk(ctx, name, data)) })
	}
	putting.Wait()
	expect(true)
	for range 2 {
		require.NoError(t, s.DeleteChunk(ctx, name))
		expect(false)
	}
}

func testListing(s subject) {
	t := s.t
	list := func(after identity.ID) (chunks []vault.StoredChunk) {
		for {
			page, err := s.ListChunks(t.Context(), after)
			require.NoError(t, err)
			if len(page) == 0 {
				return chunks
			}
			require.Positive(t, page[0].Name.Compare(after))
			chunks, after = append(chunks, page...), page[len(page)-1].Name
		}
	}
	require.Empty(t, list(identity.ID{}))
	var want []vault.StoredChunk
	for size := 1; size <= 24; size++ {
		data := noise(size)
		want = append(want, vault.StoredChunk{Name: vault.ChunkName(data), Size: int64(size)})
		require.NoError(t, s.PutChunk(t.Context(), vault.ChunkName(data), data))
	}
	slices.SortFunc(want, func(a, b vault.StoredChunk) int { return a.Name.Compare(b.Name) })
	require.Equal(t, want, list(identity.ID{}))
	require.NoError(t, s.DeleteChunk(t.Context(), want[9].Name))
	require.Equal(t, want[10:], list(want[8].Name))
	require.Equal(t, want[10:], list(want[9].Name))
}

func testStream(s subject) {
	t := s.t
	data := noise(2*vault.MaxChunk + 100)
	w := s.vault.NewWriter(t.Context(), vault.WriterOptions{Uncompressed: true})
	_, err := w.Write(data)
	require.NoError(t, err)
	stream, err := w.Finish()
	require.NoError(t, err)
	event, err := s.vault.Append(t.Context(), vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{stream}})
	require.NoError(t, err)
	r := s.vault.NewReader(t.Context(), event.Streams[0], vault.ReaderOptions{})
	defer r.Close()
	got, err := io.ReadAll(r)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, got))
}

func testCancel(s subject) {
	t := s.t
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, s.Append(ctx, 2, s.continuation(1)[0]), context.Canceled)
	_, err := s.Events(ctx, 1, 1)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, s.from(2, 1))
}
