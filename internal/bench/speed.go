package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func timeCommit(c *checkout) time.Duration {
	e := c.edit()
	elapsed := c.timed(c.commit, e.mark())
	expectText(c.run(c.latest), e.mark(), e.path)
	return elapsed
}

// commitNamed commits an edit that has been written.
func (b *bench) commitNamed(w *oxygen.Workspace, e edit) {
	made := must(w.Commit(b.ctx, oxygen.CommitOptions{Message: e.mark(), Paths: []string{e.path}}))
	expect(made.Change != "" && len(made.Files) == 1 && len(made.Conflicts) == 0, "committing %s gave %+v", e.path, made)
}

// namedCommits is a contender that commits through the library, naming the file.
func (b *bench) namedCommits(name, dir string, next func() edit) contender {
	repo := b.open(dir)
	return contender{name, func() time.Duration {
		e := next()
		e.writeIn(dir)
		return b.timed(func() { b.commitNamed(repo.Workspace, e) })
	}}
}

func (b *bench) libraryCommit() []result {
	c := b.shared(b.cli)
	timings := b.race(b.reps, b.namedCommits("library", c.dir, c.nextEdit), entrant(b.git, b.shared, timeCommit))
	return []result{faster("Library: commit one named file, against `git commit -a`", 10, timings...)}
}

// aligned is shared, with the same next edit for every tool, though not every tool is in every row.
func (b *bench) aligned(t *tool) *checkout {
	c := b.shared(t)
	*c.serial = *b.shared(b.cli).serial
	return c
}

func (b *bench) commit() []result {
	timings := b.raceTools(b.reps, b.aligned, timeCommit, b.cli, b.signedGit, b.git, b.signedJJ, b.jj)
	return []result{faster("`oxy commit`, finding the edit itself", 2, timings...)}
}

// timeNoticing times a command that must report an uncommitted edit.
func timeNoticing(c *checkout, s script, want func(edit) string) time.Duration {
	e := c.edit()
	elapsed := c.timedProbe(probe{s, want(e)})
	c.run(c.commit, e.mark())
	return elapsed
}

func timeStatus(c *checkout) time.Duration {
	return timeNoticing(c, "status", func(e edit) string { return e.path })
}

func (b *bench) status() []result {
	timings := b.race(b.reps,
		entrant(b.cli, b.aligned, timeStatus), entrant(b.git, b.aligned, timeStatus), entrant(b.jj, b.aligned, timeStatus), b.statusFloor())
	return []result{faster("`oxy status` with one edit", 2, timings...)}
}

func (b *bench) statusFloor() contender {
	if runtime.GOOS == "windows" {
		return contender{}
	}
	program, list := b.build("internal/bench/floor"), filepath.Join(b.runDir(), "paths")
	byDirectory := func(x, y string) int { return strings.Compare(filepath.Dir(x), filepath.Dir(y)) }
	check(os.WriteFile(list, []byte(strings.Join(slices.SortedStableFunc(slices.Values(b.source.paths), byDirectory), "\x00")), 0o666))
	return contender{"a Go program that only stats each file", func() time.Duration {
		cmd, paths := exec.CommandContext(b.ctx, program), must(os.Open(list))
		defer paths.Close()
		cmd.Dir, cmd.Stdin = b.shared(b.cli).dir, paths
		return b.timed(func() { output(cmd) })
	}}
}

func (b *bench) verify() []result {
	changes := b.history + 1
	timings := b.raceTools(b.slowReps, b.historic, func(c *checkout) time.Duration {
		var printed string
		elapsed := b.timed(func() { printed = c.run(c.verify.script) })
		valid := strings.Count(printed, c.verify.want)
		expect(valid == changes, "%s found %d valid changes of %d", c.name, valid, changes)
		return elapsed / time.Duration(changes)
	}, b.cli, b.signedGit)
	return []result{faster(fmt.Sprintf("`oxy verify`, for each of %d changes", changes), 100, timings...)}
}

func timeAgentStart(c *checkout) time.Duration {
	agent := c.planAgent(c.b.rowDir())
	elapsed := c.timed(c.startAgent, agent.agentName, agent.dir)
	c.b.afterRow(func() { c.run(c.dropAgent, agent.agentName, agent.dir) })
	c.b.source.expectWhole(func(path string) bool { return exists(filepath.Join(agent.dir, path)) })
	return elapsed
}

func (b *bench) agentStart() []result {
	timings := b.raceTools(b.slowReps, b.shared, timeAgentStart, b.cli, b.git, b.jj)
	return []result{faster("`oxy agent start`, against `git worktree add`", 2, timings...)}
}

// memoryStarts is a contender that starts sessions, each with a new key. A
// round of the peer is slow, so each of these is the median of several.
func (b *bench) memoryStarts(c *checkout, keys oxygen.Options) contender {
	repo := b.openWith(c.dir, keys)
	return contender{once: func() time.Duration {
		samples := make([]time.Duration, max(1, b.reps/b.slowReps))
		for i := range samples {
			name := c.nextName()
			var s *oxygen.Session
			samples[i] = b.timed(func() { s = must(repo.StartAgent(b.ctx, name, oxygen.AgentOptions{InMemory: true})) })
			must(fs.ReadFile(s.FS(), c.nextEdit().path))
		}
		return median(samples)
	}}
}

func (b *bench) memoryStart() []result {
	c := b.private(b.cli)
	timings := b.race(b.slowReps,
		b.memoryStarts(c, oxygen.Options{Owner: must(b.home.Owner(nil))}),
		b.memoryStarts(c, oxygen.Options{Home: b.home}),
		entrant(b.git, b.shared, timeAgentStart))
	return []result{
		faster("Library: start an in-memory session with a new key", 100, timings[0], timings[2]),
		faster("The same, saving the key in a key directory", 100, timings[1], timings[2]),
	}
}

func (b *bench) initTree() []result {
	// All copies come first, so that one rest serves them all.
	copies := map[*tool][]string{}
	timings := b.raceTools(b.slowReps, func(t *tool) *checkout {
		for range b.slowReps + 1 {
			dir := b.rowDir()
			b.source.copyTo(dir)
			copies[t] = append(copies[t], dir)
		}
		b.disturb()
		return b.checkoutAt(t, "")
	}, func(c *checkout) time.Duration {
		c.dir = copies[c.tool][c.next()-1]
		elapsed := c.timed(c.init)
		recorded := c.run(c.latest)
		b.source.expectWhole(func(path string) bool { return strings.Contains(recorded, path) })
		return elapsed
	}, b.cli, b.git, b.jj)
	return []result{faster("`oxy init`, against init, add and commit", 3, timings...)}
}
