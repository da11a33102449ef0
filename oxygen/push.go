package oxygen

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/oplog"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// PushOptions say what to push, and where.
type PushOptions struct {
	// Remote is its name. The default is the only one, or else DefaultRemote.
	Remote string
	// Bookmarks names bookmarks, agents or tags. The default is the current bookmark.
	Bookmarks []string
	// All adds every bookmark, and Tags every tag.
	All, Tags bool
	// Delete deletes the named bookmarks from the remote, and leaves them here.
	Delete bool
	// Replace makes the remote's bookmarks what they are here, without merging. Like Delete, it takes a
	// rule that allows rewriting, and is refused if they have moved since the last fetch.
	Replace bool
	// Accept is as in [LandOptions].
	Accept string
}

// A PushResult says what a push did.
type PushResult struct {
	RemoteReport
	// Pushed is false if the remote lacked nothing. Sent counts the changes that it got.
	Pushed bool `json:"pushed"`
	Sent   int  `json:"sent"`
	// Bookmarks says what became of each.
	Bookmarks []PushedBookmark `json:"bookmarks"`
}

// A PushedBookmark is what became of one bookmark or tag in the remote.
type PushedBookmark struct {
	// Name is the bookmark's.
	Name string `json:"name"`
	// Move is the ID of its last move there.
	Move NullString `json:"move"`
	// Added and Removed count the changes that it gained and lost there.
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Merged counts those that others had pushed meanwhile, and that the bookmark here gained.
	// If there was nothing to push, they are left for a pull, and Behind counts them.
	Merged int `json:"merged"`
	Behind int `json:"behind"`
	// Waiting says that the remote has a move of it that lacks signatures.
	Waiting bool `json:"waiting"`
}

// Push sends what a remote lacks of some bookmarks, as one event: all of it or none. It
// signs the moves that they need with the weakest key that policy accepts. Where the
// remote has moved, it merges first, and a conflict is ErrBlocked. Identities, policies,
// seals, approvals, receipts and whatever waits for signatures go along.
func (w *Workspace) Push(ctx context.Context, options PushOptions) (PushResult, error) {
	if options.Delete && (options.All || options.Tags || options.Replace || len(options.Bookmarks) == 0) {
		return PushResult{}, errorf(ErrInvalid, "to delete bookmarks from a remote, name them, and ask for nothing else")
	}
	if err := w.absorbGit(ctx, ""); err != nil {
		return PushResult{}, err
	}
	return withLedger(ctx, w, options.Remote, func(l *ledger) (PushResult, error) { return l.send(options) })
}

func (l *ledger) send(options PushOptions) (PushResult, error) {
	p := l.newPush(options)
	err := l.ws.attempt(l.ctx, p.choose)
	if err == nil {
		err = p.run()
	}
	if err == nil {
		err = p.follow()
	}
	p.result.RemoteReport = l.report
	return p.result, err
}

// share publishes the identity records and policies that the ledger lacks, if this member may.
func (l *ledger) share() error {
	p := l.newPush(PushOptions{})
	p.settingsOnly, l.shared = true, true
	return p.run()
}

// A push is all attempts at one event.
type push struct {
	*ledger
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
	result PushResult
}

func (l *ledger) newPush(options PushOptions) *push {
	return &push{
		ledger: l, PushOptions: options, fetched: map[string]identity.ID{}, refused: map[refusable]bool{},
		written: map[identity.ID]vault.Stream{}, result: PushResult{Bookmarks: []PushedBookmark{}},
	}
}

// choose works out which bookmarks are meant.
func (p *push) choose(k *work) (err error) {
	if p.names = nil; p.All || p.Tags {
		if p.names, err = k.allBookmarks(); err != nil {
			return err
		}
		p.names = slices.DeleteFunc(p.names, func(name string) bool { return isTag(name) && !p.Tags || !isTag(name) && !p.All })
	} else if len(p.Bookmarks) == 0 {
		p.names = []string{k.record.Bookmark}
	}
	for _, name := range p.Bookmarks {
		if name, err = p.find(k, name); err != nil {
			return err
		}
		p.names = append(p.names, name)
	}
	// The first bookmark goes first, so that a receiver builds the others on it.
	p.names = sortedSet(p.names)
	if i := slices.Index(p.names, k.meta.Trunk); i > 0 {
		p.names = slices.Insert(slices.Delete(p.names, i, i+1), 0, k.meta.Trunk)
	}
	for _, name := range p.names {
		head, err := headIn(k, p.remote.Ledger, name)
		if p.fetched[name] = head.Move; err != nil {
			return err
		}
	}
	return nil
}

func (p *push) find(k *work, name string) (string, error) {
	if rec, err := loadWorkspace(k, name); err != nil {
		return "", err
	} else if rec != nil && rec.isAgent() && rec.Name == name {
		name = rec.Bookmark
	}
	if p.Delete {
		if name == k.meta.Trunk || isTag(name) {
			return "", errorf(ErrRefused, "%q is a tag or the repository's first bookmark, and cannot be deleted", name)
		}
		return name, nil
	}
	for _, name := range [...]string{name, policy.TagPrefix + name} {
		target, err := k.loadBookmark(k, name)
		waiting, _, waitingErr := k.ownWaiting(name)
		if err = cmp.Or(err, waitingErr); target != nil || waiting != nil || err != nil {
			return name, err
		}
	}
	return "", errorf(ErrNotFound, "there is no bookmark, agent or tag %q here: `oxy bookmark list` shows them", name)
}

// run appends the event, and stores it without reading it back.
func (p *push) run() error {
	defer p.drop()
	if err := p.replay(); err != nil {
		return err
	}
	published, err := p.vault.Publish(p.ctx, p.apply, p.draft)
	if err != nil {
		return err
	}
	p.result.Bookmarks = convert(p.parcel.lines, func(l *line) PushedBookmark { return l.PushedBookmark })
	if published == nil {
		return nil
	}
	p.result.Pushed, p.result.Sent = true, len(p.parcel.changes)
	e := p.parcel.event
	e.Event = published
	if err = e.store(); errors.Is(err, history.ErrStale) {
		p.drop()
		err = p.apply(published)
		p.report.Events--
	}
	return err
}

func (p *push) drop() {
	if p.parcel != nil {
		p.parcel.Close()
	}
}

// pack fills a parcel that the ledger accepts. Its work stays open.
func (p *push) pack(begin func(*work) (*intake, error)) error {
	for range maxAttempts {
		p.drop()
		k, err := p.ws.begin(p.ctx)
		if err != nil {
			return err
		}
		in, err := begin(k)
		if err != nil {
			k.Close()
			return err
		}
		p.parcel = &parcel{intake: in, push: p}
		if err = p.parcel.fill(); !errors.Is(err, history.ErrStale) && (!isDamage(err) || !k.epochChanged()) {
			return err
		}
	}
	return history.ErrStale
}

// draft packs and uploads a parcel for the ledger as it now stands.
func (p *push) draft() (*vault.Draft, error) {
	err := p.pack(func(k *work) (*intake, error) {
		e, err := p.ownEvent(k)
		if err != nil {
			return nil, err
		}
		role := e.Signer.Role
		switch foreign := slices.IndexFunc(p.names, func(name string) bool { return !strings.HasPrefix(name, agentPrefix) }); {
		case p.settingsOnly:
			e.Kind = vault.KindSettings
		case role.Allows(vault.KindPush) && !k.record.isAgent():
			e.Kind = vault.KindPush
		case !role.Allows(vault.KindAgentPush):
			return nil, errorf(ErrRefused, "this key is a %s of the vault, and may not push: an admin can give its person another role", role)
		case foreign >= 0 && e.Signer.Lands:
			e.Kind = vault.KindPush
		case foreign >= 0:
			p.attempted = vault.KindPush
			return nil, errorf(ErrRefused, "an agent's key pushes only bookmarks under %s, unless an admin runs `oxy token landing on`: its owner can push %q", agentPrefix, p.names[foreign])
		default:
			e.Kind = vault.KindAgentPush
		}
		p.attempted = e.Kind
		return e.newIntake(), nil
	})
	if err != nil || len(p.parcel.steps) == 0 || !p.parcel.Signer.Allows(p.parcel.Kind) {
		return nil, err
	}
	draft := &vault.Draft{Kind: p.parcel.Kind, Data: p.parcel.header.Encode(), Streams: make([]vault.Stream, transfer.Streams)}
	if err := p.upload(draft.Streams); err != nil {
		return nil, err
	}
	p.parcel.Yield()
	return draft, nil
}

// upload writes the streams. Each begins while the last chunks of the one before are under way.
func (p *push) upload(streams []vault.Stream) (err error) {
	var finishing sync.WaitGroup
	names, failures := make([]identity.ID, len(streams)), make([]error, len(streams))
	for i := 0; i < len(streams) && err == nil; i++ {
		name, size := p.parcel.describe(i)
		if s, ok := p.written[name]; ok && i != transfer.StepStream && !p.vault.Stale(s) {
			streams[i] = s
			continue
		}
		w := p.vault.NewWriter(p.ctx, vault.WriterOptions{})
		if err = p.parcel.write(i, io.MultiWriter(w, p.ws.core.meter("Pushing", size))); err == nil {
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
	_, err := update(p.ctx, p.ws, func(k *work) (struct{}, error) {
		// Unless a merge moves a bookmark, there is nothing here to undo.
		k.op.Kind = oplog.Note
		for _, l := range lines {
			if err := p.followOne(k, l); err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, k.commit("note what " + p.remote.Name + " has of " + strings.Join(convert(lines, func(l *line) string { return l.Name }), ", "))
	})
	if isBlocked(err) {
		p.notice("the push is made, and `oxy pull` will bring the files here up to date: %v", err)
		return nil
	}
	return err
}

func (p *push) followOne(k *work, l *line) error {
	now, err := k.loadBookmark(k, l.Name)
	if err != nil || now == nil || now.Move != l.own.Move {
		return err
	}
	head, err := headIn(k, p.remote.Ledger, l.Name)
	switch {
	case err != nil:
		return err
	case now.State == l.own.State && now.State != head.State:
		k.op.Kind = oplog.Do
		return k.advance(l.Name, head)
	case now.State == l.own.State || l.Merged == 0:
		// What was committed during the push stays on top.
		k.setBookmark(l.Name, &oplog.Target{State: now.State, Move: head.Move})
	}
	return nil
}

// onlyPushed reports whether a bookmark differs from what it was only by the move that a push signed for it.
func (k *work) onlyPushed(was, now *oplog.Target) (bool, error) {
	if was == nil || now == nil || was.State != now.State || was.Move == now.Move {
		return false, nil
	}
	remotes, err := k.remotes()
	for _, r := range remotes {
		if held, err := k.Get(store.Objects, r.Ledger.Key(moveTable, now.Move[:])); held != nil || err != nil {
			return held != nil, err
		}
	}
	return false, err
}
