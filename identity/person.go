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
	bases    map[ID][]entry // the delegates of each identity that has served as a base
	replaced map[ID]bool    // named as a predecessor or a base, whether loaded or not
	missing  int            // how many of those are not loaded

	latest  *identityBody     // one with the most rotations
	current *identityBody     // the heads, joined
	history map[KeyID][]entry // each version of each grant, highest rank first
	// rotated is set when history may have been built across a rotation.
	rotated bool

	rivals map[ID]rival
	// contradicted is when roots had picked both sides of a fork, or zero. From
	// then on all of the person's keys count as revoked.
	contradicted Time
}

func newPerson() *person {
	return &person{
		bodies: map[ID][]byte{}, heads: map[ID]*identityBody{}, replaced: map[ID]bool{},
		history: map[KeyID][]entry{}, rivals: map[ID]rival{}, bases: map[ID][]entry{},
	}
}

func (p *person) headIDs() []ID { return slices.SortedFunc(maps.Keys(p.heads), ID.Compare) }

// body returns a loaded identity, or nil.
func (p *person) body(id ID) *identityBody {
	if head := p.heads[id]; head != nil {
		return head
	}
	if body := p.stored(id); body != nil && p.expand(body) == nil {
		return body
	}
	return nil
}

// stored returns a loaded identity as it was signed, or nil.
func (p *person) stored(id ID) *identityBody {
	encoded, counts := p.bodies[id]
	if !counts {
		encoded = p.rivals[id].encoded
	}
	body := new(identityBody)
	if codec.Decode(encoded, body) != nil {
		return nil
	}
	return body
}

// add keeps an identity. Call settle before the next query.
func (p *person) add(id ID, encoded []byte, body *identityBody) error {
	known := cmp.Or(p.latest, body)
	if body.Label != known.Label {
		// No successor could join the two.
		return fmt.Errorf("%w: the first name on record is %q", ErrInvalidEdit, known.Label)
	}
	p.place(known.Rotations, id, encoded, body)
	return nil
}

func (p *person) insert(id ID, encoded []byte, body *identityBody) {
	p.bodies[id] = encoded
	if p.replaced[id] {
		p.missing--
	} else {
		p.heads[id] = body
	}
	ancestors := body.Predecessors
	if body.isAbridged() {
		ancestors = append(slices.Clip(ancestors), body.Base)
	}
	for _, predecessor := range ancestors {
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
	p.remember(body.written())
}

func (p *person) settle(picked picks) {
	p.follow(picked)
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

// versions returns every known state of a key's grant, highest rank known.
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

// joinIdentities returns what identities on one line say together. One whose
// owner key another has replaced counts only for its removals.
func joinIdentities(siblings []*identityBody) *identityBody {
	if len(siblings) == 1 {
		return siblings[0]
	}
	era := latestEra(siblings)
	var counted, retired []*identityBody
	var generation uint64
	for _, body := range siblings {
		generation = max(generation, body.Generation)
		if len(body.Rotations) == era {
			counted = append(counted, body)
		} else {
			retired = append(retired, body)
		}
	}
	joined := *slices.MaxFunc(counted, byProfile)
	joined.Generation, joined.Delegates = generation, nil
	for _, body := range counted {
		joined.Delegates = joinAll(joined.Delegates, body.Delegates)
	}
	var removals []entry
	for _, body := range retired {
		for _, e := range body.Delegates {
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
