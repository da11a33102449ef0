package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// memoryUnder runs one command, and holds its peak resident memory to a limit.
func (c *checkout) memoryUnder(work string, limit int64, s script, args ...string) result {
	var used usage
	c.b.timed(func() { used = c.b.launch(c.commands(s, args...)[0], 0) })
	expect(used.Exit == 0, "%s: %s", s, used.Printed)
	r := under("Peak memory: "+work, used.Peak, limit, size)
	r.oxygen += ", in " + duration(used.Elapsed.Round(time.Millisecond))
	return r
}

func (b *bench) wideInit() []result {
	c := b.wide(b.manyFiles)
	// The fixture is not whole again until init is done.
	check(os.Remove(c.dir + finished))
	check(os.RemoveAll(filepath.Join(c.dir, c.store)))
	r := c.memoryUnder(fmt.Sprintf("`oxy init` of %d files", b.manyFiles), 300*megabyte, c.init)
	expectText(c.run(c.latest), b.widePath(0), b.widePath(b.manyFiles-1))
	markFinished(c)
	return []result{r}
}

const (
	largeName  = "large.bin"
	largeLimit = 200 * megabyte
)

// withLargeFile returns a repository in which that is yet to be committed.
func (b *bench) withLargeFile() *checkout {
	c := b.checkoutAt(b.cli, b.rowDir())
	c.run(c.init)
	// Random bytes neither compress nor repeat.
	file := must(os.Create(filepath.Join(c.dir, largeName)))
	must(io.CopyN(file, rand.NewChaCha8([32]byte{}), int64(b.largeFileMB)*megabyte))
	check(file.Close())
	return c
}

func (b *bench) largeFile() []result {
	const name, limit = largeName, largeLimit
	c := b.withLargeFile()
	agent := c.planAgent(b.rowDir())
	results := []result{
		c.memoryUnder(fmt.Sprintf("commit a file of %d MB", b.largeFileMB), limit, c.commit, "Add a large file"),
		c.memoryUnder("check it out", limit, c.startAgent, agent.agentName, agent.dir),
	}
	expect(digest(filepath.Join(c.dir, name)) == digest(filepath.Join(agent.dir, name)), "the large file came back changed")
	return results
}

func digest(path string) string {
	file, hash := must(os.Open(path)), sha256.New()
	defer file.Close()
	must(io.Copy(hash, file))
	return string(hash.Sum(nil))
}

func (b *bench) commitSize() []result {
	c := b.private(b.cli)
	repo := b.open(c.dir)
	before := c.storeSize()
	for range b.smallCommits {
		b.commitNamed(repo.Workspace, c.edit())
	}
	each := (c.storeSize() - before) / int64(b.smallCommits)
	return []result{under(fmt.Sprintf("Disk space for a one-line commit, over %d", b.smallCommits), each, 8*kilobyte, size)}
}

// storeSize counts blocks and not lengths, since the database reserves its length in large steps.
func (c *checkout) storeSize() (total int64) {
	flushDisks()
	for _, info := range c.storeFiles() {
		total += allocated(info)
	}
	return total
}

func (c *checkout) storeFiles() map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	check(filepath.WalkDir(filepath.Join(c.dir, c.store), func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			files[path], err = entry.Info()
		}
		return err
	}))
	return files
}
