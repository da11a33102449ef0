package identity

import (
	"cmp"
	"fmt"
	"slices"
)

// A Status is the outcome of judging a signature.
type Status string

// The statuses.
const (
	// StatusValid means that the key had the right when it signed.
	StatusValid   Status = "valid"
	StatusRevoked Status = "revoked" // the key had the right, and has been revoked
	StatusLate    Status = "late"    // nothing shows that it signed while it had the right
	StatusUnknown Status = "unknown" // the key is nobody's, as far as the directory knows
	StatusInvalid Status = "invalid" // a bad signature, or a key that never had the right
)

// An Act is the use of a key on a person's behalf.
type Act struct {
	// Key is the one that signed.
	Key    KeyID
	Author KeyID // the person
	Scope  Scope // what the act needs
	// Time is when the signer says that it signed.
	Time Time
	// Seen is the earliest time by which the signature is known to have existed.
	// Zero means no evidence, which only a grant without an end can do without.
	Seen Time
}

// A Verdict is a status and its grounds.
type Verdict struct {
	// Status is the outcome.
	Status Status `json:"status"`
	// Member holds the grant that authorised the act, or else the key's latest.
	// It is zero if the key is nothing to the author.
	Member Member `json:"member,omitzero"`
	Reason string `json:"reason,omitempty"` // empty if valid
}

// Verify checks a signature over an object's ID, and then judges the act. A
// key whose public half is not loaded is unknown.
func (d *Directory) Verify(domain string, id ID, signature []byte, act Act) Verdict {
	key := d.PublicKey(act.Key)
	if key == nil {
		return unknownKey(act.Key)
	}
	if err := key.Verify(domain, id[:], signature); err != nil {
		return Verdict{Status: StatusInvalid, Reason: err.Error()}
	}
	return d.Judge(act)
}

// Judge says whether a key had the right to an act. The caller has already
// checked the signature. Without all of the author's identities it goes by the
// latest grant alone: "valid" then holds, but load them before believing a refusal.
func (d *Directory) Judge(act Act) Verdict {
	d.mu.RLock()
	defer d.mu.RUnlock()
	grants := d.grants(act.Author, act.Key)
	if len(grants) == 0 {
		if len(d.lookup(act.Key)) == 0 {
			return unknownKey(act.Key)
		}
		return Verdict{Status: StatusInvalid, Reason: fmt.Sprintf("key %s does not act for %s", act.Key.Short(), act.Author.Short())}
	}
	p := d.people[act.Author]
	if p.missing > 0 {
		grants = grants[:1] // an identity that is not loaded may have cut the others short
	}
	m := d.describe(p, grants[0])
	periods := periodsOf(grants, act.Scope, p.current.Profile.Expires)
	if len(periods) == 0 {
		return m.verdict(StatusInvalid, "was never given %s scope", act.Scope)
	}
	signedIn := slices.IndexFunc(periods, func(p period) bool { return p.holds(act.Time) })
	if signedIn >= 0 {
		m = d.describe(p, periods[signedIn].grant)
	}
	seen := cmp.Or(act.Seen, maxTime)
	switch {
	case m.Revoked != 0:
		return m.verdict(StatusRevoked, "was revoked at %s", m.Revoked)
	case signedIn < 0:
		return m.verdict(StatusLate, "dated this %s, outside its grant", act.Time)
	case seen > periods[signedIn].last && !slices.ContainsFunc(periods, func(p period) bool { return p.holds(seen) }):
		return m.verdict(StatusLate, "lost its grant at %s, before this was first seen", periods[signedIn].last+1)
	}
	return Verdict{Status: StatusValid, Member: m}
}

func unknownKey(key KeyID) Verdict {
	return Verdict{Status: StatusUnknown, Reason: fmt.Sprintf("key %s is unknown: load its owner's identity", key.Short())}
}

func (m Member) verdict(status Status, format string, detail fmt.Stringer) Verdict {
	return Verdict{status, m, fmt.Sprintf("%s %q "+format, m.Kind, m.Name, detail)}
}

// A period is the time for which one version of a grant held.
type period struct {
	grant Grant
	last  Time // inclusive
}

func (p period) holds(t Time) bool {
	// A first owner key has no beginning.
	return (p.grant.Since == 0 || p.grant.Since <= t) && t <= p.last
}

// periodsOf cuts each version of a grant short where a later one takes over,
// and keeps those with the scope. The millisecond of a removal still counts,
// since work that was saved just before it can share it.
func periodsOf(latestFirst []Grant, scope Scope, personExpires Time) []period {
	var periods []period
	cut := maxTime
	for i, grant := range latestFirst {
		if grant.Removed != 0 {
			cut = min(cut, grant.Removed)
		}
		if i > 0 && grant.Since == latestFirst[i-1].Since {
			continue // the same period, since given another end
		}
		if grant.Scope.Has(scope) && grant.Kind != KindRecovery {
			last := cut
			if expires := earlier(grant.Expires, personExpires); expires != 0 {
				last = min(last, expires-1)
			}
			periods = append(periods, period{grant, last})
		}
		if grant.Removed == 0 {
			cut = min(cut, grant.Since)
		}
	}
	return periods
}
