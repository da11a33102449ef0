package review

import (
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/policy"
)

// skew is how far ahead of another signer's clock a lease may begin. Without a
// bound, a runner could hold a job for ever by dating its lease in the future.
const skew = 10 * time.Minute

// A Registration is what a runner says of itself.
type Registration struct {
	Register
	Time identity.Time `cbor:"2,keyasint"`
}

// Registration returns a runner's latest, or the zero one.
func (s State) Registration(key identity.KeyID) (Registration, error) {
	return load[Registration](s, runnerTable+string(key[:]))
}

// A Lease is a runner's sole right to one job: a named check of a proposal's revision, on a base.
type Lease struct {
	Name     string        `cbor:"0,keyasint"`
	Revision uint64        `cbor:"1,keyasint"`
	Base     identity.ID   `cbor:"2,keyasint"`
	Holder   Actor         `cbor:"3,keyasint"`
	Token    Token         `cbor:"4,keyasint"`
	Since    identity.Time `cbor:"5,keyasint"`
	Until    identity.Time `cbor:"6,keyasint"`
}

// Lease returns the one on a job as the proposal now stands, expired or not, or nil.
func (s State) Lease(p *Proposal, name string) (*Lease, error) {
	l, err := load[*Lease](s, keyOf(leaseTable, p.Number)+name)
	if l == nil || l.Revision != p.Revision || l.Base != p.Base {
		return nil, err
	}
	return l, err
}

// Live reports whether a lease, which may be nil, keeps others from the job.
func (l *Lease) Live(rules *policy.Revision, people *identity.Directory, p *Proposal, now identity.Time) bool {
	return l != nil && l.Since.Add(-skew) <= now && now < l.Until && Runs(rules, people, l.Holder, p.Into, now)
}

// Runs reports whether policy counts a key's receipts for a bookmark.
func Runs(rules *policy.Revision, people *identity.Directory, by Actor, bookmark string, now identity.Time) bool {
	rule, _ := rules.Match(bookmark)
	grant, _ := people.Member(by.Person, by.Key)
	return grant.Live(now) && slices.Contains(rule.Runners, by.Key) && slices.Contains(slices.Concat(rule.Keys, rule.Runners), by.Person)
}

// Jobs returns the names of all the receipts that a rule may ask for.
func Jobs(rule policy.Rule) []string {
	names := slices.Concat(rule.Checks.Receipts, rule.AgentWork.Receipts, rule.AgentResolutions.Receipts)
	return lists.Set(names)
}

// Log returns that of a job's latest receipt.
func (s State) Log(p *Proposal, name string) ([]byte, error) {
	return load[[]byte](s, keyOf(logTable, p.Number)+name)
}

// leaseFor returns the lease on a job that the signer may run, and whether that is the signer's.
func (e *Event) leaseFor(p *Proposal, name string, base identity.ID, token Token) (l *Lease, own bool, err error) {
	rule, _ := e.Rules.Match(p.Into)
	registration, err := e.Registration(e.Signer.Key)
	switch {
	case err != nil:
		return nil, false, err
	case registration.Time == 0 || !Runs(e.Rules, e.People, e.actor(), p.Into, e.Time):
		return nil, false, errkind.New(ErrRefused, "key %s is not a registered runner that policy lists for %q", e.Signer.Key.Short(), p.Into)
	case !slices.Contains(Jobs(rule), name):
		return nil, false, errkind.New(ErrOvertaken, "policy asks for no receipt %.64q on %q", name, p.Into)
	case base != p.Base:
		return nil, false, errkind.New(ErrOvertaken, "%s has moved since the job was found", p.Into)
	}
	l, err = e.Lease(p, name)
	return l, l != nil && l.Holder.Key == e.Signer.Key && l.Token == token, err
}

func (e *Event) accept(p *Proposal, a *Accept) error {
	l, own, err := e.leaseFor(p, a.Name, a.Base, a.Token)
	switch {
	case err != nil:
		return err
	case !own && (a.Seconds == 0 || l.Live(e.Rules, e.People, p, e.Time)):
		return errLeased(a.Name)
	case a.Seconds == 0:
		l = nil
	default:
		l = &Lease{a.Name, p.Revision, p.Base, e.actor(), a.Token, e.Time, e.Time.Add(time.Duration(a.Seconds) * time.Second)}
	}
	save(e.State, keyOf(leaseTable, p.Number)+a.Name, l)
	return nil
}

func errLeased(name string) error {
	return errkind.New(ErrOvertaken, "another runner has taken job %q", name)
}

// finish takes the result of whoever held the lease last, even if that has run out.
func (e *Event) finish(p *Proposal, r *Result) error {
	receipt, err := policy.ParseReceipt(r.Receipt.Body)
	if err != nil {
		return errkind.New(ErrInvalid, "%v", err)
	}
	if r.Receipt.Signer != e.Signer.Key || receipt.Candidate.Bookmark != p.Into {
		return errkind.New(ErrRefused, "the receipt is another runner's, or for another bookmark")
	}
	if _, own, err := e.leaseFor(p, receipt.Name, receipt.Candidate.Base, r.Token); err != nil {
		return err
	} else if !own {
		return errLeased(receipt.Name)
	}
	save[*Lease](e.State, keyOf(leaseTable, p.Number)+receipt.Name, nil)
	save(e.State, keyOf(logTable, p.Number)+receipt.Name, r.Log)
	entry := Entry{Action: Failed, Text: receipt.Name, About: &receipt.Candidate, Signer: r.Receipt.Signer}
	if receipt.Passed {
		entry.Action = Passed
	}
	e.record(p, entry)
	return nil
}
