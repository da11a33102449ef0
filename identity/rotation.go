package identity

import (
	"fmt"
	"maps"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

const rotationDomain = "oxy/rotation/v1"

// A rotation says when a new owner key took over.
type rotation struct {
	Key  KeyID `cbor:"0,keyasint"`
	Time Time  `cbor:"1,keyasint"`
	// Digest ties the rotation to the identity that made it. Otherwise the old
	// key could repeat the rotation in an identity with grants of its own.
	Digest ID `cbor:"2,keyasint"`
}

// rotationDigest is the digest that the identity's last rotation needs, if it is new.
func (b identityBody) rotationDigest() ID {
	b.Rotations = slices.Clone(b.Rotations)
	b.Rotations[len(b.Rotations)-1].Digest = ID{}
	return codec.Sum(rotationDomain, codec.Encode(&b))
}

// A succession is a new owner key's consent to follow another.
type succession struct{ person, old, next KeyID }

// A line is a person's rotations, oldest first.
type line []rotation

// keys lists the person's owner keys, oldest first.
func (l line) keys(person KeyID) []KeyID {
	keys := []KeyID{person}
	for _, r := range l {
		keys = append(keys, r.Key)
	}
	return keys
}

// fork returns where two lines part, unless one continues the other.
func (l line) fork(other line) (at int, forked bool) {
	for i := range min(len(l), len(other)) {
		if l[i] != other[i] {
			return i, true
		}
	}
	return 0, false
}

// picks holds the owner keys that roots have picked for one person, and when.
type picks map[KeyID]Time

// choose follows the first line, except where a fork has a picked key on
// another. If a fork has two, it also returns when the later one was picked.
func (p picks) choose(lines []line) (chosen line, contradicted Time) {
	for i := 0; ; i++ {
		if lines = slices.DeleteFunc(lines, func(l line) bool { return len(l) <= i }); len(lines) == 0 {
			return chosen, contradicted
		}
		next := lines[0][i]
		for _, l := range lines {
			switch rival := l[i]; {
			case p[rival.Key] == 0 || rival.Key == next.Key:
			case p[next.Key] == 0:
				next = rival
			default:
				contradicted = earlier(contradicted, max(p[next.Key], p[rival.Key]))
			}
		}
		chosen = append(chosen, next)
		lines = slices.DeleteFunc(lines, func(l line) bool { return l[i] != next })
	}
}

// overrule reports whether a pick prefers the standing line to the other.
func (p picks) overrule(standing, other line) bool {
	at, forked := standing.fork(other)
	return forked && p[standing[at].Key] != 0 && p[other[at].Key] == 0
}

// A rival is a verified identity that is not on the line that stands. It counts
// for nothing, but a pick may yet choose it.
type rival struct {
	encoded []byte
	line    line
}

// lines returns the line that stands, and then those of the rivals.
func (p *person) lines() []line {
	lines := []line{p.latest.Rotations}
	for _, id := range slices.SortedFunc(maps.Keys(p.rivals), ID.Compare) {
		lines = append(lines, p.rivals[id].line)
	}
	return lines
}

// follow changes to the line that the picks choose.
func (p *person) follow(picked picks) {
	chosen, contradicted := picked.choose(p.lines())
	if _, forked := chosen.fork(p.latest.Rotations); forked {
		old := *p
		*p = *newPerson()
		for id, encoded := range old.bodies {
			p.place(chosen, id, encoded, old.body(id))
		}
		for id, r := range old.rivals {
			p.place(chosen, id, r.encoded, old.body(id))
		}
	}
	p.contradicted = contradicted
}

// place inserts an identity that is on the standing line, and sets another aside.
func (p *person) place(standing line, id ID, encoded []byte, body *identityBody) {
	if _, forked := standing.fork(body.Rotations); forked {
		p.rivals[id] = rival{encoded, body.Rotations}
	} else {
		p.insert(id, encoded, body)
	}
}

// dispute returns what keeps a loaded identity or pick from being accepted.
func (d *Directory) dispute(r parsed) error {
	p := d.people[r.Subject]
	if p == nil || r.Type != TypeIdentity && r.Type != TypePick {
		return nil
	}
	if p.contradicted != 0 {
		return fmt.Errorf("%w of %s, and policy roots have picked both: give that person a new identity", ErrRivalRotation, r.Subject.Short())
	}
	standing, offered := p.latest.Rotations, p.rivals[r.id].line
	if at, forked := standing.fork(offered); forked && !d.picked[r.Subject].overrule(standing, offered) {
		return &RivalRotationError{r.Subject, standing[at].Key, offered[at].Key}
	}
	return nil
}

// Pick returns a record which says that the person's rotation to ownerKey
// stands, whether or not it is loaded yet. Its rivals, their successors and the
// revocations that their keys signed then count for nothing. The signer is the
// owner key of a policy root other than that person. Pick does not load the record.
func (d *Directory) Pick(root Signer, person, ownerKey KeyID, now Time) (Record, error) {
	body := pickBody{d.header(TypePick, person), now, ownerKey}
	if err := d.authorizePick(root.Public().ID(), &body); err != nil {
		return Record{}, err
	}
	return signRecord(root, body.header, codec.Encode(&body))
}

func (d *Directory) authorizePick(signer KeyID, body *pickBody) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	// A pick cannot be taken back, so do not sign one that contradicts another.
	if p, picked := d.people[body.Subject], d.picked[body.Subject]; p != nil {
		for _, l := range p.lines() {
			if at, _ := l.fork(p.latest.Rotations); picked.overrule(p.latest.Rotations, l) && l[at].Key == body.OwnerKey {
				return fmt.Errorf("%w: a root has already picked %s", ErrInvalidEdit, p.latest.Rotations[at].Key.Short())
			}
		}
	}
	return newVerifier(d).mayPick(signer, body)
}
