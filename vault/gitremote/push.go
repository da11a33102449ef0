package gitremote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/vault"
)

// An Update asks to move one of the vault's refs.
type Update struct {
	// Name is in full, such as "refs/heads/main".
	Name string
	// Source is a revision in the repository, or empty to delete the ref.
	Source string
	Force  bool
	// Lease, if set, forces the update only while the ref has this ID, in hex. All
	// zeros stand for no ref. Force overrides it.
	Lease string
}

// PushOptions apply to all updates of a push.
type PushOptions struct {
	// Atomic refuses every update if one is refused.
	Atomic bool
	// DryRun judges the updates, and writes nothing to the vault.
	DryRun bool
	// Head, if set, becomes the default branch, such as "refs/heads/main".
	Head string
}

// A Refusal says why a ref was not moved.
type Refusal string

// The refusals. The first five are git's own words, for which it gives advice.
const (
	// NotFastForward would drop commits that the ref has.
	NotFastForward Refusal = "non-fast forward"
	FetchFirst     Refusal = "fetch first"    // the repository lacks the ref's object
	AlreadyExists  Refusal = "already exists" // a tag
	NeedsForce     Refusal = "needs force"    // from or to what is no commit
	// StaleLease found the ref elsewhere than [Update.Lease] says.
	StaleLease Refusal = "stale info"
	// AtomicFailed was in order, and another update was not.
	AtomicFailed Refusal = "atomic push failed"
	// NotCommit would point a branch at another kind of object.
	NotCommit Refusal = "a branch must point to a commit"
	// NoSource has an [Update.Source] that git cannot find.
	NoSource Refusal = "the source names no object"
	// BadName has a name that no ref may have.
	BadName Refusal = "a ref's name must be valid for git, printable UTF-8, and at most 1024 bytes with 250 in a part"
	// NameClash would make one name both a ref and a directory of refs.
	NameClash Refusal = "the name lies above or below another ref's"
)

// A PushResult tells what became of each update.
type PushResult struct {
	// Refused has the refs that were not moved. All others are as asked.
	Refused map[string]Refusal `json:"refused"`
	// Created is set if the push made the vault, even if it then failed.
	Created bool `json:"created"`
}

// Push moves refs in one event, with the objects that the vault lacks. If
// another event comes first, every update is judged again.
func (r *Remote) Push(ctx context.Context, updates []Update, options PushOptions) (result PushResult, err error) {
	if err := r.replay(ctx); err != nil {
		return result, err
	}
	if err := r.checkCanPush(); err != nil {
		return result, err
	}
	p := &pusher{Remote: r, PushOptions: options, forward: map[[2]git.ID]bool{}}
	if p.finder, err = r.local.finder(ctx); err != nil {
		return result, err
	}
	defer p.finder.Stop()
	if err := p.resolve(ctx, updates); err != nil {
		return result, err
	}
	if r.vault == nil || options.DryRun {
		c, err := p.judge(ctx)
		if err != nil || c == nil || options.DryRun {
			return PushResult{Refused: p.refused}, err
		}
		if err := r.create(ctx); err != nil {
			return result, err
		}
		result.Created = true
	}
	err = r.mending(ctx, func() error { return p.publish(ctx) })
	result.Refused = p.refused
	return result, err
}

func (r *Remote) checkCanPush() error {
	if err := r.checkFormat(); err != nil || r.vault == nil {
		return err
	}
	member, err := r.vault.Member()
	if err == nil && !member.Role.Allows(vault.KindGitRefs) {
		err = fmt.Errorf("%w: this key's role is %s, and only a writer or an admin can push", vault.ErrNotAllowed, member.Role)
	}
	return err
}

// A pusher is one call of [Remote.Push].
type pusher struct {
	*Remote
	PushOptions
	finder   finder
	requests []request // in order of name
	refused  map[string]Refusal
	// forward remembers whether one commit is another's ancestor.
	forward map[[2]git.ID]bool
	packed  *packed // by an earlier try
}

// A request is an update whose source was looked up, once for all tries.
type request struct {
	Update
	lease git.ID
	// peeled is what a tag leads to, and otherwise the target.
	target, peeled object
}

func (p *pusher) resolve(ctx context.Context, updates []Update) error {
	for _, u := range updates {
		q := request{Update: u}
		if strings.ContainsAny(u.Source, "\n\r\x00") {
			return invalidf("a revision is one line, not %+.80q", u.Source)
		}
		if u.Lease != "" {
			var err error
			if q.lease, err = git.ParseID(u.Lease); err != nil {
				return invalidf("the lease on %+.80q: %v", u.Name, err)
			}
		}
		if u.Source != "" {
			if p.local.shallow {
				return ErrShallow
			}
			source, err := p.local.follow(ctx, u.Source)
			if err != nil {
				return err
			}
			found, err := p.finder.find(source)
			if err != nil {
				return err
			}
			q.target = found[0]
			if q.peeled, err = p.peel(q.target); err != nil {
				return err
			}
		}
		p.requests = append(p.requests, q)
	}
	order := func(a, b request) int { return strings.Compare(a.Name, b.Name) }
	if slices.SortFunc(p.requests, order); !signed.Ascending(p.requests, order) {
		return invalidf("a push names each ref once")
	}
	return nil
}

func (p *pusher) peel(o object) (object, error) {
	if o.kind != "tag" {
		return o, nil
	}
	found, err := p.finder.find(o.id.String() + "^{}")
	if err != nil {
		return object{}, err
	}
	return found[0], nil
}

func (p *pusher) publish(ctx context.Context) error {
	apply := p.applier(ctx)
	event, err := p.vault.Publish(ctx, apply, func() (*vault.Draft, error) { return p.draft(ctx) })
	if err != nil {
		return err
	}
	// The push stands whether or not the cache takes it: the next replay can do that.
	if p.behind = event != nil && apply(event) != nil; !p.behind {
		_ = p.save()
	}
	return nil
}

func (p *pusher) draft(ctx context.Context) (*vault.Draft, error) {
	if err := p.checkCanPush(); err != nil {
		return nil, err
	}
	c, err := p.judge(ctx)
	if err != nil || c == nil {
		return nil, err
	}
	if tips := newIDs(c.Moves); p.packed == nil || !slices.Equal(tips, p.packed.tips) || p.vault.Stale(p.packed.stream) {
		if p.packed, err = p.pack(ctx, tips); err != nil {
			return nil, err
		}
	}
	c.Objects, c.Needs, c.After = p.packed.objects, p.packed.needs, p.packed.after
	data := codec.Encode(c)
	if len(data) > maxRecord {
		return nil, invalidf("the push has too many refs: push them in parts")
	}
	w := p.vault.NewWriter(ctx, vault.WriterOptions{})
	_, _ = w.Write(data) // Finish reports it
	stream, err := w.Finish()
	draft := &vault.Draft{Kind: vault.KindGitRefs, Streams: []vault.Stream{stream}}
	if c.Objects > 0 {
		draft.Streams = append(draft.Streams, p.packed.stream)
	}
	return draft, err
}

func newIDs(moves []refMove) (ids []git.ID) {
	for _, m := range moves {
		if m.New != "" {
			ids = append(ids, m.New)
		}
	}
	return lists.Set(ids)
}

// judge fills in refused, and returns the rest as a record, or nil if that would change nothing.
func (p *pusher) judge(ctx context.Context) (_ *record, err error) {
	c := &record{Version: signed.Version, Format: p.local.Format}
	p.refused = map[string]Refusal{}
	for _, q := range p.requests {
		old := p.state.Refs[q.Name].ID
		switch refusal, err := p.refusal(ctx, q, old); {
		case err != nil:
			return nil, err
		case refusal != "":
			p.refused[q.Name] = refusal
		case old != q.target.id:
			c.Moves = append(c.Moves, refMove{q.Name, old, q.target.id})
		}
	}
	after := p.state.trial()
	for _, name := range after.clashes(c.Moves) {
		p.refused[name] = NameClash
	}
	if p.Atomic && len(p.refused) > 0 {
		for _, q := range p.requests {
			p.refused[q.Name] = cmp.Or(p.refused[q.Name], AtomicFailed)
		}
		return nil, nil
	}
	c.Moves = slices.DeleteFunc(c.Moves, func(m refMove) bool { return p.refused[m.Name] != "" })
	if len(c.Moves) == 0 && (p.Head == "" || len(p.refused) > 0) {
		return nil, nil
	}
	if c.Head, err = p.head(ctx, after); c.Head == p.state.Head {
		c.Head = ""
	}
	if err != nil || len(c.Moves) == 0 && c.Head == "" {
		return nil, err
	}
	return c, nil
}

func (p *pusher) refusal(ctx context.Context, q request, old git.ID) (Refusal, error) {
	switch {
	case !validName(q.Name):
		return BadName, nil
	case q.Source != "" && q.peeled.id == "":
		return NoSource, nil
	case q.Source != "" && q.target.kind != "commit" && strings.HasPrefix(q.Name, branchPrefix):
		return NotCommit, nil
	case q.Force || old == q.target.id:
		return "", nil
	case q.Lease != "" && q.lease != old:
		return StaleLease, nil
	case q.Lease != "" || old == "" || q.Source == "":
		return "", nil
	case strings.HasPrefix(q.Name, tagPrefix):
		return AlreadyExists, nil
	}
	found, err := p.finder.find(old.String()+"^{}", q.peeled.id.String()+"^")
	switch {
	case err != nil:
		return "", err
	case found[0].id == "":
		return FetchFirst, nil
	case found[0].kind != "commit" || q.peeled.kind != "commit":
		return NeedsForce, nil
	}
	pair := [2]git.ID{found[0].id, q.peeled.id}
	// The commonest push, of one commit, needs no further process.
	if found[0] != found[1] && !p.forward[pair] {
		if p.forward[pair], err = p.local.isAncestor(ctx, pair[0], pair[1]); !p.forward[pair] {
			return NotFastForward, err
		}
	}
	return "", nil
}

// head returns the default branch as it should be after a push.
func (p *pusher) head(ctx context.Context, after trial) (string, error) {
	switch {
	case p.Head != "" && !after.hasBranch(p.Head):
		return "", invalidf("%+.80q cannot be the default, since the vault has no such branch", p.Head)
	case p.Head != "":
		return p.Head, nil
	case after.hasBranch(p.state.Head):
		return p.state.Head, nil
	}
	current, err := p.local.Line(ctx, "symbolic-ref", "--quiet", "HEAD")
	if _, detached := errors.AsType[*git.Error](err); err != nil && !detached {
		return "", err
	}
	choices := []string{branchPrefix + "main", branchPrefix + "master"}
	for _, q := range p.requests {
		if q.Source == "HEAD" || q.Source == current && current != "" {
			choices = append(choices, q.Name)
		}
	}
	choices = slices.Concat(choices, slices.Sorted(maps.Keys(after.moved)), slices.Sorted(maps.Keys(after.Refs)))
	if at := slices.IndexFunc(choices, after.hasBranch); at >= 0 {
		return choices[at], nil
	}
	return "", nil
}
