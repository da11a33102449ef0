package selection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/diff"
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/linesearch"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/parallel"
	"github.com/oxygen-vcs/oxy/internal/patch"
	"github.com/oxygen-vcs/oxy/internal/tree"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/revset"
)

// columns load what is known of all changes, each when a query first needs it.
type columns struct {
	origins func() (history.Origins, error)
	times   func() ([]identity.Time, error)
	graph   func() (*history.Graph, error)
}

func newColumns(h *history.History) *columns {
	return &columns{sync.OnceValues(h.Origins), sync.OnceValues(h.Times), sync.OnceValues(h.Graph)}
}

func (v *graphView) Times(context.Context, *bitset.BitSet) (func(uint32) time.Time, error) {
	times, err := v.times()
	return func(n uint32) time.Time { return times[n].Time() }, err
}

func (v *graphView) Filter(_ context.Context, candidates *bitset.BitSet, p revset.Predicate) (*bitset.BitSet, error) {
	switch p := p.(type) {
	case revset.SignedBy:
		return v.bySigner(candidates, func(_ identity.Kind, who revset.Identity) bool { return p.Match(who) })
	case revset.Agents:
		return v.bySigner(candidates, func(kind identity.Kind, who revset.Identity) bool { return kind == identity.KindAgent && p.Match(who) })
	case revset.Author:
		return v.byOrigin(candidates, func(o history.Origin) (bool, error) {
			if o.GitName+o.GitEmail != "" {
				return p.Match(revset.Identity{Name: o.GitName, Email: o.GitEmail}), nil
			}
			author, err := v.ProfileOf(o.Author)
			return p.Match(revset.Identity{Name: author.Name, Email: author.Email, KeyID: o.Author.String()}), err
		})
	case revset.Mine:
		me, err := v.Person()
		if err != nil {
			return nil, err
		}
		own, err := v.ProfileOf(me)
		return v.byOrigin(candidates, func(o history.Origin) (bool, error) {
			return o.Author == me && (o.GitName+o.GitEmail == "" || own.Email != "" && strings.EqualFold(o.GitEmail, own.Email)), err
		})
	case revset.Session:
		return v.byOrigin(candidates, func(o history.Origin) (bool, error) { return o.Session != "" && p.Match(o.Session), nil })
	case revset.Date:
		times, err := v.times()
		if err != nil {
			return nil, err
		}
		return keep(candidates, func(n uint) bool { return p.Match(times[n].Time()) }), nil
	case revset.Sealed:
		return gate.Sealed(v.Attempt)
	case revset.Conflicts:
		return v.conflicted()
	case revset.Description:
		return v.byChange(candidates, v.message, func(c *history.Change) (bool, error) { return p.Match(c.Message), nil })
	case revset.Empty:
		return v.byChange(candidates, v.Change, func(c *history.Change) (bool, error) { return len(c.Edits) == 0, nil })
	case revset.Files:
		return v.byPaths(candidates, p)
	case revset.DiffLines:
		return v.byLines(candidates, p)
	}
	return nil, fmt.Errorf("%w: %T", errors.ErrUnsupported, p)
}

func keep(candidates *bitset.BitSet, test func(n uint) bool) *bitset.BitSet {
	kept := bitset.New(candidates.Len())
	for n := range candidates.EachSet() {
		if test(n) {
			kept.Set(n)
		}
	}
	return kept
}

func (v *graphView) byOrigin(candidates *bitset.BitSet, test func(history.Origin) (bool, error)) (*bitset.BitSet, error) {
	origins, err := v.origins()
	if err != nil {
		return nil, err
	}
	passes := make([]bool, len(origins.List))
	for i, origin := range origins.List {
		if passes[i], err = test(origin); err != nil {
			return nil, err
		}
	}
	return keep(candidates, func(n uint) bool { return origins.Of[n] >= 0 && passes[origins.Of[n]] }), nil
}

func (v *graphView) bySigner(candidates *bitset.BitSet, test func(identity.Kind, revset.Identity) bool) (*bitset.BitSet, error) {
	return v.byOrigin(candidates, func(o history.Origin) (bool, error) {
		signer, err := v.SignerOf(o.Signer)
		who := revset.Identity{KeyID: o.Signer.String()}
		if signer.Kind == identity.KindAgent || signer.Kind == identity.KindHost {
			who.Name = signer.Label
		} else if signer.Kind != "" && err == nil {
			var person identity.Profile
			person, err = v.ProfileOf(signer.Person)
			who.Name, who.Email = person.Name, person.Email
		}
		return test(signer.Kind, who), err
	})
}

func (v *graphView) message(n history.Number) (*history.Change, error) {
	return v.Summary(n, func(identity.KeyID) bool { return false })
}

func (v *graphView) byChange(candidates *bitset.BitSet, read func(history.Number) (*history.Change, error), test func(*history.Change) (bool, error)) (*bitset.BitSet, error) {
	numbers := history.NumbersIn(candidates)
	err := parallel.For(v.Ctx, len(numbers), func(i int) error {
		c, err := read(numbers[i])
		if err != nil {
			return err
		}
		passes, err := test(c)
		if !passes {
			numbers[i] = 0
		}
		return err
	})
	return history.SetOf(numbers).Clear(0), err
}

// byPaths answers from the files' own histories, and reads only the changes that those leave open.
func (v *graphView) byPaths(candidates *bitset.BitSet, p revset.Files) (*bitset.BitSet, error) {
	const few = 512 // are read sooner than the history of a busy directory
	certain := &bitset.BitSet{}
	if candidates.Count() > few {
		members, err := v.Members(v.Current().State)
		if err != nil {
			return nil, err
		}
		var suspects *bitset.BitSet
		if certain, suspects, err = v.narrowPaths(p); err != nil {
			return nil, err
		}
		candidates = candidates.Difference(members.Difference(suspects)).Difference(certain)
	}
	read, err := v.byFiles(candidates, p.Match, func(*history.Change) (bool, error) { return true, nil })
	if err != nil {
		return nil, err
	}
	return read.Union(certain), nil
}

// narrowPaths finds the current bookmark's changes that touch a matching path, and those that may, as their file has had several.
func (v *graphView) narrowPaths(p revset.Files) (certain, suspects *bitset.BitSet, err error) {
	names, err := v.NewNamer(v.Current().State)
	if err != nil {
		return nil, nil, err
	}
	under, err := names.Near.NodesEverUnder([]string{p.Under})
	if err != nil {
		return nil, nil, err
	}
	always, sometimes := map[change.NodeID]bool{}, map[change.NodeID]bool{}
	for node := range under {
		paths, err := names.Near.PathsGiven(node)
		if err != nil {
			return nil, nil, err
		}
		matches := 0
		for _, path := range paths {
			if p.Match(path) {
				matches++
			}
		}
		if matches > 0 && matches == len(paths) {
			always[node] = true
		} else if matches > 0 {
			sometimes[node] = true
		}
	}
	if certain, err = names.Touching(v.Ctx, always); err == nil {
		suspects, err = names.Touching(v.Ctx, sometimes)
	}
	return certain, suspects, err
}

// byFiles keeps the changes that touch a matching path, and then pass a further test.
func (v *graphView) byFiles(candidates *bitset.BitSet, match func(string) bool, test func(*history.Change) (bool, error)) (*bitset.BitSet, error) {
	names, err := v.NewNamer(v.Current().State)
	if err != nil {
		return nil, err
	}
	return v.byChange(candidates, v.Change, func(c *history.Change) (bool, error) {
		paths, err := ChangedPaths(names, c)
		if err != nil || !slices.ContainsFunc(paths, match) {
			return false, err
		}
		return test(c)
	})
}

func (v *graphView) conflicted() (*bitset.BitSet, error) {
	target, moved := v.past[v.here]
	if !moved {
		target = v.Bookmarks[v.here].After
	}
	conflicts, err := v.ConflictsOf(target.State)
	set := &bitset.BitSet{}
	for _, c := range conflicts {
		for _, id := range c.Changes {
			n, err := v.Number(id)
			if err != nil {
				return nil, err
			}
			set.Set(uint(n))
		}
	}
	return set, err
}

// byLines keeps the changes that add or remove a matching line.
func (v *graphView) byLines(candidates *bitset.BitSet, p revset.DiffLines) (*bitset.BitSet, error) {
	// Comparing the files around a change costs about as much as reading the hunks of this many.
	const comparisonCost = 200
	last, _ := candidates.PreviousSet(max(candidates.Len(), 1) - 1)
	found, unsure := &bitset.BitSet{}, candidates
	if candidates.Count()*comparisonCost > last {
		origins, err := v.origins()
		if err != nil {
			return nil, err
		}
		names, err := v.NewNamer(v.Current().State)
		if err != nil {
			return nil, err
		}
		if found, unsure, err = linesearch.Sweep(v.Ctx, v.History, names, origins, candidates, p); err != nil {
			return nil, err
		}
	}
	compared, err := v.byFiles(unsure, p.MatchPath, func(c *history.Change) (bool, error) {
		if v.IsNew(c.Number) {
			return changesLine(v.Attempt, c, p)
		}
		// What is derived stays in memory until its attempt ends.
		return work.Query(v.Ctx, v.Space, func(k *work.Attempt) (bool, error) { return changesLine(k, c, p) })
	})
	if err != nil {
		return nil, err
	}
	return found.Union(compared), nil
}

func changesLine(k *work.Attempt, c *history.Change, p revset.DiffLines) (bool, error) {
	before, after, err := k.FilesAround(c)
	if err != nil {
		return false, err
	}
	pairs, err := before.Compare(after)
	for _, pair := range pairs {
		if !p.MatchPath(pair.Was.Path) && !p.MatchPath(pair.Is.Path) {
			continue
		}
		var lines [2][]string
		for i, e := range [...]tree.Entry{pair.Was, pair.Is} {
			side, err := StoredSide(k, e)
			if err != nil {
				return false, err
			}
			if content.IsText(side.Data) {
				lines[i] = diff.Lines(string(side.Data))
			}
		}
		for _, e := range diff.Edits(lines[0], lines[1]) {
			if slices.ContainsFunc(lines[0][e.OldStart:e.OldEnd], p.MatchLine) || slices.ContainsFunc(lines[1][e.NewStart:e.NewEnd], p.MatchLine) {
				return true, nil
			}
		}
	}
	return false, err
}

// ChangedPaths lists, in order, the files that a change touches.
func ChangedPaths(names *history.Namer, c *history.Change) ([]string, error) {
	paths := make([]string, len(c.Edits))
	for i := range c.Edits {
		path, err := names.Path(c, &c.Edits[i])
		if err != nil {
			return nil, err
		}
		paths[i] = path
	}
	return lists.Set(paths), nil
}

// StoredSide reads a committed file as one side of a patch.
func StoredSide(k *work.Attempt, e tree.Entry) (side patch.File, err error) {
	if !e.Exists() {
		return side, nil
	}
	side = patch.File{Path: e.Path, Mode: e.Mode, ID: e.ID, Binary: e.Size > content.TextLimit}
	if !side.Binary {
		side.Data, err = k.Bytes(e)
	}
	return side, err
}
