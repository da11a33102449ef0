package replica

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// PushOptions says what to push. Package oxygen's PushOptions describe the fields.
type PushOptions struct {
	Bookmarks                  []string
	All, Tags, Delete, Replace bool
	Accept                     string
}

// Sent is what a push did.
type Sent struct {
	// Pushed is false if the remote lacked nothing. Changes counts those that it got.
	Pushed    bool
	Changes   int
	Bookmarks []SentBookmark
}

// A SentBookmark is what became of one bookmark or tag. Package oxygen's PushedBookmark describes the fields.
type SentBookmark struct {
	Name                           string
	Move                           identity.ID
	Added, Removed, Merged, Behind int
	Waiting                        bool
}

// Send appends what the ledger lacks of some bookmarks as one event, and has them build on that here.
func (l *Ledger) Send(options PushOptions) (Sent, error) {
	p := l.newPush(options)
	err := l.Space.Try(l.Ctx, p.choose)
	if err == nil {
		err = p.run()
	}
	if err == nil {
		err = p.follow()
	}
	return p.result, err
}

// Share publishes the identity records and policies that the ledger lacks, if this member may.
func (l *Ledger) Share() error {
	p := l.newPush(PushOptions{})
	p.settingsOnly, l.Shared = true, true
	return p.run()
}

// A push is all attempts at one event.
type push struct {
	*Ledger
	PushOptions
	settingsOnly bool
	names        []string
	// fetched has the last move of each bookmark that was known before the push.
	fetched map[string]identity.ID
	// refused has what an attempt found that the ledger will not take as it is.
	refused map[refusable]bool
	// written has the streams that an attempt has uploaded.
	written map[identity.ID]vault.Stream

	// parcel is the latest attempt.
	parcel *parcel
	result Sent
}

func (l *Ledger) newPush(options PushOptions) *push {
	return &push{
		Ledger: l, PushOptions: options, fetched: map[string]identity.ID{}, refused: map[refusable]bool{},
		written: map[identity.ID]vault.Stream{},
	}
}

// choose works out which bookmarks are meant.
func (p *push) choose(k *work.Attempt) (err error) {
	if p.names = nil; p.All || p.Tags {
		if p.names, err = k.AllBookmarks(); err != nil {
			return err
		}
		p.names = slices.DeleteFunc(p.names, func(name string) bool { return work.IsTag(name) && !p.Tags || !work.IsTag(name) && !p.All })
	} else if len(p.Bookmarks) == 0 {
		p.names = []string{k.Record.Bookmark}
	}
	for _, name := range p.Bookmarks {
		if name, err = p.find(k, name); err != nil {
			return err
		}
		p.names = append(p.names, name)
	}
	// The first bookmark goes first, so that a receiver builds the others on it.
	p.names = lists.Set(p.names)
	if i := slices.Index(p.names, k.Meta.Trunk); i > 0 {
		p.names = slices.Insert(slices.Delete(p.names, i, i+1), 0, k.Meta.Trunk)
	}
	for _, name := range p.names {
		head, err := tracking.HeadIn(k, p.Remote.Ledger, name)
		if p.fetched[name] = head.Move; err != nil {
			return err
		}
	}
	return nil
}

func (p *push) find(k *work.Attempt, name string) (string, error) {
	if rec, err := work.LoadRecord(k, name); err != nil {
		return "", err
	} else if rec != nil && rec.IsAgent() && rec.Name == name {
		name = rec.Bookmark
	}
	if p.Delete {
		if name == k.Meta.Trunk || work.IsTag(name) {
			return "", errkind.New(errkind.Refused, "%q is a tag or the repository's first bookmark, and cannot be deleted", name)
		}
		return name, nil
	}
	for _, name := range [...]string{name, policy.TagPrefix + name} {
		target, err := k.LoadBookmark(k, name)
		waiting, _, waitingErr := gate.StoredWaiting(k, name)
		if err = cmp.Or(err, waitingErr); target != nil || waiting != nil || err != nil {
			return name, err
		}
	}
	return "", errkind.New(errkind.NotFound, "there is no bookmark, agent or tag %q here: `oxy bookmark list` shows them", name)
}

// run appends the event, and stores it without reading it back.
func (p *push) run() error {
	defer p.drop()
	if err := p.Replay(); err != nil {
		return err
	}
	published, err := p.Vault.Publish(p.Ctx, p.Apply, p.draft)
	if err != nil {
		return err
	}
	p.result.Bookmarks = lists.Map(p.parcel.lines, func(l *line) SentBookmark { return l.SentBookmark })
	if published == nil {
		return nil
	}
	p.TookEffect()
	p.result.Pushed, p.result.Changes = true, len(p.parcel.changes)
	e := p.parcel.Entry
	e.Event = published
	if err = e.store(); e.Overtaken(err) || err != nil && e.Ctx.Err() != nil {
		p.drop()
		err = p.Apply(published)
		p.Report.Events--
	}
	return err
}

func (p *push) drop() {
	if p.parcel != nil {
		p.parcel.Close()
	}
}

// pack fills a parcel that the ledger accepts, and has send deliver it. That reads the content,
// which garbage collection may have dropped by then, so it too may run again. The parcel's work stays open.
func (p *push) pack(begin func(*work.Attempt) (*intake, error), send func() error) error {
	for range work.MaxAttempts {
		p.drop()
		k, err := p.Space.Begin(p.Ctx)
		if err != nil {
			return err
		}
		in, err := begin(k)
		if err != nil {
			k.Close()
			return err
		}
		p.parcel = &parcel{intake: in, push: p}
		if err = p.parcel.fill(); err == nil {
			err = send()
		}
		if !k.Overtaken(err) {
			return err
		}
	}
	return history.ErrStale
}

// draft packs and uploads a parcel for the ledger as it now stands.
func (p *push) draft() (draft *vault.Draft, err error) {
	err = p.pack(func(k *work.Attempt) (*intake, error) {
		e, err := p.OwnEvent(k)
		if err != nil {
			return nil, err
		}
		role := e.Signer.Role
		switch foreign := slices.IndexFunc(p.names, func(name string) bool { return !strings.HasPrefix(name, work.AgentPrefix) }); {
		case p.settingsOnly:
			e.Kind = vault.KindSettings
		case role.Allows(vault.KindPush) && !k.Record.IsAgent():
			e.Kind = vault.KindPush
		case !role.Allows(vault.KindAgentPush):
			return nil, errkind.New(errkind.Refused, "this key is a %s of the vault, and may not push: an admin can give its person another role", role)
		case foreign >= 0 && e.Signer.Lands:
			e.Kind = vault.KindPush
		case foreign >= 0:
			p.Attempted = vault.KindPush
			return nil, errkind.New(errkind.Refused, "an agent's key pushes only bookmarks under %s, unless an admin runs `oxy token landing on`: its owner can push %q", work.AgentPrefix, p.names[foreign])
		default:
			e.Kind = vault.KindAgentPush
		}
		p.Attempted = e.Kind
		return e.newIntake(), nil
	}, func() error {
		if len(p.parcel.steps) == 0 || !p.parcel.Signer.Allows(p.parcel.Kind) {
			return nil
		}
		streams := make([]vault.Stream, transfer.Streams)
		if err := p.upload(streams); err != nil {
			return err
		}
		draft = &vault.Draft{Kind: p.parcel.Kind, Data: p.parcel.header.Encode(), Streams: streams}
		p.parcel.Yield()
		return nil
	})
	return draft, err
}

// upload writes the streams. Each begins while the last chunks of the one before are under way.
func (p *push) upload(streams []vault.Stream) (err error) {
	var finishing sync.WaitGroup
	names, failures := make([]identity.ID, len(streams)), make([]error, len(streams))
	for i := 0; i < len(streams) && err == nil; i++ {
		name, size := p.parcel.describe(i)
		if s, ok := p.written[name]; ok && i != transfer.StepStream && !p.Vault.Stale(s) {
			streams[i] = s
			continue
		}
		w := p.Vault.NewWriter(p.Ctx, vault.WriterOptions{})
		if err = p.parcel.write(i, io.MultiWriter(w, newMeter(p.Space.Repo, "Pushing", size))); err == nil {
			names[i] = name
		}
		finishing.Go(func() { streams[i], failures[i] = w.Finish() })
	}
	finishing.Wait()
	for i, name := range names {
		if name != (identity.ID{}) && failures[i] == nil {
			p.written[name] = streams[i]
		}
	}
	return cmp.Or(err, cmp.Or(failures...))
}

// follow has the bookmarks here build on what was pushed. If it is cut short, the next push or pull does that.
func (p *push) follow() error {
	lines := slices.DeleteFunc(slices.Clone(p.parcel.lines), func(l *line) bool {
		return p.Delete || l.own == nil || l.Behind > 0 || l.head.Move == l.own.Move || l.head.Move == identity.ID{}
	})
	if len(lines) == 0 {
		return nil
	}
	_, err := work.Update(p.Ctx, p.Space, func(k *work.Attempt) (struct{}, error) {
		// Unless a merge moves a bookmark, there is nothing here to undo.
		k.Op.Kind = oplog.Note
		for _, l := range lines {
			if err := p.followOne(k, l); err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, k.CommitOp("note what " + p.Remote.Name + " has of " + strings.Join(lists.Map(lines, func(l *line) string { return l.Name }), ", "))
	})
	if errors.Is(err, errkind.Blocked) {
		p.Notice("the push is made, and `oxy pull` will bring the files here up to date: %v", err)
		return nil
	}
	return err
}

func (p *push) followOne(k *work.Attempt, l *line) error {
	now, err := k.LoadBookmark(k, l.Name)
	if err != nil || now == nil || now.Move != l.own.Move {
		return err
	}
	head, err := tracking.HeadIn(k, p.Remote.Ledger, l.Name)
	switch {
	case err != nil:
		return err
	case now.State == l.own.State && now.State != head.State:
		k.Op.Kind = oplog.Do
		return k.Advance(l.Name, head)
	case now.State == l.own.State || l.Merged == 0:
		// What was committed during the push stays on top.
		k.SetBookmark(l.Name, &oplog.Target{State: now.State, Move: head.Move})
	}
	return nil
}
