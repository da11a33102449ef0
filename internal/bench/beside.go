package main

import "time"

// besideGit makes a row of work in a git checkout, which Oxygen shares and git has to itself.
func besideGit(work string, once func(*checkout) time.Duration) func(*bench) []result {
	return func(b *bench) []result {
		if b.git.missing() {
			return []result{{work: work, oxygen: "needs git"}}
		}
		return []result{faster(work, noTarget, b.raceTools(b.reps, b.gitCheckout, once, b.besideGit, b.git)...)}
	}
}

func (b *bench) gitCheckout(t *tool) *checkout {
	if t != b.git && b.plain[t] == nil {
		b.plain[t] = b.checkoutAt(t, b.newCheckout(b.git, b.runDir()).dir)
		b.plain[t].run(t.init)
	}
	return b.shared(t)
}

func timeLandAsOne(c *checkout) time.Duration {
	if c.helper == nil {
		c.helper = settledAgent(c, c.b.runDir())
	}
	c.helper.run(c.syncAgent, c.helper.agentName)
	e := c.helper.change()
	elapsed := c.timed(c.landAsOne, c.helper.agentName, e.mark())
	expectText(c.b.checkoutAt(c.b.git, c.dir).run("show HEAD"), e.mark(), e.path)
	return elapsed
}
