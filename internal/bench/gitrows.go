package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A gitHistory is the history that the git rows work on, in both tools.
type gitHistory struct {
	// git is a packed clone of only that history, and oxy its import.
	git, oxy *checkout
	commits  int
}

func (h *gitHistory) String() string { return fmt.Sprintf("%d commits", h.commits) }

// gitHistory clones and imports the history, unless an earlier run has.
func (b *bench) gitHistory() *gitHistory {
	if b.imported != nil {
		return b.imported
	}
	expect(!b.git.missing(), "the git rows need git")
	source := b.gitDir
	if source == "" {
		source = b.historic(b.git).dir
	}
	source = must(filepath.Abs(source))
	tip := b.checkoutAt(b.git, source).run("rev-parse --short=12 HEAD")
	dir := filepath.Join(b.keep, "history-"+strings.TrimSpace(tip))
	h := &gitHistory{git: b.checkoutAt(b.git, dir+"-git"), oxy: b.checkoutAt(b.cli, dir)}
	if _, err := os.Stat(h.git.dir); err != nil {
		b.checkoutAt(b.git, b.keep).run("clone --no-local --single-branch --no-tags $1 $2", source, h.git.dir)
		h.git.run(h.git.pack)
	}
	if _, err := os.Stat(filepath.Join(dir, h.oxy.store)); err != nil {
		check(os.MkdirAll(dir, 0o777))
		h.oxy.run(h.oxy.init)
	}
	h.oxy.run("git import $1", h.git.dir)
	h.commits = must(strconv.Atoi(strings.TrimSpace(h.git.run("rev-list --count HEAD"))))
	b.imported = h
	b.disturb()
	return h
}

func (h *gitHistory) checkoutOf(t *tool) *checkout {
	if t == h.git.tool {
		return h.git
	}
	return h.oxy
}

func (b *bench) gitImport() []result {
	h := b.gitHistory()
	importing := func() time.Duration {
		c := b.checkoutAt(b.cli, b.rowDir())
		c.run(c.init)
		return c.timedProbe(probe{"git import $1 --json", fmt.Sprintf(`"added":%d,`, h.commits)}, h.git.dir)
	}
	piping := func() time.Duration {
		c := b.checkoutAt(b.git, b.rowDir())
		c.run("init --bare")
		elapsed := b.timed(func() {
			pipe(h.git.commands("fast-export --reencode=no HEAD")[0], c.commands("fast-import --quiet")[0])
		})
		c.expect(probe{"rev-list --count --all", strconv.Itoa(h.commits)})
		return elapsed
	}
	timings := b.race(b.slowReps, contender{"oxy", importing}, contender{"git", piping})
	return []result{faster(fmt.Sprintf("`oxy git import` of %s, against `fast-export` into `fast-import`", h), 2, timings...)}
}

func pipe(from, to *exec.Cmd) {
	to.Stdin = must(from.StdoutPipe())
	check(from.Start())
	output(to)
	check(from.Wait())
}

func (b *bench) gitSize() []result {
	h := b.gitHistory()
	h.oxy.run("gc")
	var packed int64
	for path, info := range h.git.storeFiles() {
		if filepath.Ext(path) == ".pack" || filepath.Ext(path) == ".idx" {
			packed += allocated(info)
		}
	}
	stored := h.oxy.storeSize()
	ratio := float64(stored) / float64(packed)
	return []result{{
		work: fmt.Sprintf("Disk space for %s after `oxy gc`", h), oxygen: size(stored), others: "git " + size(packed),
		ratio: figure(ratio) + "x as much", target: "at most 2x", verdict: judge(ratio <= 2),
	}}
}

// blamed returns the file to blame: by default, the one that the latest commits changed most often.
func (h *gitHistory) blamed() string {
	counts, most := map[string]int{}, ""
	for path := range strings.FieldsSeq(h.git.run("log -n 500 --format= --name-only")) {
		if _, err := os.Stat(filepath.Join(h.git.dir, path)); err == nil {
			if counts[path]++; counts[path] > counts[most] {
				most = path
			}
		}
	}
	return cmp.Or(h.git.b.blamePath, most)
}

func (b *bench) gitBlame() []result {
	h := b.gitHistory()
	path := h.blamed()
	lines := strings.Count(h.git.run("blame $1", path), "\n")
	timings := b.raceTools(b.slowReps, h.checkoutOf, func(c *checkout) time.Duration {
		var printed string
		elapsed := b.timed(func() { printed = c.run("blame $1", path) })
		expect(strings.Count(printed, "\n") == lines, "%s did not blame %d lines", c.name, lines)
		return elapsed
	}, b.cli, b.git)
	return []result{faster(fmt.Sprintf("`oxy blame %s`, with %s imported", path, h), 10, timings...)}
}

func (b *bench) gitCommands() (results []result) {
	h := b.gitHistory()
	path := h.blamed()
	add := func(name string, reps int, once func(*checkout) time.Duration) {
		timings := b.raceTools(reps, h.checkoutOf, once, b.cli, b.git)
		results = append(results, faster(fmt.Sprintf("`oxy %s`, with %s imported", name, h), noTarget, timings...))
	}
	add("log -n 20", b.reps, func(c *checkout) time.Duration { return c.timed("log -n 20") })
	add("log "+path, b.slowReps, func(c *checkout) time.Duration { return c.timed("log $1", path) })
	add("status", b.reps, func(c *checkout) time.Duration { return c.timed("status") })
	add("agent start", b.slowReps, func(c *checkout) time.Duration {
		agent := c.planAgent(b.rowDir())
		b.afterRow(func() { c.run(c.dropAgent, agent.agentName, agent.dir) })
		return c.timed(c.startAgent, agent.agentName, agent.dir)
	})
	add("fsck", 1, func(c *checkout) time.Duration { return c.timedProbe(c.fsck) })
	add("gc", 1, func(c *checkout) time.Duration { return c.timed(c.repack) })
	verifying := b.race(1, contender{"oxy", func() time.Duration { return h.oxy.timedProbe(h.oxy.verify) }})
	return append(results, result{work: fmt.Sprintf("`oxy verify`, with %s imported", h), oxygen: duration(verifying[0].elapsed)})
}
