package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// gcrypt returns git with a GnuPG key of its own, for one row.
func (b *bench) gcrypt() *tool {
	t := *b.git
	t.name = "gcrypt"
	for _, program := range []string{"git-remote-gcrypt", "gpg", "gpgconf"} {
		if _, err := exec.LookPath(program); err != nil {
			return &tool{name: t.name}
		}
	}
	// The agent's socket lies here, and a socket's path must be short.
	home := must(os.MkdirTemp("", "gpg"))
	t.env = append([]string{"GNUPGHOME=" + home}, t.env...)
	gnupg := func(program string, args ...string) {
		cmd := exec.Command(program, args...)
		cmd.Env = t.env
		output(cmd)
	}
	b.afterRow(func() {
		gnupg("gpgconf", "--kill", "gpg-agent")
		check(os.RemoveAll(home))
	})
	gnupg("gpg", "--batch", "--passphrase", "", "--quick-gen-key", ownerEmail, "future-default", "default", "never")
	return &t
}

// A pusher is a copy of the imported history, with an encrypted remote of its own.
type pusher struct {
	*checkout
	url         string
	push, clone script
}

func (b *bench) newPusher(t *tool) *pusher {
	h := b.gitHistory()
	p := &pusher{checkout: b.checkoutAt(t, b.rowDir())}
	if t == b.cli {
		check(os.CopyFS(p.dir, os.DirFS(h.oxy.dir)))
		p.run("restore .") // copying loses links and modes
		p.url, p.push, p.clone = p.initVault(), "push", "clone $1 $2"
	} else {
		p.run("clone -q $1 .", h.git.dir)
		p.url, p.push, p.clone = "gcrypt::"+b.rowDir(), "push -f $1 HEAD:refs/heads/main", "clone -b main $1 $2"
	}
	return p
}

func (c *checkout) initVault() (url string) {
	return strings.TrimSpace(c.run("-q vault init $1", c.b.rowDir()))
}

// timedClone checks that the clone has the pusher's last change.
func (p *pusher) timedClone() time.Duration {
	clone := p.b.checkoutAt(p.tool, p.b.rowDir())
	elapsed := p.timed(p.clone, p.url, clone.dir)
	expect(clone.latestID() == p.latestID(), "the clone by %s lacks the last change", p.name)
	return elapsed
}

// raceRemotes gives the same work to Oxygen and to gcrypt.
func (b *bench) raceRemotes(work string, target float64, reps int, prepare func(*tool) func() time.Duration) []result {
	h := b.gitHistory()
	var contenders []contender
	for _, t := range []*tool{b.cli, b.gcrypt()} {
		c := contender{name: t.name}
		if !t.missing() {
			c.once = prepare(t)
		}
		contenders = append(contenders, c)
	}
	return []result{faster(fmt.Sprintf("%s, %s", work, h), target, b.race(reps, contenders...)...)}
}

func (b *bench) firstPush() []result {
	return b.raceRemotes("Encrypted first push", 2, b.slowReps, func(t *tool) func() time.Duration {
		return func() time.Duration {
			p := b.newPusher(t)
			elapsed := p.timed(p.push, p.url)
			p.timedClone()
			return elapsed
		}
	})
}

func (b *bench) smallPush() []result {
	return b.raceRemotes("Encrypted push of one change", 10, b.reps, func(t *tool) func() time.Duration {
		p := b.newPusher(t)
		p.run(p.push, p.url)
		b.afterRow(func() { p.timedClone() })
		path := b.gitHistory().blamed()
		return func() time.Duration {
			p.commitEdit(edit{path, p.next()})
			return p.timed(p.push, p.url)
		}
	})
}

func (b *bench) clone() []result {
	return b.raceRemotes("Encrypted clone", 2, b.slowReps, func(t *tool) func() time.Duration {
		p := b.newPusher(t)
		p.run(p.push, p.url)
		return p.timedClone
	})
}

// plainClone sets an encrypted clone against git's plain one, which also checks every object.
func (b *bench) plainClone() []result {
	h, p := b.gitHistory(), b.newPusher(b.cli)
	p.run(p.push, p.url)
	timings := b.race(b.slowReps, contender{"oxy", p.timedClone}, contender{"git", func() time.Duration {
		return h.git.timed("clone -q --no-local $1 $2", h.git.dir, b.rowDir())
	}})
	return []result{faster(fmt.Sprintf("Encrypted clone, against `git clone --no-local`, %s", h), noTarget, timings...)}
}

func (b *bench) longPush() []result {
	return []result{b.scaling("`oxy push` of one change", "changes", b.fewChanges, b.manyChanges, func(size int) contender {
		// Other rows share the fixture, and do not expect a remote in it.
		c := b.checkoutAt(b.cli, b.rowDir())
		c.run("clone $1 .", b.long(size).dir)
		c.initVault()
		c.run("push")
		return contender{once: func() time.Duration {
			c.change()
			return c.timedProbe(probe{"push --json", `"sent":1,`})
		}}
	})}
}

func (b *bench) largePush() []result {
	c, clone := b.withLargeFile(), b.rowDir()
	c.run(c.commit, "Add a large file")
	url := c.initVault()
	results := []result{
		c.memoryUnder(fmt.Sprintf("push a file of %d MB", b.largeFileMB), largeLimit, "push"),
		c.memoryUnder("clone it", largeLimit, "clone $1 $2", url, clone),
	}
	expect(digest(filepath.Join(c.dir, largeName)) == digest(filepath.Join(clone, largeName)), "the large file came back changed")
	return results
}
