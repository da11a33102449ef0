package main

import (
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// A crew is agents that commit at once. Starting them is not timed; writing their edits is.
type crew struct {
	// each is how many commits an agent makes in a round.
	each   int
	commit func(agent int, e edit)
	// recorded counts the commits that the repository holds.
	recorded func() int

	rounds     int
	lockErrors atomic.Int64
}

func (b *bench) fleet() []result {
	c := b.private(b.cli)
	repo := b.open(c.dir)
	onDisk := b.sessionCrew(repo, "disk", oxygen.AgentOptions{})
	inMemory := b.sessionCrew(repo, "memory", oxygen.AgentOptions{InMemory: true})
	git, peer := &crew{}, contender{}
	if !b.signedGit.missing() {
		git = b.worktreeCrew()
		peer = b.crewRounds(git)
	}
	peer.name = b.signedGit.name
	b.disturb()
	timings := b.race(b.slowReps, b.crewRounds(onDisk), b.crewRounds(inMemory), peer)

	var results []result
	for i, own := range []*crew{onDisk, inMemory} {
		work := fmt.Sprintf("Library: %d agents %s, %d commits each", b.agents, []string{"on disk", "in memory"}[i], b.commits)
		r := faster(work, 10, timings[i], timings[2])
		r.oxygen += fmt.Sprintf(", %d lock errors", own.lockErrors.Load())
		r.target += ", no lock error"
		if git.each > 0 {
			r.others += fmt.Sprintf(" (scaled from %d each), %d lock errors", git.each, git.lockErrors.Load())
		}
		if own.lockErrors.Load() > 0 {
			r.verdict = missed
		}
		results = append(results, r)
	}
	return results
}

func (b *bench) crewRounds(c *crew) contender {
	return contender{once: func() time.Duration {
		before, lost := c.recorded(), c.lockErrors.Load()
		first := c.rounds * b.agents * b.commits
		c.rounds++
		elapsed := b.timed(func() {
			together(b.agents, func(agent int) {
				for n := range c.each {
					err := attempt(func() { c.commit(agent, b.source.edit(first+agent*b.commits+n)) })
					if err != nil && lockError.MatchString(err.Error()) {
						c.lockErrors.Add(1)
					} else {
						check(err)
					}
				}
			})
		})
		made, want := c.recorded()-before, b.agents*c.each-int(c.lockErrors.Load()-lost)
		expect(made == want && made > 0, "the agents made %d commits of %d", made, want)
		return elapsed / time.Duration(made) * time.Duration(b.agents*b.commits)
	}}
}

var lockError = regexp.MustCompile(`\block(ed)?\b`)

func (b *bench) startSessions(repo *oxygen.Repo, prefix string, count int, options oxygen.AgentOptions) []*oxygen.Session {
	sessions := make([]*oxygen.Session, count)
	for i := range sessions {
		sessions[i] = must(repo.StartAgent(b.ctx, fmt.Sprint(prefix, i), options))
	}
	return sessions
}

// commitAs has an agent make an edit and commit it.
func (b *bench) commitAs(s *oxygen.Session, e edit) {
	if s.Dir() != "" {
		e.writeIn(s.Dir())
	} else {
		check(s.WriteFile(b.ctx, e.path, e.apply(must(fs.ReadFile(s.FS(), e.path))), 0o666))
	}
	b.commitNamed(s.Workspace, e)
}

func (b *bench) sessionCrew(repo *oxygen.Repo, prefix string, options oxygen.AgentOptions) *crew {
	sessions := b.startSessions(repo, prefix, b.agents, options)
	return &crew{
		each:   b.commits,
		commit: func(agent int, e edit) { b.commitAs(sessions[agent], e) },
		recorded: func() (total int) {
			for _, bookmark := range must(repo.Bookmarks(b.ctx, oxygen.ListBookmarksOptions{})) {
				total += bookmark.Changes
			}
			return total
		},
	}
}

func (b *bench) worktreeCrew() *crew {
	c, parent := b.private(b.signedGit), b.rowDir()
	worktrees := make([]*checkout, b.agents)
	for i := range worktrees {
		worktrees[i] = c.newAgent(parent)
	}
	return &crew{
		each:     max(1, b.commits*min(b.peerPercent, 100)/100),
		commit:   func(agent int, e edit) { worktrees[agent].commitEdit(e) },
		recorded: func() int { return must(strconv.Atoi(strings.TrimSpace(c.run("rev-list --count --all")))) },
	}
}
