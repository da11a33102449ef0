package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
)

// A tally counts signers towards a threshold: each person once, each key once.
type tally struct {
	people *identity.Directory
	listed []identity.KeyID
	seen   identity.Time
	// standing returns why a member's signature is of no use here, or "".
	standing func(identity.Member) string

	counted []identity.Member
	notes   []string // why the others did not count
}

func ownerKeysOnly(m identity.Member) string {
	if m.Kind != identity.KindOwner {
		return fmt.Sprintf("%s is a delegate, and only an owner key counts", describe(m))
	}
	return ""
}

func describe(m identity.Member) string { return fmt.Sprintf("%s %q", m.Kind, m.Name) }

// add counts a key whose signature, dated at, has been checked.
func (t *tally) add(key identity.KeyID, at identity.Time) {
	t.addRoles(key, func(role identity.Member) (identity.Member, string) {
		// The signer picks the date, so it must also have had standing when seen.
		for _, moment := range []identity.Time{t.seen, at} {
			verdict := t.people.Judge(identity.Act{Key: key, Author: role.Person, Time: moment, Seen: t.seen})
			if verdict.Status != identity.StatusValid {
				return role, verdict.Reason
			}
			role = verdict.Member
			if objection := t.standing(role); objection != "" {
				return role, objection
			}
		}
		return role, ""
	})
}

// addLive counts a key that is about to sign, at t.seen.
func (t *tally) addLive(key identity.KeyID) {
	t.addRoles(key, func(role identity.Member) (identity.Member, string) {
		switch {
		case role.Live(t.seen):
			return role, t.standing(role)
		case role.Revoked != 0:
			return role, describe(role) + " is revoked: use a new key"
		case role.Removed != 0 || role.Scope == 0:
			return role, describe(role) + " has lost its grant: its owner can delegate it again"
		}
		return role, fmt.Sprintf("%s expired at %s: its owner can renew it", describe(role), role.Expires)
	})
}

// addRoles counts key for each listed person to whom judge has no objection.
func (t *tally) addRoles(key identity.KeyID, judge func(identity.Member) (identity.Member, string)) {
	roles := t.people.Lookup(key)
	if len(roles) == 0 {
		t.note(fmt.Sprintf("key %s is unknown", key.Short()))
	}
	for _, role := range roles {
		if t.seen <= 0 {
			t.note("the time was not supplied")
		} else if !slices.Contains(t.listed, role.Person) {
			t.note(fmt.Sprintf("%s (%s) acts for nobody listed: a root can add their ID to the rule's keys, and `oxy fetch` brings a policy that was pushed", describe(role), key.Short()))
		} else if member, objection := judge(role); objection != "" {
			t.note(objection)
		} else if !slices.Contains(t.counted, member) {
			t.counted = append(t.counted, member)
		}
	}
}

func (t *tally) note(text string) {
	const maxNotes = 8
	if len(t.notes) < maxNotes && !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

// addSignatures counts the signers of a cosigned object. A signature by an
// unknown key counts for nothing; a bad one by a known key refuses the object.
func (t *tally) addSignatures(d *Decision, domain string, id identity.ID, signatures []identity.Cosignature, at identity.Time) {
	var bad []string
	for _, s := range signatures {
		if key := t.people.PublicKey(s.Signer); key == nil {
			t.note(fmt.Sprintf("key %s is unknown", s.Signer.Short()))
		} else if key.Verify(domain, id[:], s.Signature) != nil {
			bad = append(bad, s.Signer.Short())
		} else {
			t.add(s.Signer, at)
		}
	}
	d.require(KindSignatures, len(bad) == 0, "no signature is bad",
		fmt.Sprintf("the signature of %s does not verify: get an undamaged copy, or sign again", strings.Join(bad, ", ")))
}

// signers returns as many people as can each be given a key of their own: a
// maximum matching, since a host's key can stand for any one of its delegators.
func (t *tally) signers() []identity.KeyID {
	standsFor := map[identity.KeyID]identity.KeyID{}
	var assign func(person identity.KeyID, tried map[identity.KeyID]bool) bool
	assign = func(person identity.KeyID, tried map[identity.KeyID]bool) bool {
		for _, m := range t.counted {
			if m.Person != person || tried[m.Key] {
				continue
			}
			tried[m.Key] = true
			if holder, taken := standsFor[m.Key]; !taken || assign(holder, tried) {
				standsFor[m.Key] = person
				return true
			}
		}
		return false
	}
	var people []identity.KeyID
	for _, person := range t.listed {
		if assign(person, map[identity.KeyID]bool{}) {
			people = append(people, person)
		}
	}
	return people
}

// require records whether enough people counted, and otherwise who could act.
func (t *tally) require(d *Decision, kind Kind, needed int, what, action string) {
	signers := t.signers()
	var others []string
	for _, id := range t.listed {
		if slices.Contains(signers, id) {
			continue
		}
		name := id.Short()
		if person, ok := t.people.Person(id); ok {
			name = fmt.Sprintf("%q (%s)", person.Name, name)
		}
		others = append(others, name)
	}
	count := fmt.Sprintf("%d of %d %s", len(signers), needed, what)
	d.require(kind, len(signers) >= needed, count,
		fmt.Sprintf("%s%s: %s must %s", count, t.explanation(), strings.Join(others, " or "), action))
}

func (t *tally) explanation() string {
	if len(t.notes) == 0 {
		return ""
	}
	return " (" + strings.Join(t.notes, "; ") + ")"
}
