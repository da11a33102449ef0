package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// shapeLimit stands for "near-linear". Four times the input would take 16 times as long, were it quadratic.
	shapeLimit = 6
	// gitPatience is when a step of git's is stopped. Some would take hours.
	gitPatience = 5 * time.Second
)

// A trial takes one tool through one shape at one size.
type trial struct {
	*checkout
	steps []step
}

// A step is one piece of work in a trial.
type step struct {
	name string
	usage
}

// errGaveUp ends a trial of git's that cannot go on, since a step that writes was stopped.
var errGaveUp = errors.New("stopped")

func (t *trial) isGit() bool { return t.tool == t.b.git }

// either returns the tool's own way to say something.
func (t *trial) either(oxy, git script) script {
	if t.isGit() {
		return git
	}
	return oxy
}

// read times a step that changes nothing, in the checkout at dir. It is left out for a tool that has no script.
// A script that begins with "!" may find a conflict. Steps with one name add up.
func (t *trial) read(name, dir string, oxy, git script, args ...string) (last usage) {
	s, mayConflict := strings.CutPrefix(string(t.either(oxy, git)), "!")
	limit := time.Duration(0)
	if t.isGit() {
		limit = gitPatience
	}
	for _, cmd := range t.commands(script(s), args...) {
		cmd.Dir = dir
		last = t.b.launch(cmd, limit)
		if t.add(name, last); last.Stopped {
			break
		}
		expect(last.Exit == 0 || mayConflict && last.Exit == 1, "%s %s: exit status %d: %s", t.name, s, last.Exit, last.Printed)
	}
	return last
}

// write is read for a step on which later ones build.
func (t *trial) write(name, dir string, oxy, git script, args ...string) usage {
	used := t.read(name, dir, oxy, git, args...)
	if used.Stopped {
		check(errGaveUp)
	}
	return used
}

func (t *trial) add(name string, used usage) {
	i := slices.IndexFunc(t.steps, func(s step) bool { return s.name == name })
	if i < 0 {
		i, t.steps = len(t.steps), append(t.steps, step{name: name})
	}
	t.steps[i].include(used)
}

func (u *usage) include(more usage) {
	u.Elapsed, u.Peak, u.Stopped = u.Elapsed+more.Elapsed, max(u.Peak, more.Peak), u.Stopped || more.Stopped
}

// total adds up the steps that pass the test.
func (t *trial) total(test func(name string) bool) (sum usage) {
	for _, s := range t.steps {
		if test(s.name) {
			sum.include(s.usage)
		}
	}
	return sum
}

func (t *trial) has(name string) bool {
	return slices.ContainsFunc(t.steps, func(s step) bool { return s.name == name })
}

func (b *bench) try(tool *tool, s shape, size int) *trial {
	dir := b.runDir()
	defer func() { check(os.RemoveAll(dir)) }()
	t := &trial{checkout: b.checkoutAt(tool, filepath.Join(dir, "main"))}
	if tool.missing() {
		return t
	}
	check(os.Mkdir(t.dir, 0o777))
	t.run(t.either("init", "init -b main; commit --allow-empty -m Start"))
	if err := attempt(func() { s.run(t, size) }); err != nil && !errors.Is(err, errGaveUp) {
		check(fmt.Errorf("%s: %w", s.name, err))
	}
	return t
}

func (b *bench) shapes() (results []result) {
	names := strings.FieldsFunc(b.shapeNames, func(r rune) bool { return r == ',' })
	for _, name := range names {
		expect(slices.ContainsFunc(shapes, func(s shape) bool { return s.name == name }), "there is no shape %q: choose from %s", name, shapeNames())
	}
	for _, s := range shapes {
		if len(names) > 0 && !slices.Contains(names, s.name) {
			continue
		}
		n := max(s.size*b.shapePercent/100, 16)
		small, large, git := b.try(b.cli, s, n/4), b.try(b.cli, s, n), b.try(b.git, s, n)
		line := func(work string, test func(string) bool) result {
			own, peer := large.total(test), git.total(test)
			growth := float64(own.Elapsed) / float64(small.total(test).Elapsed)
			r := result{
				work: work, oxygen: duration(own.Elapsed) + ", " + size(own.Peak), ratio: figure(growth) + "x as long as a quarter",
				target: fmt.Sprintf("at most %dx", shapeLimit), verdict: judge(growth <= shapeLimit),
			}
			if peer.Elapsed > 0 {
				r.others = "git " + duration(peer.Elapsed) + ", " + size(peer.Peak)
			}
			if peer.Stopped {
				r.others += ", and stopped"
			}
			if same := large.total(func(name string) bool { return test(name) && git.has(name) }); peer.Elapsed > 0 && same.Elapsed != own.Elapsed {
				r.others += " (Oxygen on those steps: " + duration(same.Elapsed) + ")"
			}
			return r
		}
		slowest := slices.MaxFunc(large.steps, func(a, b step) int { return cmp.Compare(a.Elapsed, b.Elapsed) })
		work := fmt.Sprintf(s.work+": %d steps, of which the longest is %s", n, len(large.steps), slowest.name)
		results = append(results, line(work, func(string) bool { return true }))
		for _, one := range large.steps {
			if b.verbose {
				results = append(results, line(s.name+": "+one.name, func(name string) bool { return name == one.name }))
			}
		}
	}
	return results
}

// conflicts reports whether a merge left any. Oxygen says so, and git fails.
func (u usage) conflicts() bool {
	return u.Exit != 0 || strings.Contains(strings.ToLower(u.Printed), "conflict")
}
