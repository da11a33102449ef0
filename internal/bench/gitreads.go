package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// gitReads times the commands that read deep in an imported history, after gc has dropped most of its trees.
func (b *bench) gitReads() (results []result) {
	h := b.gitHistory()
	h.oxy.run("gc")
	path := h.blamed()
	log := must(b.open(h.oxy.dir).Log(b.ctx, oxygen.LogOptions{Paths: []string{path}, Brief: true}))
	old := log[len(log)/2]
	add := func(name string, reps int, oxy, git script, want string) {
		timings := b.race(reps,
			contender{"oxy", func() time.Duration { return h.oxy.timedProbe(probe{oxy, want}, string(old.ID), path) }},
			contender{"git", func() time.Duration { return h.git.timedProbe(probe{git, want}, old.Git.Commit, path) }})
		results = append(results, faster(fmt.Sprintf("%s, with %s imported", name, h), noTarget, timings...))
	}
	word := strings.Fields(old.Message + " x")[0]
	add("`oxy log`", b.slowReps, "log", "log", word)
	add("`oxy log --json`, against `git log --name-only`", 1, "log --json", "log --name-only", path)
	add("`oxy show` of an old commit", b.reps, "show $1", "show -m $1", "diff --git")
	return results
}
