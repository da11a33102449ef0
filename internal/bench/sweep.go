package main

import (
	"maps"
	"os"
	"strings"
	"time"
)

// sweep makes a row of a command that has no target. Git signs, as Oxygen does, if it can.
func sweep(work string, once func(*checkout) time.Duration) func(*bench) []result {
	return func(b *bench) []result { return b.beside(work, b.reps, once) }
}

func slowSweep(work string, once func(*checkout) time.Duration) func(*bench) []result {
	return func(b *bench) []result { return b.beside(work, b.slowReps, once) }
}

func (b *bench) beside(work string, reps int, once func(*checkout) time.Duration) []result {
	peer := b.signedGit
	if peer.missing() {
		peer = b.git
	}
	return []result{faster(work, noTarget, b.raceTools(reps, b.historic, once, b.cli, peer)...)}
}

func timeLog(c *checkout) time.Duration { return c.timedProbe(probe{"log", c.b.hotEdit().mark()}) }

func timeLogPath(c *checkout) time.Duration { return timeHotFile(c, "log $1") }

func timeBlame(c *checkout) time.Duration { return timeHotFile(c, "blame $1") }

func timeHotFile(c *checkout, s script) time.Duration {
	hot := c.b.hotEdit()
	return c.timedProbe(probe{s, hot.mark()}, hot.path)
}

func timeDiff(c *checkout) time.Duration { return timeNoticing(c, "diff", edit.mark) }

func timeShow(c *checkout) time.Duration {
	e := c.change()
	return c.timedProbe(probe{"show $1", "+++ b/" + e.path}, c.latestID())
}

// sideBranch commits an edit on a new branch, and comes back.
func sideBranch(c *checkout) (name string, e edit) {
	name = c.nextName()
	c.run(c.branch+"; switch $1", name)
	e = c.change()
	c.run("switch main")
	return name, e
}

func timeSwitch(c *checkout) time.Duration {
	name, e := sideBranch(c)
	elapsed := c.timed("switch $1", name)
	c.expectHolds(e)
	c.run("switch main; "+c.deleteBranch, name)
	return elapsed
}

func timeMerge(c *checkout) time.Duration {
	name, e := sideBranch(c)
	c.change()
	elapsed := c.timed(c.merge, name)
	c.expectHolds(e)
	c.run(c.deleteBranch, name)
	return elapsed
}

func timeUndo(c *checkout) time.Duration {
	e := c.change()
	elapsed := c.timed(c.undo)
	expect(!strings.Contains(c.run(c.latest), e.mark()), "%s did not undo its commit", c.name)
	c.run(c.commit, e.mark())
	return elapsed
}

// settledAgent starts an agent whose files are as old, and as well cached, as in a long session.
func settledAgent(c *checkout, parent string) *checkout {
	agent := c.newAgent(parent)
	c.b.disturb()
	c.b.rest()
	agent.run("status")
	return agent
}

// diverge gives an agent and its owner one change each that the other lacks.
func diverge(c *checkout) (agent *checkout, agents, owners edit) {
	if c.helper == nil {
		c.helper = settledAgent(c, c.b.runDir())
	}
	c.helper.run(c.syncAgent, c.helper.agentName)
	return c.helper, c.helper.change(), c.change()
}

func timeLand(c *checkout) time.Duration {
	agent, e, _ := diverge(c)
	elapsed := c.timed(c.land, agent.agentName)
	c.expectHolds(e)
	return elapsed
}

func timeAgentSync(c *checkout) time.Duration {
	agent, _, e := diverge(c)
	elapsed := agent.timed(c.syncAgent, agent.agentName)
	agent.expectHolds(e)
	c.run(c.land, agent.agentName)
	return elapsed
}

func timeAgentList(c *checkout) time.Duration {
	agent, _, _ := diverge(c)
	elapsed := c.timedProbe(probe{c.listAgents, agent.agentName})
	c.run(c.land, agent.agentName)
	return elapsed
}

func timeAgentDrop(c *checkout) time.Duration {
	agent := settledAgent(c, c.b.rowDir())
	elapsed := c.timed(c.dropAgent, agent.agentName, agent.dir)
	left, _ := os.ReadDir(agent.dir) // it may be gone, or empty
	expect(len(left) == 0, "%s left the agent's files", c.name)
	return elapsed
}

func timeFsck(c *checkout) time.Duration { return c.timedProbe(c.fsck) }

// timeGC has both tools rewrite their store, which shows in the files that are replaced.
func timeGC(c *checkout) time.Duration {
	c.change()
	before := c.storeFiles()
	elapsed := c.timed(c.repack)
	expect(!maps.EqualFunc(before, c.storeFiles(), os.SameFile), "%s repacked nothing", c.name)
	return elapsed
}
