package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// An Event is an entry of a ledger, and all of that ledger which may decide on it, as of just before.
type Event struct {
	State
	vault.Header
	Time   identity.Time
	Rules  *policy.Revision
	People *identity.Directory
	// Head returns a bookmark's last move, or zero if there is no such bookmark.
	Head func(bookmark string) (identity.ID, error)
}

func (e *Event) actor() Actor { return ActorOf(e.People, e.Signer) }

// Apply judges a message, and stores its effects. After an error, drop what it has written.
// The caller checks the signature of an approval or receipt, and stores that.
func (e *Event) Apply(m *Message) error {
	if m.Kind() != e.Kind {
		return errkind.New(ErrRefused, "it does more than an event of kind %q may", e.Kind)
	}
	if err := e.Permits(e.Kind); err != nil {
		return err
	}
	if m.Open != nil {
		return e.open(m.Open)
	} else if m.Register != nil {
		save(e.State, runnerTable+string(e.Signer.Key[:]), Registration{*m.Register, e.Time})
		return nil
	}
	p, err := e.Proposal(m.Proposal)
	switch {
	case err != nil:
		return err
	case m.Comment != nil && m.Revision <= p.Revision:
		return e.comment(p, m.Revision, m.Comment)
	case p.Status != IsOpen:
		return p.CheckOpen()
	case m.Revision != p.Revision:
		return p.CheckRevision(m.Revision)
	case m.Edit != nil:
		return e.edit(p, m.Edit)
	case m.Close != nil:
		return cmp.Or(e.checkOwn(p, "close"), e.end(p, IsClosed, Entry{Action: Closed, Text: m.Close.Text}))
	case m.Review != nil:
		return e.review(p, m.Review)
	case m.Intent != nil:
		return e.intend(p, m.Intent)
	case m.Accept != nil:
		return e.accept(p, m.Accept)
	}
	return e.finish(p, m.Result)
}

// CheckOpen refuses a proposal that has ended.
func (p *Proposal) CheckOpen() error {
	if p.Status != IsOpen {
		return errkind.New(ErrOvertaken, "proposal %d is %s", p.Number, p.Status)
	}
	return nil
}

// CheckRevision refuses any revision but the present one.
func (p *Proposal) CheckRevision(seen uint64) error {
	if seen != p.Revision {
		return errkind.New(ErrOvertaken, "proposal %d is at revision %d, and no longer at %d: read it again with `oxy proposal show %[1]d`", p.Number, p.Revision, seen)
	}
	return nil
}

// Permits refuses a signer who may sign no event of a kind.
func (e *Event) Permits(kind vault.Kind) error {
	by := e.actor()
	grant, known := e.People.Member(by.Person, by.Key)
	asAgent := vault.Member{Role: vault.RoleAgent, Lands: e.Signer.Lands}
	switch {
	case by.Agent != "" && !asAgent.Allows(kind):
		return errkind.New(ErrRefused, "agent %q may open and update its proposals, and comment: a person reviews, approves and lands", by.Agent)
	case !e.Signer.Allows(kind):
		return errkind.New(ErrRefused, "key %s is a %s of the vault, and may not sign an event of kind %q", by.Key.Short(), e.Signer.Role, kind)
	case known && !grant.Live(e.Time), !known && e.Signer.Delegated:
		return errkind.New(ErrRefused, "key %s has no live grant in the remote: its owner can renew it, and push", by.Key.Short())
	}
	return nil
}

// record adds an entry to a proposal, and saves both.
func (e *Event) record(p *Proposal, entry Entry) {
	entry.By, entry.Time, entry.Event, entry.Revision = e.actor(), e.Time, e.Sequence, cmp.Or(entry.Revision, p.Revision)
	p.Entries, p.Updated = p.Entries+1, e.Time
	save(e.State, keyOf(entryTable, p.Number, p.Entries), entry)
	save(e.State, keyOf(proposalTable, p.Number), p)
}

func (e *Event) open(o *Open) (err error) {
	by := e.actor()
	if by.Agent != "" && (!strings.HasPrefix(o.Source, "agents/") || !e.Rules.MayMove(e.People, by.Key, o.Source, e.Time).Allowed) {
		return errkind.New(ErrRefused, "agent %q may propose only its own bookmarks, and %q is not one", by.Agent, o.Source)
	}
	p := &Proposal{ID: e.ID, Status: IsOpen, Title: o.Title, Source: o.Source, Author: by, Opened: e.Time}
	if p.Number, err = e.Latest(); err != nil {
		return err
	}
	p.Number++
	if p.Head, err = e.pushed(o.Source); err != nil {
		return err
	}
	if err := e.aim(p, o.Into); err != nil {
		return err
	}
	save(e.State, countKey, p.Number)
	save(e.State, keyOf(bodyTable, p.Number), o.Body)
	e.record(p, Entry{Action: Opened})
	return nil
}

func (e *Event) pushed(bookmark string) (identity.ID, error) {
	move, err := e.Head(bookmark)
	if move == (identity.ID{}) && err == nil {
		err = errkind.New(ErrNotFound, "the remote has no bookmark %q: `oxy push` it first", bookmark)
	}
	return move, err
}

// aim says where a proposal is to land, which makes a revision.
func (e *Event) aim(p *Proposal, into string) (err error) {
	if into == p.Source {
		return errkind.New(ErrInvalid, "%q cannot land on itself: propose another bookmark, or name another with --into", into)
	}
	others, err := e.OpenOn(p.Source)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(others, func(o *Proposal) bool { return o.Source == p.Source && o.Into == into }); i >= 0 {
		return errkind.New(ErrExists, "proposal %d of %q is open, and each push updates it: `oxy proposal update %[1]d` pushes, and edits it", others[i].Number, p.Source)
	}
	if p.Base, err = e.pushed(into); err != nil {
		return err
	}
	p.Into, p.Revision, p.Intent = into, p.Revision+1, nil
	return e.index(p, true)
}

func (e *Event) listed(p *Proposal) bool {
	rule, _ := e.Rules.Match(p.Into)
	return slices.Contains(rule.Keys, e.Signer.Person)
}

// checkOwn admits an agent to what it opened, or its person opened for it. It admits
// a person to their own and their agents', and to any that they could land.
func (e *Event) checkOwn(p *Proposal, action string) error {
	by := e.actor()
	own := p.Author.Person == by.Person
	if by.Agent != "" {
		own = p.Author.Key == by.Key || own && strings.HasPrefix(p.Source, "agents/"+by.Agent+"/")
	} else {
		own = own || e.listed(p) || slices.Contains(e.Rules.Roots, by.Person)
	}
	if !own {
		return errkind.New(ErrRefused, "proposal %d is another's: only its author, or a person who may land it, can %s it", p.Number, action)
	}
	return nil
}

func (p *Proposal) checkRoom() error {
	if p.Comments+p.Edits >= MaxRemarks {
		return errkind.New(ErrRefused, "proposal %d has %d comments and edits, which is the limit", p.Number, MaxRemarks)
	}
	return nil
}

func (e *Event) edit(p *Proposal, edit *Edit) error {
	if err := cmp.Or(e.checkOwn(p, "update"), p.checkRoom()); err != nil {
		return err
	}
	if edit.Into != p.Into {
		if err := cmp.Or(e.index(p, false), e.aim(p, edit.Into)); err != nil {
			return err
		}
	}
	p.Title, p.Edits = edit.Title, p.Edits+1
	save(e.State, keyOf(bodyTable, p.Number), edit.Body)
	e.record(p, Entry{Action: Edited, Text: edit.Title})
	return nil
}

func (e *Event) end(p *Proposal, status string, entry Entry) error {
	p.Status, p.Intent = status, nil
	e.record(p, entry)
	return e.index(p, false)
}

func (e *Event) comment(p *Proposal, revision uint64, c *Comment) error {
	if err := p.checkRoom(); err != nil {
		return err
	}
	p.Comments++
	e.record(p, Entry{Action: Commented, Revision: revision, Text: c.Text, Path: c.Path, Line: c.Line})
	return nil
}

func (e *Event) review(p *Proposal, r *Review) error {
	entry := Entry{Action: Reviewed, Text: r.Text}
	if r.Objects {
		entry.Action = Objected
	}
	if r.Approval != nil {
		approval, err := policy.ParseApproval(r.Approval.Body)
		person, _ := e.People.Person(e.Signer.Person)
		switch {
		case err != nil:
			return err
		case r.Approval.Signer != person.OwnerKey:
			return errkind.New(ErrRefused, "an approval takes its sender's owner key, as the remote knows it: after a rotation, push first")
		case approval.Withdrawn:
			e.record(p, entry)
			return nil
		case !e.listed(p):
			return errkind.New(ErrRefused, "the remote's policy does not list %q (%s) for %q, so this approval would count for nothing", person.Name, e.Signer.Person.Short(), p.Into)
		case approval.Candidate.Bookmark != p.Into || approval.Candidate.Base != p.Base:
			return errkind.New(ErrOvertaken, "the approval is not for %q as it stands", p.Into)
		}
		entry.Action, entry.About, entry.Signer = Approved, &approval.Candidate, r.Approval.Signer
	}
	e.record(p, entry)
	return nil
}

// MayLand reports whether policy counts a move of the proposal's target by an agent, or by a person's owner key.
func MayLand(rules *policy.Revision, people *identity.Directory, by Actor, p *Proposal, now identity.Time) bool {
	key := by.Key
	if by.Agent == "" {
		person, _ := people.Person(by.Person)
		key = person.OwnerKey
	}
	return rules.MayMove(people, key, p.Into, now).Allowed
}

func (e *Event) intend(p *Proposal, intent *Intent) error {
	by := e.actor()
	switch {
	case !MayLand(e.Rules, e.People, by, p, e.Time):
		return errkind.New(ErrRefused, "policy does not let key %s land on %q, so it cannot ask for that", by.Key.Short(), p.Into)
	case intent.Withdraw && p.Intent == nil:
		return errkind.New(ErrNotFound, "nobody has asked for this revision of proposal %d to land", p.Number)
	case intent.Withdraw:
		p.Intent = nil
		e.record(p, Entry{Action: Withdrew})
	default:
		p.Intent = &Wish{By: by, Fold: intent.Fold}
		e.record(p, Entry{Action: Intended})
	}
	return nil
}

// Moved updates the open proposals for a move that the event makes, which is zero if it deletes
// the bookmark. lands reports whether the move brings the last of the work that a source's move led to.
func (e *Event) Moved(bookmark string, move identity.ID, lands func(head identity.ID) (bool, error)) error {
	open, err := e.OpenOn(bookmark)
	for i := 0; i < len(open) && err == nil; i++ {
		p := open[i]
		var landed bool
		if move == (identity.ID{}) {
			err = e.end(p, IsClosed, Entry{Action: Closed, Text: bookmark + " was deleted"})
		} else if p.Source == bookmark {
			p.Head, p.Revision, p.Intent = move, p.Revision+1, nil
			e.record(p, Entry{Action: Pushed})
		} else if landed, err = lands(p.Head); landed && err == nil {
			err = e.end(p, IsLanded, Entry{Action: Landed})
		} else {
			p.Base = move
			save(e.State, keyOf(proposalTable, p.Number), p)
		}
	}
	return err
}
