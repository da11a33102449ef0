package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/oxygen-vcs/oxy/oxygen"
)

const (
	// growthLimit is how much longer small work may take in a large repository.
	growthLimit = 1.5
	// fightLimit stands for "near-linear". Were a fight quadratic, its last quarter would take 7 times its first.
	fightLimit  = 2
	revsetLimit = 20 * time.Millisecond
	logLimit    = 20
)

// scaling races one kind of work at two sizes.
func (b *bench) scaling(work, unit string, few, many int, at func(size int) contender) result {
	small, large := at(few), at(many)
	small.name, large.name = fmt.Sprint(few, " ", unit), fmt.Sprint(many, " ", unit)
	timings := b.race(b.reps, small, large)
	return grows(work, growthLimit, timings[0], timings[1])
}

// namedCommitScaling times a commit through the library, which keeps caches, and the command, which starts cold.
func (b *bench) namedCommitScaling(unit string, few, many int, fixture func(size int) *checkout, path func(n int) string) []result {
	editsIn := func(size int) (*checkout, func() edit) {
		c := fixture(size)
		return c, func() edit {
			n := c.next()
			return edit{path(n), n}
		}
	}
	return []result{
		b.scaling("Library: commit one named file", unit, few, many, func(size int) contender {
			c, next := editsIn(size)
			return b.namedCommits("", c.dir, next)
		}),
		b.scaling("`oxy commit PATH`", unit, few, many, func(size int) contender {
			c, next := editsIn(size)
			return contender{once: func() time.Duration {
				e := next()
				e.writeIn(c.dir)
				return c.timedProbe(probe{"commit --json -m $1 $2", e.path}, e.mark(), e.path)
			}}
		}),
	}
}

func (b *bench) longCommit() []result {
	return b.namedCommitScaling("changes", b.fewChanges, b.manyChanges, b.long, func(n int) string { return b.source.edit(n).path })
}

func (b *bench) wideCommit() []result {
	return b.namedCommitScaling("files", b.fewFiles, b.manyFiles, b.wide, func(n int) string { return b.widePath(n % min(b.fewFiles, b.manyFiles)) })
}

// logs returns two contenders that list a revset's newest changes: the library, and the command.
func (b *bench) logs(c *checkout, revset string) (library, command contender) {
	repo, options := b.open(c.dir), oxygen.LogOptions{Revset: revset, Limit: logLimit}
	want := must(repo.Log(b.ctx, options))
	expect(len(want) > 0, "%q selects nothing", revset)
	expectSame := func(got []oxygen.Change) {
		expect(slices.EqualFunc(got, want, func(x, y oxygen.Change) bool { return x.ID == y.ID }), "%q gave two answers", revset)
	}
	library.once = func() time.Duration {
		return b.timed(func() { expectSame(must(repo.Log(b.ctx, options))) })
	}
	s := script("log --json -n " + strconv.Itoa(logLimit))
	if revset != "" {
		s += " -r $1"
	}
	command.once = func() time.Duration {
		var printed string
		elapsed := b.timed(func() { printed = c.run(s, revset) })
		var got []oxygen.Change
		check(json.Unmarshal([]byte(printed), &got))
		expectSame(got)
		return elapsed
	}
	return library, command
}

func (b *bench) longLog() []result {
	return []result{b.scaling(fmt.Sprintf("`oxy log -n %d`", logLimit), "changes", b.fewChanges, b.manyChanges, func(size int) contender {
		_, command := b.logs(b.long(size), "")
		return command
	})}
}

func (b *bench) revsets() (results []result) {
	const unlanded = "main..agents/" + waitingAgent + "/s1"
	for _, revset := range []string{
		unlanded, "heads(main)", "descendants(roots(main))", "::signed_by(agent0)",
		"signed_by(agent0)", "agents()", "signed_by(" + waitingAgent + ") & " + unlanded,
	} {
		library, command := b.logs(b.long(b.manyChanges), revset)
		timings := b.race(b.reps, library, command)
		for i, way := range []string{"Library", "`oxy log`"} {
			results = append(results, under(fmt.Sprintf("%s: `%s`, %d changes", way, revset, b.manyChanges), timings[i].elapsed, revsetLimit, duration))
		}
	}
	return results
}

// fight has the owner rewrite a line again and again, while an agent merges each version and puts its own back.
func (b *bench) fight() []result {
	c, path := b.private(b.cli), b.hotEdit().path
	repo, original := b.open(c.dir), b.source.read(path)
	agent := must(repo.StartAgent(b.ctx, "rival", oxygen.AgentOptions{}))
	rewrite := func(w *oxygen.Workspace, round int) {
		text := fmt.Appendf(nil, "%s in round %d\n%s", w.Name(), round, original)
		check(os.WriteFile(filepath.Join(w.Dir(), path), text, 0o666))
		b.commitNamed(w, edit{path, round})
	}
	rewrite(agent.Workspace, -1)
	b.rest()
	rounds := make([]time.Duration, b.rounds)
	for round := range rounds {
		rounds[round] = b.timed(func() {
			rewrite(repo.Workspace, round)
			expect(len(must(agent.Sync(b.ctx)).Conflicts) > 0, "round %d had no conflict", round)
			rewrite(agent.Workspace, round)
		})
	}
	quarter := b.rounds / 4
	span := func(which string, rounds []time.Duration) timing {
		t := timing{name: fmt.Sprintf("the %s %d", which, quarter)}
		for _, elapsed := range rounds {
			t.elapsed += elapsed
		}
		return t
	}
	work := fmt.Sprintf("A fight of %d rounds over one line", b.rounds)
	return []result{grows(work, fightLimit, span("first", rounds[:quarter]), span("last", rounds[b.rounds-quarter:]))}
}
