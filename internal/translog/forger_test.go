package translog_test

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/translog/vrf"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// A forger is a second, naive log, written from the documented format. It
// holds every key, and logs whatever map a test leaves it with.
type forger struct {
	entries map[wire.Position]wire.Entry
	states  map[wire.Hash][]byte // by commitment
	leaves  [][]byte
	hashes  []tlog.Hash
	// cosigned is when each witness signs. The zero time leaves it out.
	cosigned []time.Time
}

func newForger() *forger {
	return &forger{entries: map[wire.Position]wire.Entry{}, states: map[wire.Hash][]byte{}, cosigned: []time.Time{time.Now()}}
}

func sum(domain string, parts ...[]byte) [32]byte {
	return sha256.Sum256(slices.Concat([]byte("oxy/log/"+domain+"/v1\x00"), slices.Concat(parts...)))
}

func bigEndian(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func blind(subject transparency.Subject) (wire.Position, []byte) {
	input := sum("subject", bigEndian(uint64(len(subject.Kind))), []byte(subject.Kind), []byte(subject.Name))
	output, proof := vrf.NewPrivateKey(sum("blinding-key", logSeed[:])).Prove(input[:])
	return wire.Position(output[:32]), proof
}

func position(n int) wire.Position {
	at, _ := blind(account(n))
	return at
}

// put alters the map without logging it.
func (f *forger) put(n int, version uint64, state string) wire.Entry {
	entry := wire.Entry{Position: position(n), Version: version, Commitment: sum("state", make([]byte, 32), []byte(state))}
	f.entries[entry.Position], f.states[entry.Commitment] = entry, []byte(state)
	return entry
}

func (f *forger) set(n int, state string) { f.log(f.put(n, f.entries[position(n)].Version+1, state)) }

func (f *forger) log(entry wire.Entry) {
	f.logRaw(codec.Encode(&wire.Leaf{Format: 1, Entry: entry, MapRoot: subtree(slices.Collect(maps.Values(f.entries)), 0)}))
}

func (f *forger) logRaw(leaf []byte) {
	f.hashes = append(f.hashes, must(tlog.StoredHashes(f.size(), leaf, f))...)
	f.leaves = append(f.leaves, leaf)
}

func (f *forger) size() int64 { return int64(len(f.leaves)) }

func (f *forger) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, i := range indexes {
		hashes = append(hashes, f.hashes[i])
	}
	return hashes, nil
}

func split(entries []wire.Entry, depth int) (sides [2][]wire.Entry) {
	for _, e := range entries {
		side := e.Position[depth/8] << (depth % 8) >> 7
		sides[side] = append(sides[side], e)
	}
	return sides
}

func subtree(entries []wire.Entry, depth int) wire.Hash {
	switch len(entries) {
	case 0:
		return wire.Hash{}
	case 1:
		return sum("entry", entries[0].Position[:], bigEndian(entries[0].Version), entries[0].Commitment[:])
	}
	sides := split(entries, depth)
	left, right := subtree(sides[0], depth+1), subtree(sides[1], depth+1)
	return sum("node", left[:], right[:])
}

func (f *forger) path(at wire.Position) (path wire.Path) {
	entries := slices.Collect(maps.Values(f.entries))
	for depth := 0; len(entries) > 1; depth++ {
		sides := split(entries, depth)
		path.Siblings, entries = append(path.Siblings, subtree(sides[1-at.Bit(depth)], depth+1)), sides[at.Bit(depth)]
	}
	if len(entries) == 1 {
		path.End = &entries[0]
	}
	return path
}

func (f *forger) checkpoint() []byte {
	origin := must(note.NewVerifier(newLog().Key())).Name()
	private, _, _ := wire.NewKeyPair(origin, sum("signing-key", logSeed[:]))
	text := fmt.Sprintf("%s\n%d\n%s\n", origin, f.size(), must(tlog.TreeHash(f.size(), f)))
	signed := must(note.Sign(&note.Note{Text: text}, must(note.NewSigner(private))))
	for n, at := range f.cosigned {
		if at.IsZero() {
			continue
		}
		key, given := must(wire.ParseWitnessKey(newWitness(n, nil).Key())), [32]byte{2, byte(n)}
		seed := sum("witness-key", given[:])
		signature := ed25519.Sign(ed25519.NewKeyFromSeed(seed[:]), fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", at.Unix(), text))
		line := slices.Concat(binary.BigEndian.AppendUint32(nil, key.KeyHash()), bigEndian(uint64(at.Unix())), signature)
		signed = fmt.Appendf(signed, "— %s %s\n", key.Name(), base64.StdEncoding.EncodeToString(line))
	}
	return signed
}

func (f *forger) prefix(size, later int64) wire.Prefix {
	return wire.Prefix{Size: size, Root: must(tlog.TreeHash(size, f)), Proof: must(tlog.ProveTree(later, size, f))}
}

func (f *forger) inclusion(size int64) wire.Inclusion {
	if size == 0 {
		return wire.Inclusion{}
	}
	return wire.Inclusion{Size: size, Leaf: f.leaves[size-1], Proof: must(tlog.ProveRecord(f.size(), size-1, f))}
}

func (f *forger) bundle(sizes []int64, subjects ...transparency.Subject) *wire.Bundle {
	b := &wire.Bundle{Format: 1, Checkpoint: f.checkpoint(), Latest: f.inclusion(f.size())}
	for _, size := range sizes {
		b.Prefixes = append(b.Prefixes, f.prefix(size, f.size()))
	}
	for _, subject := range subjects {
		at, proof := blind(subject)
		opening := wire.Opening{Blinding: proof, Path: f.path(at)}
		if entry, ok := f.entries[at]; ok {
			opening.Salt, opening.State = new([32]byte), f.states[entry.Commitment]
		}
		b.Openings = append(b.Openings, opening)
	}
	return b
}

func (f *forger) ask(pin transparency.Pin, subjects ...transparency.Subject) (*transparency.Result, error) {
	return trustIn(1, 1).Verify(codec.Encode(f.bundle(pin.Sizes(), subjects...)), pin, time.Now(), subjects...)
}

func (f *forger) Prove(_ context.Context, sizes []int64) ([]byte, error) {
	return codec.Encode(f.bundle(sizes)), nil
}

// Leaves serves short pages, so that faults fall at and between their edges.
func (f *forger) Leaves(_ context.Context, from, size int64) ([]byte, error) {
	end := min(from+7, size)
	return codec.Encode(&wire.Page{Format: 1, Leaves: f.leaves[from:end], Proof: f.prefix(end, size).Proof}), nil
}
