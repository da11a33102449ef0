package identity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// A person is the graph of one person's identities, and what follows from it.
type person struct {
	// bodies stay encoded: a long chain repeats most of its entries.
	bodies   map[ID][]byte
	heads    map[ID]*identityBody
	replaced map[ID]bool // named as a predecessor, whether loaded or not
	missing  int         // how many of those are not loaded

	latest  *identityBody     // one with the most rotations
	current *identityBody     // the heads, joined
	history map[KeyID][]entry // each version of each grant, highest rank first
	// rotated is set when history may have been built across a rotation.
	rotated bool
}

func newPerson() *person {
	return &person{bodies: map[ID][]byte{}, heads: map[ID]*identityBody{}, replaced: map[ID]bool{}, history: map[KeyID][]entry{}}
}

// body returns a loaded identity, or nil.
func (p *person) body(id ID) *identityBody {
	if head := p.heads[id]; head != nil {
		return head
	}
	body := new(identityBody)
	if codec.Decode(p.bodies[id], body) != nil {
		return nil
	}
	return body
}

// admits refuses an identity that no successor could join with those loaded.
func (p *person) admits(body *identityBody) error {
	if p.latest == nil {
		return nil
	}
	if body.Label != p.latest.Label {
		return fmt.Errorf("%w: the first name on record is %q", ErrInvalidEdit, p.latest.Label)
	}
	for i := range min(len(body.Rotations), len(p.latest.Rotations)) {
		if loaded, offered := p.latest.Rotations[i], body.Rotations[i]; loaded != offered {
			return &RivalRotationError{body.Subject, loaded.Key, offered.Key}
		}
	}
	return nil
}

// insert adds an identity. Call settle before the next query.
func (p *person) insert(id ID, encoded []byte, body *identityBody) {
	p.bodies[id] = encoded
	if p.replaced[id] {
		p.missing--
	} else {
		p.heads[id] = body
	}
	for _, predecessor := range body.Predecessors {
		if !p.replaced[predecessor] && p.bodies[predecessor] == nil {
			p.missing++
		}
		p.replaced[predecessor] = true
		delete(p.heads, predecessor)
	}
	if p.latest != nil && len(body.Rotations) != len(p.latest.Rotations) {
		p.rotated = true
	}
	if p.latest == nil || len(body.Rotations) >= len(p.latest.Rotations) {
		p.latest = body
	}
	p.remember(body.Delegates)
}

func (p *person) settle() {
	if p.rotated {
		p.rebuildHistory()
		p.rotated = false
	}
	p.current = joinIdentities(slices.Collect(maps.Values(p.heads)))
}

func (p *person) remember(entries []entry) {
	for _, e := range entries {
		if versions := p.history[e.Key]; len(versions) == 0 || versions[0] != e {
			p.history[e.Key] = withVersion(versions, e)
		}
	}
}

// withVersion adds e to a list that is ordered by falling rank.
func withVersion(versions []entry, e entry) []entry {
	i, found := slices.BinarySearchFunc(versions, e, func(a, b entry) int { return byRank(b, a) })
	if !found {
		return slices.Insert(versions, i, e)
	}
	versions[i] = join(versions[i], e)
	return versions
}

// versions returns every known state of a key's grant, highest rank first.
func (p *person) versions(key KeyID) []entry {
	versions := p.history[key]
	if i, found := search(p.current.Delegates, key); found {
		return withVersion(slices.Clone(versions), p.current.Delegates[i])
	}
	return versions
}

// rebuildHistory keeps the grants of a replaced owner key only if the rotation
// descends from them. Whoever holds that key can still fork an old identity.
func (p *person) rebuildHistory() {
	clear(p.history)
	kept := map[ID]bool{}
	var queue []ID
	for id := range p.bodies {
		if len(p.body(id).Rotations) == len(p.latest.Rotations) {
			kept[id], queue = true, append(queue, id)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		body := p.body(queue[0])
		p.remember(body.Delegates)
		predecessors, complete := p.predecessors(body)
		if !complete {
			continue
		}
		era := latestEra(predecessors)
		for i, id := range body.Predecessors {
			if !kept[id] && len(predecessors[i].Rotations) == era {
				kept[id], queue = true, append(queue, id)
			}
		}
	}
}

func (p *person) predecessors(body *identityBody) (bodies []*identityBody, complete bool) {
	for _, id := range body.Predecessors {
		bodies = append(bodies, p.body(id))
	}
	return bodies, !slices.Contains(bodies, nil)
}

// latestEra returns the highest number of rotations among the identities.
func latestEra(bodies []*identityBody) (era int) {
	for _, body := range bodies {
		era = max(era, len(body.Rotations))
	}
	return era
}

// joinIdentities returns what rival identities say together. One whose owner
// key another has replaced counts only for its removals.
func joinIdentities(rivals []*identityBody) *identityBody {
	if len(rivals) == 1 {
		return rivals[0]
	}
	era := latestEra(rivals)
	var counted, retired []*identityBody
	var generation uint64
	for _, rival := range rivals {
		generation = max(generation, rival.Generation)
		if len(rival.Rotations) == era {
			counted = append(counted, rival)
		} else {
			retired = append(retired, rival)
		}
	}
	joined := *slices.MaxFunc(counted, byProfile)
	joined.Generation, joined.Delegates = generation, nil
	for _, rival := range counted {
		joined.Delegates = joinAll(joined.Delegates, rival.Delegates)
	}
	var removals []entry
	for _, rival := range retired {
		for _, e := range rival.Delegates {
			if i, found := search(joined.Delegates, e.Key); found && e.Removed != 0 && joined.Delegates[i].Removed == 0 {
				removal := joined.Delegates[i]
				removal.Removed, removal.Stamp = e.Removed, e.Stamp
				removals = append(removals, removal)
			}
		}
	}
	for _, removal := range removals {
		i, _ := search(joined.Delegates, removal.Key)
		joined.Delegates[i] = join(joined.Delegates[i], removal)
	}
	return &joined
}

// byProfile prefers the profile that was edited more, then the earlier expiry.
func byProfile(a, b *identityBody) int {
	return cmp.Or(
		cmp.Compare(a.ProfileRevision, b.ProfileRevision),
		cmp.Compare(cmp.Or(b.Profile.Expires, maxTime+1), cmp.Or(a.Profile.Expires, maxTime+1)),
		cmp.Compare(a.Profile.Name, b.Profile.Name),
		cmp.Compare(a.Profile.Email, b.Profile.Email),
	)
}
