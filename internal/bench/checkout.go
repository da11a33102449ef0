package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A checkout is a directory that one tool manages.
type checkout struct {
	*tool
	b   *bench
	dir string
	// agentName is set in an agent's checkout.
	agentName string
	// serial numbers edits and names. A repository's checkouts share it.
	serial *int
	// helper is an agent that rows share.
	helper *checkout
}

func (b *bench) checkoutAt(t *tool, dir string) *checkout {
	return &checkout{tool: t, b: b, dir: dir, serial: new(int)}
}

// newCheckout makes a repository of a copy of the tree.
func (b *bench) newCheckout(t *tool, dir string) *checkout {
	b.source.copyTo(dir)
	c := b.checkoutAt(t, dir)
	c.run(t.init)
	c.run(t.pack)
	if t.signs {
		c.expect(t.hasSignature)
	}
	b.disturb()
	return c
}

// private returns a repository that lasts for one row.
func (b *bench) private(t *tool) *checkout { return b.newCheckout(t, b.rowDir()) }

// shared returns the tool's repository for rows that leave little behind.
func (b *bench) shared(t *tool) *checkout {
	if b.plain[t] == nil {
		b.plain[t] = b.newCheckout(t, b.runDir())
	}
	return b.plain[t]
}

// historic returns the tool's repository with a history. Every fifth change is to the hot file.
func (b *bench) historic(t *tool) *checkout {
	if b.withHistory[t] == nil {
		c := b.newCheckout(t, b.runDir())
		for n := range b.history {
			e := c.nextEdit()
			if n%5 == 0 {
				e.path = b.hotEdit().path
			}
			c.commitEdit(e)
		}
		c.run(t.pack)
		b.withHistory[t] = c
	}
	return b.withHistory[t]
}

// hotEdit is the first edit in a history.
func (b *bench) hotEdit() edit { return b.source.edit(1) }

func (c *checkout) commands(s script, args ...string) (commands []*exec.Cmd) {
	if s == "" {
		return nil
	}
	for line := range strings.SplitSeq(string(s), "; ") {
		words := strings.Fields(line)
		for i, word := range words {
			words[i] = os.Expand(word, func(n string) string { return args[must(strconv.Atoi(n))-1] })
		}
		cmd := exec.CommandContext(c.b.ctx, c.program, words...)
		cmd.Dir, cmd.Env = c.dir, c.env
		commands = append(commands, cmd)
	}
	return commands
}

// run returns what the last command printed.
func (c *checkout) run(s script, args ...string) (printed string) {
	for _, cmd := range c.commands(s, args...) {
		printed = output(cmd)
	}
	return printed
}

func (c *checkout) timed(s script, args ...string) time.Duration {
	return c.timedProbe(probe{script: s}, args...)
}

func (c *checkout) timedProbe(p probe, args ...string) time.Duration {
	var printed string
	elapsed := c.b.timed(func() { printed = c.run(p.script, args...) })
	expectText(printed, p.want)
	return elapsed
}

func (c *checkout) expect(p probe) { expectText(c.run(p.script), p.want) }

func (c *checkout) next() int {
	*c.serial++
	return *c.serial
}

func (c *checkout) nextName() string { return fmt.Sprint("work", c.next()) }

func (c *checkout) nextEdit() edit { return c.b.source.edit(c.next()) }

// edit makes the next edit, and leaves it uncommitted.
func (c *checkout) edit() edit {
	e := c.nextEdit()
	e.writeIn(c.dir)
	return e
}

func (c *checkout) commitEdit(e edit) edit {
	e.writeIn(c.dir)
	c.run(c.commit, e.mark())
	return e
}

// change makes the next edit, and commits it.
func (c *checkout) change() edit { return c.commitEdit(c.nextEdit()) }

func (c *checkout) expectHolds(e edit) {
	expectText(string(must(os.ReadFile(filepath.Join(c.dir, e.path)))), e.mark())
}

var changeID = regexp.MustCompile(`[0-9a-f]{40,}`)

func (c *checkout) latestID() string { return changeID.FindString(c.run(c.latest)) }

// planAgent returns the checkout that an agent will have, below parent, once it has started.
func (c *checkout) planAgent(parent string) *checkout {
	agent := *c
	agent.agentName = c.nextName()
	agent.dir = filepath.Join(parent, agent.agentName)
	return &agent
}

func (c *checkout) newAgent(parent string) *checkout {
	agent := c.planAgent(parent)
	c.run(c.startAgent, agent.agentName, agent.dir)
	return agent
}
