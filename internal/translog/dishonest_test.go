package translog_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/translog"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

func TestHonestWitnessStopsAFork(t *testing.T) {
	outside, db := newWitness(1, kvtest.Memory()), kvtest.Memory()
	h := newHubWith(t, db, trustIn(2, 2), newWitness(0, db), outside)
	h.commit(changes(5, "shared")...)
	copied := kvtest.Clone(db)
	other := newHubWith(t, copied, h.trust, newWitness(0, copied), outside)
	h.commit(change(0, "revoked"))
	for range 2 { // at the same size, and at a larger one
		err := other.publisher.Await(t.Context(), other.append(change(0, "valid")))
		require.ErrorIs(t, err, witness.ErrNoQuorum)
		require.ErrorIs(t, err, witness.ErrInconsistent)
	}

	// The operator serves the fork all the same, with the one witness that it runs.
	lying := newHub(t, copied)
	lying.commit(change(1, "more"))
	lying.trust = h.trust
	_, err := lying.ask(firstContact, account(0))
	require.Equal(t, &transparency.QuorumError{Have: 1, Need: 2}, err)
	_, err = lying.ask(h.read(firstContact).Pin, account(0))
	convicts(t, err, transparency.Fork, 6)
}

func TestForkIsProved(t *testing.T) {
	for _, longer := range []int{0, 1, 2, 40} {
		t.Run(fmt.Sprint("longer by ", longer), func(t *testing.T) {
			h := newHub(t, kvtest.Memory())
			h.commit(changes(15, "shared")...)
			start, other := h.read(firstContact).Pin, h.fork()
			h.commit(change(0, "revoked"))
			other.commit(append(changes(longer, "filler"), change(0, "valid"))...)
			one, two := h.read(start, account(0)), other.read(start, account(1))

			_, err := other.ask(one.Pin)
			require.IsType(t, new(transparency.ForkError), err)
			convicts(t, err, transparency.Fork, 16)

			// Shown to one client at once, the second history fails now or at the next request.
			both, err := two.Pin.Advance(one)
			if longer > 0 {
				require.NoError(t, err)
				_, err = other.ask(both)
			}
			convicts(t, err, transparency.Fork, 16)

			// A monitor needs no help from the hub.
			watcher := newMonitor(kvtest.Memory(), other, "")
			require.NoError(t, watcher.Compare(t.Context(), start.Checkpoint()))
			convicts(t, watcher.Compare(t.Context(), one.Pin.Checkpoint()), transparency.Fork, 16)

			db := kvtest.Memory()
			must(newMonitor(db, h, "").Poll(t.Context()))
			_, err = newMonitor(db, other, "").Poll(t.Context())
			convicts(t, err, transparency.Fork, 16)
		})
	}
}

func TestRollback(t *testing.T) {
	h := newHub(t, kvtest.Memory())
	h.commit(changes(3, "before")...)
	backup, replayed := h.fork(), h.bundle(firstContact, account(0))
	h.commit(change(0, "after"))
	pin := h.read(firstContact).Pin

	_, err := backup.ask(pin, account(0))
	require.Equal(t, &transparency.RollbackError{Pinned: 4, Shown: 3}, err)
	require.ErrorIs(t, err, transparency.ErrUnverified)
	_, err = h.trust.Verify(replayed, pin, time.Now(), account(0))
	require.Equal(t, &transparency.RollbackError{Pinned: 4, Shown: 3}, err)
	require.IsType(t, new(transparency.RollbackError), newMonitor(kvtest.Memory(), backup, "").Compare(t.Context(), pin.Checkpoint()))
}

func TestAnswersOutOfOrder(t *testing.T) {
	h := newHub(t, kvtest.Memory())
	h.commit(change(0, "start"))
	start := h.read(firstContact, account(0)).Pin
	var results []*transparency.Result
	for range 40 {
		h.commit(change(0, "again"))
		results = append(results, h.read(start, account(0)))
	}
	pin := start
	for _, result := range slices.Backward(results) {
		pin = must(pin.Advance(result))
		require.EqualValues(t, 41, pin.Size())
	}
	for _, unlinked := range []int{16, 16, 10, 1, 1} {
		require.Len(t, pin.Sizes(), unlinked)
		pin = h.read(pin, account(0)).Pin
	}
	require.Equal(t, []int64{1}, start.Sizes(), "a pin never changes")
}

func TestCosignatureTimes(t *testing.T) {
	now, absent := time.Unix(1_800_000_000, 0), time.Time{}
	old, edge, ahead := now.Add(-maxAge-time.Second), now.Add(-maxAge), now.Add(time.Hour)
	for name, c := range map[string]struct {
		cosigned []time.Time
		want     error
	}{
		"just in time":   {[]time.Time{now, edge, absent}, nil},
		"a spare stale":  {[]time.Time{old, now, edge}, nil},
		"a spare future": {[]time.Time{ahead, now.Add(time.Minute), edge}, nil},
		"stale":          {[]time.Time{now, old, old}, &transparency.StaleError{Age: maxAge + time.Second, MaxAge: maxAge}},
		"future":         {[]time.Time{now, ahead, absent}, &transparency.FutureError{Ahead: time.Hour}},
		"one":            {[]time.Time{absent, now, absent}, &transparency.QuorumError{Have: 1, Need: 2}},
		"a stranger":     {[]time.Time{now, absent, absent, now}, &transparency.QuorumError{Have: 1, Need: 2}},
		"none":           {nil, &transparency.QuorumError{Need: 2}},
	} {
		f := newForger()
		f.set(0, "state")
		f.cosigned = c.cosigned
		result, err := trustIn(2, 3).Verify(codec.Encode(f.bundle(nil)), firstContact, now)
		require.Equal(t, c.want, err, name)
		if err == nil {
			require.True(t, result.Witnessed.Equal(edge), name)
		} else {
			require.ErrorIs(t, err, transparency.ErrUnverified, name)
			require.Nil(t, result, name)
		}
	}

	f := newForger()
	b := f.bundle(nil)
	lines := bytes.SplitAfter(b.Checkpoint, []byte("\n"))
	b.Checkpoint = append(b.Checkpoint, lines[len(lines)-2]...)
	_, err := trustIn(2, 3).Verify(codec.Encode(b), firstContact, time.Now())
	require.Equal(t, &transparency.QuorumError{Have: 1, Need: 2}, err, "one witness twice")
}

func TestHiddenRevocation(t *testing.T) {
	for name, c := range map[string]struct {
		hide      func(*forger)
		regresses bool
	}{
		"old state put back":    {func(f *forger) { f.put(0, 1, "valid"); f.set(1, "cover") }, true},
		"swapped in a version":  {func(f *forger) { f.put(0, 2, "valid"); f.set(1, "cover") }, true},
		"entry dropped":         {func(f *forger) { delete(f.entries, position(0)); f.set(1, "cover") }, true},
		"version logged again":  {func(f *forger) { f.log(f.put(0, 1, "valid")) }, true},
		"version skipped":       {func(f *forger) { f.log(f.put(0, 4, "valid")) }, false},
		"change without a leaf": {func(f *forger) { f.put(0, 3, "valid"); f.set(1, "cover") }, false},
		"leaf without a change": {func(f *forger) { f.log(wire.Entry{Position: position(0), Version: 3}) }, false},
		"leaf of another form":  {func(f *forger) { f.logRaw([]byte("?")) }, false},
	} {
		for _, subjects := range []int{2, 13, 17} {
			t.Run(fmt.Sprint(name, " among ", subjects), func(t *testing.T) {
				f, dir := newForger(), t.TempDir()
				for n := range subjects {
					f.set(n, "valid")
				}
				f.set(0, "revoked")
				pin, honest := must(f.ask(firstContact, account(0))).Pin, must(f.ask(firstContact, account(0)))
				require.NoError(t, pin.UnmarshalBinary(must(pin.MarshalBinary())))
				c.hide(f)
				at := f.size()
				for range 3 {
					f.set(1, "later")
				}

				watcher := newMonitor(kvtest.Memory(), f, filepath.Join(dir, "evidence"))
				for range 2 {
					_, err := watcher.Poll(t.Context())
					convicts(t, err, transparency.BadStep, at)
					files := must(filepath.Glob(filepath.Join(dir, "evidence", "*")))
					require.Len(t, files, 1)
					require.ErrorContains(t, err, files[0])
					require.Equal(t, transparency.EvidenceOf(err), must(os.ReadFile(files[0])))
					f.set(1, "later")
				}

				if _, err := f.ask(pin, account(0)); c.regresses {
					require.IsType(t, new(transparency.MapError), err)
					convicts(t, err, transparency.Regressed, f.size())
				} else {
					require.NoError(t, err, "only a monitor can tell")
				}
				if late := must(f.ask(firstContact, account(0))); c.regresses && late.States[0].Version > 0 {
					_, err := late.Pin.Advance(honest)
					convicts(t, err, transparency.Regressed, f.size())
				}
			})
		}
	}
}

func TestBadFirstLeaf(t *testing.T) {
	f := newForger()
	f.put(0, 1, "never logged")
	f.set(1, "first")
	_, err := newMonitor(kvtest.Memory(), f, "").Poll(t.Context())
	convicts(t, err, transparency.BadStep, 1)
}

type otherLeaves struct {
	*forger
	leaves func(ctx context.Context, from, size int64) ([]byte, error)
}

func (s otherLeaves) Leaves(ctx context.Context, from, size int64) ([]byte, error) {
	return s.leaves(ctx, from, size)
}

func TestMonitorKeepsOnlySignedLeaves(t *testing.T) {
	f, unsigned, path := newForger(), newForger(), filepath.Join(t.TempDir(), "monitor.db")
	for n := range 20 {
		f.set(n%6, "signed")
		unsigned.log(unsigned.put(n%6, uint64(n/6+1+n/9), "signed"))
	}
	var asked []int64
	poll := func(leaves func(context.Context, int64, int64) ([]byte, error)) error {
		db := must(kv.OpenFile(path))
		defer db.Close()
		asked = nil
		_, err := newMonitor(db, otherLeaves{f, func(ctx context.Context, from, size int64) ([]byte, error) {
			asked = append(asked, from)
			return leaves(ctx, from, size)
		}}, "").Poll(t.Context())
		return err
	}
	require.ErrorIs(t, poll(func(context.Context, int64, int64) ([]byte, error) {
		return codec.Encode(&wire.Page{Format: 1}), nil
	}), transparency.ErrBadProof)
	err := poll(func(ctx context.Context, from, size int64) ([]byte, error) {
		if from == 0 {
			return f.Leaves(ctx, from, size)
		}
		return unsigned.Leaves(ctx, from, size)
	})
	require.ErrorIs(t, err, transparency.ErrBadProof)
	require.Nil(t, transparency.EvidenceOf(err))
	require.NoError(t, poll(f.Leaves))
	require.Equal(t, []int64{7, 14}, asked, "it resumes where it stopped")
}

func TestBundleMustAnswerTheQuestion(t *testing.T) {
	f := newForger()
	for n := range 9 {
		f.set(n, "valid")
	}
	pin, before := must(f.ask(firstContact)).Pin, f.bundle(nil, account(0))
	f.set(0, "revoked")
	neighbour := f.bundle(nil, account(1)).Openings[0]
	for name, alter := range map[string]func(*wire.Bundle){
		"an earlier leaf": func(b *wire.Bundle) { b.Latest, b.Openings = f.inclusion(9), before.Openings },
		"an earlier path": func(b *wire.Bundle) { b.Openings = before.Openings },
		"no leaf": func(b *wire.Bundle) {
			b.Latest, b.Openings[0] = wire.Inclusion{}, wire.Opening{Blinding: b.Openings[0].Blinding}
		},
		"another subject": func(b *wire.Bundle) { b.Openings[0] = neighbour },
		"another's path": func(b *wire.Bundle) {
			b.Openings[0] = wire.Opening{Blinding: b.Openings[0].Blinding, Path: neighbour.Path}
		},
		"another state":       func(b *wire.Bundle) { b.Openings[0].State = []byte("valid") },
		"no opening":          func(b *wire.Bundle) { b.Openings[0].Salt, b.Openings[0].State = nil, nil },
		"a state for nobody":  func(b *wire.Bundle) { b.Openings[1].State = []byte("valid") },
		"a subject short":     func(b *wire.Bundle) { b.Openings = b.Openings[:1] },
		"no consistency":      func(b *wire.Bundle) { b.Prefixes = nil },
		"another consistency": func(b *wire.Bundle) { b.Prefixes[0] = f.prefix(8, 10) },
		"a path too long":     func(b *wire.Bundle) { b.Openings[1].Path = wire.Path{Siblings: make([]wire.Hash, 300)} },
		"only cosigned": func(b *wire.Bundle) {
			b.Checkpoint = bytes.Join(slices.Delete(bytes.SplitAfter(b.Checkpoint, []byte("\n")), 4, 5), nil)
		},
	} {
		b := f.bundle(pin.Sizes(), account(0), account(99))
		alter(b)
		_, err := trustIn(1, 1).Verify(codec.Encode(b), pin, time.Now(), account(0), account(99))
		require.ErrorIs(t, err, transparency.ErrBadProof, name)
	}
}

func sampleBundle() (trust *transparency.Trust, pin transparency.Pin, subjects []transparency.Subject, bundle []byte) {
	f := newForger()
	f.cosigned = []time.Time{sampleTime, sampleTime}
	trust, subjects = trustIn(2, 2), []transparency.Subject{account(0), account(99)}
	for n := range 7 {
		if f.set(n, "state"); n == 2 {
			pin = must(trust.Verify(codec.Encode(f.bundle(nil)), firstContact, sampleTime)).Pin
		}
	}
	return trust, pin, subjects, codec.Encode(f.bundle(pin.Sizes(), subjects...))
}

var sampleTime = time.Unix(1_800_000_000, 0)

func TestEveryByteOfABundleCounts(t *testing.T) {
	trust, pin, subjects, bundle := sampleBundle()
	require.Equal(t, []transparency.State{{Version: 1, Data: []byte("state")}, {}}, must(trust.Verify(bundle, pin, sampleTime, subjects...)).States)
	for i := range bundle {
		for _, altered := range [][]byte{
			slices.Concat(bundle[:i], []byte{bundle[i] ^ 1}, bundle[i+1:]),
			slices.Concat(bundle[:i], []byte{bundle[i] ^ 0x80>>(i%7)}, bundle[i+1:]),
			bundle[:i],
		} {
			_, err := trust.Verify(altered, pin, sampleTime, subjects...)
			require.ErrorIs(t, err, transparency.ErrUnverified, "byte %d", i)
			require.Nil(t, transparency.EvidenceOf(err), "byte %d", i)
		}
	}
}

func TestDamagedOrForeignPin(t *testing.T) {
	_, pin, _, bundle := sampleBundle()
	stored := must(pin.MarshalBinary())
	for i := range stored {
		require.Error(t, new(transparency.Pin).UnmarshalBinary(slices.Concat(stored[:i], []byte{stored[i] ^ 1}, stored[i+1:])))
		require.Error(t, new(transparency.Pin).UnmarshalBinary(stored[:i]))
	}
	another := must(transparency.NewTrust(must(translog.New(logName, [32]byte{9})).Key(), transparency.TrustOptions{WitnessKeys: trustIn(1, 1).WitnessKeys(), Quorum: 1, MaxAge: maxAge}))
	_, err := another.Verify(bundle, pin, sampleTime)
	require.ErrorContains(t, err, "the pin is for the log")
	_, err = pin.Advance(&transparency.Result{Size: 99})
	require.Error(t, err)
}

// Whoever holds every proof that an honest log gave out cannot combine them into evidence.
func TestHonestLogCannotBeFramed(t *testing.T) {
	const size, subjects = 7, 3
	f, key := newForger(), newLog().Key()
	var paths [size + 1][subjects]wire.Path
	var views []wire.View
	var positions [subjects]wire.Position
	for n := range subjects {
		positions[n] = position(n)
	}
	for step := range size {
		f.set(step%subjects, fmt.Sprint(step))
		for n, at := range positions {
			paths[f.size()][n] = f.path(at)
		}
		view := wire.View{Checkpoint: f.checkpoint()}
		for leaf := range f.size() + 1 {
			view.Prefix, view.Leaf = f.prefix(f.size(), f.size()), f.inclusion(leaf)
			views = append(views, view)
			if leaf > 0 {
				views = append(views, wire.View{Checkpoint: view.Checkpoint, Prefix: f.prefix(leaf, f.size())})
			}
		}
	}
	testenv.Checks(t, 2500)
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, subjects-1).Draw(t, "subject")
		view := rapid.Custom(func(t *rapid.T) wire.View {
			v := rapid.SampledFrom(views).Draw(t, "view")
			v.Path = paths[v.Leaf.Size][n]
			switch other := rapid.SampledFrom(views).Draw(t, "other"); rapid.IntRange(0, 8).Draw(t, "swap") {
			case 3:
				v.Path = paths[other.Leaf.Size][rapid.IntRange(0, subjects-1).Draw(t, "path")]
			case 4:
				v.Prefix.Root = other.Prefix.Root
			case 5:
				v.Prefix.Size = other.Leaf.Size
			case 6:
				v.Leaf.Size = other.Leaf.Size
			case 7:
				v.Leaf.Leaf = nil
			}
			return v
		})
		e := wire.Evidence{Charge: wire.Charge(rapid.IntRange(1, 4).Draw(t, "charge")), First: view.Draw(t, "first"), Second: view.Draw(t, "second"), Position: &positions[n]}
		_, err := transparency.CheckEvidence(key, e.Encode())
		require.ErrorIs(t, err, transparency.ErrNoEvidence)
	})
}

func FuzzVerify(f *testing.F) {
	trust, pin, subjects, bundle := sampleBundle()
	want := must(trust.Verify(bundle, pin, sampleTime, subjects...)).States
	f.Add(bundle)
	f.Fuzz(func(t *testing.T, data []byte) {
		if result, err := trust.Verify(data, pin, sampleTime, subjects...); err == nil {
			require.Equal(t, want, result.States)
		} else {
			require.ErrorIs(t, err, transparency.ErrUnverified)
		}
	})
}

func FuzzEvidence(f *testing.F) {
	honest, key := newForger(), newLog().Key()
	honest.set(0, "one")
	path := honest.path(position(0))
	honest.set(0, "two")
	view := func(size int64, path wire.Path) wire.View {
		return wire.View{Checkpoint: honest.checkpoint(), Prefix: honest.prefix(2, 2), Leaf: honest.inclusion(size), Path: path}
	}
	for _, charge := range []wire.Charge{wire.Fork, wire.BadStep, wire.Regressed} {
		f.Add(wire.Evidence{Charge: charge, First: view(1, path), Second: view(2, honest.path(position(0))), Position: new(position(0))}.Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := transparency.CheckEvidence(key, data)
		require.ErrorIs(t, err, transparency.ErrNoEvidence)
	})
}
