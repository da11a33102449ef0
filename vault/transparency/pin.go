package transparency

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

// A Pin is what a client has verified of one log. It never changes, so
// goroutines can share it. The zero Pin has seen nothing.
type Pin struct {
	origin string
	// heads holds the latest checkpoint, last, and those that came from
	// concurrent requests and are not yet shown to be part of its history.
	heads     []head
	sightings []*sighting // in order of position
}

type head struct {
	Size       int64     `cbor:"1,keyasint"`
	Root       wire.Hash `cbor:"2,keyasint"`
	Checkpoint []byte    `cbor:"3,keyasint"`
}

func (h head) tree() tlog.Tree { return tlog.Tree{N: h.Size, Hash: h.Root} }

func (h head) view() wire.View {
	return wire.View{Checkpoint: h.Checkpoint, Prefix: wire.Whole(h.tree())}
}

// A sighting is the proof of a subject's highest version, kept as half of
// the evidence in case the version goes back.
type sighting struct {
	Position wire.Position `cbor:"1,keyasint"`
	View     wire.View     `cbor:"2,keyasint"`
}

func (s *sighting) entry() wire.Entry { return s.View.Path.Entry(s.Position) }

// Size returns the size of the longest log seen.
func (p Pin) Size() int64 {
	if len(p.heads) == 0 {
		return 0
	}
	return p.heads[len(p.heads)-1].Size
}

// Checkpoint returns the latest checkpoint seen, to compare with a monitor's log.
func (p Pin) Checkpoint() []byte {
	if len(p.heads) == 0 {
		return nil
	}
	return slices.Clone(p.heads[len(p.heads)-1].Checkpoint)
}

// Sizes returns the log sizes, at most 16, from which the next bundle must prove consistency.
func (p Pin) Sizes() []int64 {
	var sizes []int64
	for _, h := range p.asked() {
		sizes = append(sizes, h.Size)
	}
	return sizes
}

// asked returns the latest head and the oldest others. The rest wait their turn.
func (p Pin) asked() []head {
	if len(p.heads) <= wire.MaxSizes {
		return p.heads
	}
	return slices.Concat(p.heads[:wire.MaxSizes-1], p.heads[len(p.heads)-1:])
}

func (p Pin) belongsTo(origin string) error {
	if p.origin != "" && p.origin != origin {
		return fmt.Errorf("%w: the pin is for the log %q, not %q", ErrUnverified, p.origin, origin)
	}
	return nil
}

// Advance returns the pin with a result of [Trust.Verify] added. Results may
// come in any order: a checkpoint that is not known to lie in the latest one's
// history stays in [Pin.Sizes] until a bundle proves that it does.
// With an error, it returns the pin as it was.
func (p Pin) Advance(r *Result) (Pin, error) {
	if r.origin == "" {
		return p, errors.New("the result does not come from Verify")
	}
	if err := p.belongsTo(r.origin); err != nil {
		return p, err
	}
	next := Pin{origin: r.origin, sightings: p.sightings}
	for _, h := range p.heads {
		switch {
		case h.Size == r.head.Size && h.Root != r.head.Root:
			return p, fork(h, r.head.view())
		case h.Size == r.head.Size:
		case !slices.ContainsFunc(r.extends, func(e head) bool { return e.tree() == h.tree() }):
			next.heads = append(next.heads, h)
		}
	}
	if r.head.Size > 0 {
		next.heads = append(next.heads, r.head)
		slices.SortFunc(next.heads, func(a, b head) int { return cmp.Compare(a.Size, b.Size) })
	}

	shared := true
	for _, s := range r.sightings {
		i, found := slices.BinarySearchFunc(next.sightings, s, byPosition)
		var known uint64
		if found {
			if err := compare(next.sightings[i], s); err != nil {
				return p, err
			}
			known = next.sightings[i].entry().Version
		}
		if s.entry().Version <= known {
			continue
		}
		if shared {
			next.sightings, shared = slices.Clone(next.sightings), false
		}
		if found {
			next.sightings[i] = s
		} else {
			next.sightings = slices.Insert(next.sightings, i, s)
		}
	}
	return next, nil
}

func byPosition(a, b *sighting) int { return bytes.Compare(a.Position[:], b.Position[:]) }

// compare checks two sightings of one subject against each other.
func compare(earlier, later *sighting) error {
	if earlier.View.Leaf.Size > later.View.Leaf.Size {
		earlier, later = later, earlier
	}
	if !regressed(earlier.entry(), later.entry()) {
		return nil
	}
	evidence := wire.Evidence{Charge: wire.Regressed, First: earlier.View, Second: later.View, Position: &later.Position}
	return &MapError{Size: later.View.Leaf.Size, Evidence: evidence.Encode()}
}

func fork(pinned head, shown wire.View) error {
	return &ForkError{Size: pinned.Size, Evidence: wire.Evidence{Charge: wire.Fork, First: pinned.view(), Second: shown}.Encode()}
}

type storedPin struct {
	Format    uint       `cbor:"0,keyasint"`
	Origin    string     `cbor:"1,keyasint"`
	Heads     []head     `cbor:"2,keyasint"`
	Sightings []sighting `cbor:"3,keyasint"`
}

// MarshalBinary encodes the pin. It holds no names and no states.
func (p Pin) MarshalBinary() ([]byte, error) {
	stored := storedPin{Format: wire.Format, Origin: p.origin, Heads: p.heads}
	for _, s := range p.sightings {
		stored.Sightings = append(stored.Sightings, *s)
	}
	data := codec.Encode(&stored)
	sum := pinSum(data)
	return append(data, sum[:]...), nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (p *Pin) UnmarshalBinary(data []byte) error {
	if err := codec.CheckVersion("the hub's pin", data, wire.Format); err != nil {
		return err
	}
	// Without the sum, a damaged root would look like a fork.
	end := len(data) - len(wire.Hash{})
	if end < 0 || pinSum(data[:end]) != wire.Hash(data[end:]) {
		return errkind.New(codec.ErrMalformed, "the hub's pin is damaged")
	}
	var stored storedPin
	if err := codec.DecodeStored("the hub's pin", data[:end], &stored); err != nil {
		return err
	}
	*p = Pin{origin: stored.Origin, heads: stored.Heads}
	for i := range stored.Sightings {
		p.sightings = append(p.sightings, &stored.Sightings[i])
	}
	return nil
}

func pinSum(data []byte) wire.Hash { return codec.Sum("oxy/log/pin/v1", data) }
