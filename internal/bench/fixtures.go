package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// fixture returns a large repository, and builds it unless an earlier row or run has.
// Rows add a few dozen changes to it.
func (b *bench) fixture(kind string, count int, build func(*checkout)) *checkout {
	dir := filepath.Join(b.keep, fmt.Sprintf("%s-%d-%s-%d", b.source.name, b.source.bytes, kind, count))
	c := b.checkoutAt(b.cli, dir)
	if !exists(dir + finished) {
		check(os.RemoveAll(dir))
		check(os.MkdirAll(dir, 0o777))
		build(c)
		markFinished(c)
		b.disturb()
	}
	return c
}

// finished ends the name of a file, beside a fixture, that says that it is whole.
const finished = ".finished"

func markFinished(c *checkout) { check(os.WriteFile(c.dir+finished, nil, 0o666)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// waitingAgent has work that has not landed in each long history.
const waitingAgent = "waiting"

// long returns the tree with this many changes on its first bookmark, made by agents and landed.
func (b *bench) long(changes int) *checkout {
	return b.fixture("changes", changes, func(c *checkout) {
		b.newCheckout(b.cli, c.dir)
		repo, inMemory := b.open(c.dir), oxygen.AgentOptions{InMemory: true}
		files := b.source.typical
		sessions := b.startSessions(repo, "agent", min(b.agents, len(files), changes), inMemory)
		// Each agent keeps to files of its own, so that all can land.
		files = files[:len(files)-len(files)%len(sessions)]
		together(len(sessions), func(agent int) {
			for n := agent; n < changes; n += len(sessions) {
				b.commitAs(sessions[agent], edit{files[n%len(files)], n})
			}
		})
		for _, s := range sessions {
			expect(must(repo.Land(b.ctx, s.Name(), oxygen.LandOptions{})).Landed, "%s did not land", s.Name())
			must(repo.DropAgent(b.ctx, s.Name(), oxygen.DropAgentOptions{}))
		}
		b.commitAs(must(repo.StartAgent(b.ctx, waitingAgent, inMemory)), b.source.edit(changes))
	})
}

// wide returns a repository of this many files.
func (b *bench) wide(files int) *checkout {
	return b.fixture("files", files, func(c *checkout) {
		b.writeWide(c.dir, files)
		c.run(c.init)
	})
}

// writeWide writes the typical files over and over, each time a little different.
func (b *bench) writeWide(dir string, files int) {
	for n := range files {
		path := filepath.Join(dir, b.widePath(n))
		check(os.MkdirAll(filepath.Dir(path), 0o777))
		e := b.source.edit(n)
		writeAged(path, e.apply(b.source.read(e.path)), 0o666)
	}
}

func (b *bench) widePath(n int) string {
	return fmt.Sprintf("copy%d/%s", n/len(b.source.typical), b.source.edit(n).path)
}
