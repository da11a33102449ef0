package oxygen

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A touched is a path or a node: two agents may know one file by different names.
type touched struct {
	path Path
	node change.NodeID
}

// unlandedWork names a session's changes: so many of a state's, from the first of them on.
type unlandedWork struct {
	state history.StateID
	first history.Number
	count int
}

func touchedBy(changes []*history.Change) []touched {
	set := map[touched]bool{}
	for _, c := range changes {
		for i := range c.Edits {
			e := &c.Edits[i]
			if set[touched{node: e.Node}] = true; e.Path != nil && !e.Deletes() {
				set[touched{path: Path(e.Path.Value)}] = true
			}
		}
	}
	return slices.Collect(maps.Keys(set))
}

// touchedByEach reads the changes of only those sessions that have moved since this process last asked.
func touchedByEach(k *work.Attempt, known *atomic.Pointer[map[unlandedWork][]touched], all []*work.Record, unlanded map[*work.Record][]history.Number) ([][]touched, error) {
	before := cmp.Or(known.Load(), new(map[unlandedWork][]touched))
	keys, each := make([]unlandedWork, len(all)), make([][]touched, len(all))
	err := parallel.For(k.Ctx, len(all), func(i int) error {
		numbers := unlanded[all[i]]
		if len(numbers) == 0 {
			return nil
		}
		keys[i] = unlandedWork{k.Bookmarks[all[i].Bookmark].After.State, numbers[0], len(numbers)}
		if each[i] = (*before)[keys[i]]; each[i] != nil {
			return nil
		}
		changes, err := k.Changes(numbers)
		if err == nil {
			each[i] = touchedBy(changes)
		}
		return err
	})
	now := make(map[unlandedWork][]touched, len(all))
	for i, key := range keys {
		now[key] = each[i]
	}
	known.Store(&now)
	return each, err
}

// noteOverlaps compares some agents with all sessions.
func noteOverlaps(k *work.Attempt, known *atomic.Pointer[map[unlandedWork][]touched], agents []fleetAgent, all []*work.Record, unlanded map[*work.Record][]history.Number) error {
	each, err := touchedByEach(k, known, all, unlanded)
	if err != nil {
		return err
	}
	own, touching := map[*work.Record][]touched{}, map[touched][]int{}
	for i, a := range agents {
		own[a.record] = append(touchedBy(a.changes), lists.Map(a.Files, func(p Path) touched { return touched{path: p} })...)
		for _, t := range own[a.record] {
			touching[t] = append(touching[t], i)
		}
	}
	for j, other := range all {
		if more, described := own[other]; described {
			each[j] = more
		}
		for _, t := range each[j] {
			for _, i := range touching[t] {
				if a := &agents[i]; a.record != other && (len(a.Overlaps) == 0 || a.Overlaps[len(a.Overlaps)-1] != other.Name) {
					a.Overlaps = append(a.Overlaps, other.Name)
				}
			}
		}
	}
	return nil
}

func noteActivity(k *work.Attempt, agents []fleetAgent) error {
	if len(agents) == 0 {
		return nil
	}
	origins, err := k.Origins()
	if err != nil {
		return err
	}
	times, err := k.Times()
	if err != nil {
		return err
	}
	// A change that came from a remote has no session, and counts for the first with its key.
	of := lists.Map(origins.List, func(o history.Origin) *fleetAgent {
		if i := slices.IndexFunc(agents, func(a fleetAgent) bool { return a.Key == o.Signer && (o.Session == "" || o.Session == a.Name) }); i >= 0 {
			return &agents[i]
		}
		return nil
	})
	for n, origin := range origins.Of[:min(len(origins.Of), len(times))] {
		if origin >= 0 && of[origin] != nil {
			of[origin].Activity = append(of[origin].Activity, times[n])
		}
	}
	return nil
}

// hashLandingPlace has its tree remember its hashes, so that each merge into it hashes only what that changes.
func hashLandingPlace(k *work.Attempt) error {
	state := k.Bookmarks[gitbridge.LandingPlace(k)].After.State
	t, err := k.Tree(state)
	if err == nil {
		_, t, err = t.Hash()
	}
	if err == nil {
		k.SetTree(state, t)
	}
	return err
}

// noteRequirements has policy judge each agent's landing, while the changes to verify stay within a budget.
func noteRequirements(k *work.Attempt, agents []fleetAgent, budget int) error {
	if !slices.ContainsFunc(agents, func(a fleetAgent) bool { return a.merged != history.StateID{} }) {
		return nil
	}
	into := gitbridge.LandingPlace(k)
	target := k.Bookmarks[into].After
	last, err := trust.LoadMove(k, target.Move)
	if err != nil {
		return err
	}
	// Every landing also signs what the bookmark has gained since its last move.
	unsigned, _, err := k.Compare(target.State, last.State)
	if budget -= unsigned; err != nil || budget < 0 {
		return err
	}
	j, signers, err := landerJudge(k, into)
	if err != nil {
		return err
	}
	backlog, err := k.Beyond(target.State, last.State)
	if err == nil {
		err = j.Check(backlog)
	}
	if err != nil {
		return err
	}
	shared := j.Verdicts
	for i := range agents {
		a := &agents[i]
		if a.merged == (history.StateID{}) || a.merged == target.State || len(a.changes) > budget {
			continue
		}
		budget, j.Verdicts = budget-len(a.changes), maps.Clone(shared)
		base, err := j.ChooseBase(into, target.Move, a.merged)
		if err != nil {
			return err
		}
		p, err := j.ProposeOn(base, into, target.Move, a.merged, nil)
		if err != nil {
			return err
		}
		decision, err := p.Decide(signers...)
		if err != nil {
			return err
		}
		p.Source = a.Name
		a.Requirements = requirementsOf(p, decision)
	}
	return nil
}

// landerJudge returns a judge of moves by someone whom policy lists for a bookmark, and their key. It needs no key at hand.
func landerJudge(k *work.Attempt, bookmark string) (j *gate.Judge, signers []identity.KeyID, err error) {
	if j, err = gate.NewMovingJudge(k); err != nil {
		return nil, nil, err
	}
	j.Lander = &identity.Member{}
	rule, _ := j.Trust.Policy.Match(bookmark)
	me, err := k.Me()
	if err != nil {
		return nil, nil, err
	}
	for _, id := range rule.Keys {
		if person, known := j.Trust.People.Person(id); known && (signers == nil || id == me) {
			j.Lander.Person, signers = id, []identity.KeyID{person.OwnerKey}
		}
	}
	return j, signers, nil
}
