package oxygen

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// A parcel is what a ledger lacks. Each part goes through an intake as it is packed.
type parcel struct {
	*intake
	push  *push
	lines []*line

	blobs   []packedBlob
	changes []history.Number
	steps   []*transfer.Step
}

// A packedBlob goes as its bytes or, if it has parts, as the list of them.
type packedBlob struct {
	id    content.ID
	size  int64
	parts []content.ID
}

// A refusable is a statement, by its hash, or the unpushed moves of a bookmark.
type refusable struct {
	statement identity.ID
	bookmark  string
}

// offer packs a step that the push can do without. If the ledger refuses it, packing begins again, and leaves it out.
func (p *parcel) offer(what string, s *transfer.Step, state *history.StateID) error {
	key := refusable{statement: codec.Sum("oxy/step/v1", codec.Encode(s))}
	if p.push.refused[key] {
		return nil
	}
	err := p.add(s, state)
	if !voids(err) {
		return err
	}
	p.push.refused[key] = true
	p.push.notice("%s was not pushed: %v", what, err)
	return history.ErrStale
}

func (p *parcel) add(s *transfer.Step, state *history.StateID) error {
	if state != nil {
		if err := p.carry(s, *state); err != nil {
			return err
		}
	}
	p.steps = append(p.steps, s)
	return p.step(s, state)
}

func (p *parcel) fill() error {
	for _, name := range p.push.names {
		l, err := p.newLine(name)
		if p.lines = append(p.lines, l); err != nil {
			return err
		}
	}
	parts := []func() error{p.addSeals, p.addWitnesses, p.addHistory, p.addLines, p.addWaitingPolicy, p.addWaitingMoves}
	switch p.Kind {
	case vault.KindSettings:
		parts = []func() error{p.addHistory}
	case vault.KindAgentPush:
		parts = []func() error{p.addHistory, p.addLines}
	}
	for _, part := range parts {
		if err := part(); err != nil {
			return err
		}
	}
	err := p.finish()
	if bad, ok := errors.AsType[sealError](err); ok {
		p.push.refused[refusable{statement: bad.id}] = true
		p.push.notice("a seal was not pushed: %v", err)
		return history.ErrStale
	}
	if p.vouches() {
		p.remote.Clock = p.header.Time
	}
	return err
}

// addHistory packs identity records, policies and the moves that are signed already, in the order in which they
// came, so that each move meets the policy and the people that it was made under.
func (p *parcel) addHistory() error {
	type entry struct {
		generation uint64
		add        func() error
	}
	var entries []entry
	if p.Kind != vault.KindAgentPush {
		own, err := p.present()
		if err != nil {
			return err
		}
		statements, err := own.Beyond(p.Batch, p.view)
		if err != nil {
			return err
		}
		if !own.Follows(p.view.Policy) {
			p.push.notice("the policy here is not that of %s, whose own judges this push", p.remote.Name)
		}
		for _, s := range statements {
			what, step := "an identity record", &transfer.Step{Records: s.Records}
			if s.Policy != nil {
				what, step = "a policy", &transfer.Step{Policy: &transfer.Policy{Envelope: *s.Policy}, Seen: s.Seen}
			}
			entries = append(entries, entry{s.Generation, func() error { return p.offer(what, step, nil) }})
		}
	}
	for _, l := range p.lines {
		var generation uint64
		for _, m := range l.signed {
			generation = max(generation, m.Generation)
			entries = append(entries, entry{generation, func() error { return p.addSigned(l, m) }})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.generation, b.generation) })
	for _, e := range entries {
		if err := e.add(); err != nil {
			return err
		}
	}
	return nil
}

// addSeals packs those that cover a change which the ledger has, or is to get.
func (p *parcel) addSeals() error {
	ids, err := p.remote.Ledger.SealsBeyond(p.Batch)
	if err != nil || len(ids) == 0 {
		return err
	}
	heads, err := p.headsIn(p.remote.Ledger)
	if err != nil {
		return err
	}
	shared := &bitset.BitSet{}
	states := convert(heads, func(h remoteHead) history.StateID { return h.State })
	for _, l := range p.lines {
		if l.own != nil && !p.push.Delete {
			states = append(states, l.own.State)
		}
	}
	for _, state := range states {
		members, err := p.Members(state)
		if err != nil {
			return err
		}
		shared.InPlaceUnion(members)
	}
	for _, id := range ids {
		s, err := trust.FindSeal(p, id)
		if err == nil && !p.push.refused[refusable{statement: id}] && shared.IntersectionCardinality(history.SetOf(s.Numbers)) > 0 {
			err = p.add(&transfer.Step{Seal: &s.Envelope, Seen: s.Seen}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addWitnesses vouches for the changes that agents pushed themselves, and that were seen here in time.
func (p *parcel) addWitnesses() error {
	ids, err := p.idsIn(hearsayTable)
	if err != nil || !p.vouches() {
		return err
	}
	for _, id := range ids {
		n, err := p.numberOf(change.ID(id))
		if err != nil {
			return err
		}
		h, err := p.History.Header(n)
		act := identity.Act{Key: h.Signer, Author: h.Author, Scope: identity.ScopeChanges, Time: h.Time, Seen: h.Seen}
		if err == nil && p.view.People.Judge(act).Status != identity.StatusLate {
			err = p.add(&transfer.Step{Witnessed: id, Seen: h.Seen}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addsTo reports whether an envelope has a signature that the ledger's lacks, or is a later proposal than that.
func addsTo(held, own identity.Cosigned, later bool) bool {
	if !slices.Equal(held.Body, own.Body) {
		return later
	}
	return len(withSignatures(held, own).Signatures) > len(held.Signatures)
}

func (p *parcel) addWaitingPolicy() error {
	own, revision, err := p.waitingPolicy(p.view.Policy)
	if revision == nil || err != nil {
		return err
	}
	held, err := p.waitingOn("")
	if err != nil {
		return err
	}
	theirs, malformed := policy.ParseRevision(held.Body)
	if !addsTo(held, own, malformed != nil || theirs.Previous != revision.Previous || theirs.Time < revision.Time) {
		return nil
	}
	return p.offer("the policy that waits", &transfer.Step{Policy: &transfer.Policy{Envelope: own, Waiting: true}}, nil)
}

// addWaitingMoves packs all that has been signed for the next move of any bookmark.
func (p *parcel) addWaitingMoves() error {
	names, err := p.allBookmarks()
	if err != nil {
		return err
	}
	names = append(slices.DeleteFunc(names, func(name string) bool { return isTag(name) || isAgents(name) }), p.push.names...)
	err = p.View(func(tx *store.Tx) error {
		return tx.Keys(store.Objects, trust.WaitingMoveKey(""), nil, func(key []byte) error {
			names = append(names, string(key[1:]))
			return nil
		})
	})
	for _, name := range sortedSet(names) {
		if err == nil {
			err = p.addNext(name)
		}
	}
	return err
}

func (p *parcel) addNext(bookmark string) error {
	head, err := p.head(bookmark)
	if err != nil {
		return err
	}
	evidence, err := trust.LoadEvidence(p.Batch, bookmark, head.Move)
	if err != nil {
		return err
	}
	for _, envelope := range evidence.Approvals {
		err = cmp.Or(err, p.addEvidence(envelope, policy.ApprovalDomain, &transfer.Step{Approval: &envelope}))
	}
	for _, envelope := range evidence.Receipts {
		err = cmp.Or(err, p.addEvidence(envelope, policy.ReceiptDomain, &transfer.Step{Receipt: &envelope}))
	}
	if err != nil {
		return err
	}
	own, move, err := p.ownWaiting(bookmark)
	if own == nil || move.Previous != head.Move || move.Policy != p.view.Policy.ID {
		return err
	}
	held, err := p.waitingOn(bookmark)
	if err != nil {
		return err
	}
	theirs, malformed := policy.ParseMove(held.Body)
	if addsTo(held, own.Envelope, malformed != nil || theirs.Previous != move.Previous || theirs.Time < move.Time) {
		sent := &transfer.Move{Envelope: own.Envelope, Waiting: true, Approvals: evidence.Approvals, Receipts: evidence.Receipts}
		if err := p.offer("the move that waits on "+bookmark, &transfer.Step{Move: sent, Seen: own.Seen}, &own.State); err != nil {
			return err
		}
	}
	if held, err = p.waitingOn(bookmark); slices.Equal(held.Body, own.Envelope.Body) {
		i := slices.IndexFunc(p.lines, func(l *line) bool { return l.Name == bookmark })
		if i < 0 {
			i, p.lines = len(p.lines), append(p.lines, &line{PushedBookmark: PushedBookmark{Name: bookmark, Move: moveName(head.Move)}})
		}
		p.lines[i].Waiting = true
	}
	return err
}

func (p *parcel) addEvidence(envelope identity.Signed, domain string, s *transfer.Step) error {
	claim, err := trust.ParseClaim(envelope, domain)
	if err != nil {
		return nil //nolint:nilerr // what does not parse counts for nothing
	}
	if newer, err := claim.Replaces(p, p.remote.Ledger.EvidenceKey(claim.Key)); !newer {
		return err
	}
	return p.offer("an approval or receipt", s, nil)
}

// carry packs the changes that a step's state has beyond the bookmark's head in the ledger.
func (p *parcel) carry(s *transfer.Step, state history.StateID) error {
	if s.Pointer != nil {
		return p.carryFor(s.Pointer.Bookmark, state)
	}
	move, err := policy.ParseMove(s.Move.Envelope.Body)
	if err != nil {
		return withKind(ErrUnverified, err)
	}
	return p.carryFor(move.Bookmark, state)
}

func (p *parcel) carryFor(bookmark string, state history.StateID) error {
	head, err := p.head(bookmark)
	if err != nil {
		return err
	}
	added, err := p.Beyond(state, head.State)
	if err != nil {
		return err
	}
	visited, err := p.landedIn(p.remote.Ledger)
	if err != nil {
		return err
	}
	visited.InPlaceUnion(&p.carried)
	var lacking []history.Number
	var visit func(numbers []history.Number) error
	visit = func(numbers []history.Number) error {
		for _, n := range numbers {
			if visited.Test(uint(n)) {
				continue
			}
			visited.Set(uint(n))
			header, err := p.History.Header(n)
			if err != nil {
				return err
			}
			if held, err := p.has(changeTable, header.ID[:]); err != nil {
				return err
			} else if held {
				continue
			}
			if err := visit(slices.Sorted(slices.Values(slices.Concat(header.Deps, header.Folds)))); err != nil {
				return err
			}
			lacking = append(lacking, n)
		}
		return nil
	}
	if err := visit(added); err != nil {
		return err
	}
	j, err := p.newJudge()
	const atOnce = 1024
	for numbers := range slices.Chunk(lacking, atOnce) {
		if err == nil {
			err = p.carryAll(j, numbers)
		}
	}
	return err
}

// carryAll checks the changes' signatures too, while they are parsed.
func (p *parcel) carryAll(j *judge, numbers []history.Number) error {
	changes, err := p.Changes(numbers)
	for i := 0; i < len(changes) && err == nil; i++ {
		err = p.carryOne(changes[i])
	}
	if err != nil {
		return err
	}
	verdicts := make([]*verdict, len(changes))
	err = parallel.For(p.ctx, len(changes), func(i int) (err error) {
		verdicts[i], err = j.checkParsed(changes[i])
		return err
	})
	for i, n := range numbers {
		p.checked[n] = verdicts[i]
	}
	return err
}

func (p *parcel) carryOne(c *history.Change) error {
	for blob := range c.Blobs {
		if err := p.carryBlob(blob.ID, blob.Size); err != nil {
			return err
		}
	}
	p.changes = append(p.changes, c.Number)
	return p.addChange(c, arrival{Seen: p.seen(c.Header.Seen), Hearsay: !p.vouches()})
}

// carryBlob packs a large blob as the chunks that the store keeps it in, so that an edit sends only those that it touches.
func (p *parcel) carryBlob(id content.ID, size int64) (err error) {
	const small = 1 << 20
	if held, err := p.has(blobTable, id[:]); held || err != nil {
		return err
	}
	var parts []content.ID
	if size > small {
		if parts, err = p.Batch.Chunks(id); err != nil {
			return err
		}
	}
	if len(parts) < 2 {
		p.addBlob(id, size)
		p.blobs = append(p.blobs, packedBlob{id: id, size: size})
		return nil
	}
	sizes := make([]byteCount, len(parts))
	err = parallel.For(p.ctx, len(parts), func(i int) error {
		if held, err := p.has(blobTable, parts[i][:]); held || err != nil {
			return err
		}
		return p.WriteBlob(&sizes[i], parts[i])
	})
	for i := 0; i < len(parts) && err == nil; i++ {
		err = p.carryBlob(parts[i], int64(sizes[i]))
	}
	if err == nil {
		size, err = p.useParts(parts)
	}
	p.addBlob(id, size)
	p.blobs = append(p.blobs, packedBlob{id: id, parts: parts})
	return err
}

// A byteCount counts what is written to it.
type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// describe returns a name for a stream's bytes, and their number if that is known.
func (p *parcel) describe(stream int) (name identity.ID, size int64) {
	sum := codec.NewHash("oxy/stream/v1")
	sum.Write([]byte{byte(stream)})
	switch stream {
	case transfer.BlobStream:
		for _, blob := range p.blobs {
			sum.Write(blob.id[:])
			size += blob.size
		}
	case transfer.ChangeStream:
		for _, n := range p.changes {
			sum.Write(codec.Encode(&n))
			if p.IsNew(n) {
				header, _ := p.History.Header(n) // it is in memory
				sum.Write(header.ID[:])
			}
		}
	}
	return identity.ID(sum.Sum(nil)), size
}

// write writes one of the streams. The same parcel gives the same content and changes again, so an upload resumes.
func (p *parcel) write(stream int, w io.Writer) (err error) {
	switch stream {
	case transfer.BlobStream:
		for i := 0; i < len(p.blobs) && err == nil; i++ {
			if blob := p.blobs[i]; blob.parts != nil {
				err = transfer.WriteJoin(w, blob.parts)
			} else if err = transfer.BeginFrame(w, blob.size); err == nil {
				err = p.WriteBlob(w, blob.id)
			}
		}
	case transfer.ChangeStream:
		for i := 0; i < len(p.changes) && err == nil; i++ {
			var c transfer.Change
			var header history.Header
			if header, c.Envelope, err = p.Envelope(p.changes[i]); err == nil {
				c.Seen = header.Seen
				err = transfer.Write(w, &c)
			}
		}
	default:
		for i := 0; i < len(p.steps) && err == nil; i++ {
			err = transfer.Write(w, p.steps[i])
		}
	}
	return err
}
