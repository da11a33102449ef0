package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

const (
	ownerName  = "Owner"
	ownerEmail = "owner@example.com"
)

// A bench is one run of the program.
type bench struct {
	options
	tools
	ctx    context.Context
	home   identity.Home
	source *source
	// plain and withHistory hold the checkouts that rows share.
	plain, withHistory map[*tool]*checkout
	imported           *gitHistory
	hubProgram         string
	cleanups           []func()
	// restUntil is when the latest writing or deleting of a tree stops mattering.
	restUntil time.Time
}

func newBench(ctx context.Context, o options) *bench {
	o.scratch = must(filepath.Abs(o.scratch))
	o.keep = must(filepath.Abs(cmp.Or(o.keep, o.scratch)))
	b := &bench{
		options: o, ctx: ctx, home: identity.Home(filepath.Join(o.keep, "keys")),
		plain: map[*tool]*checkout{}, withHistory: map[*tool]*checkout{},
	}
	check(b.home.Init(identity.Profile{Name: ownerName, Email: ownerEmail}, nil))
	b.findTools()
	if b.source = b.readSource(); o.widen {
		b.tree = filepath.Join(b.runDir(), "wide")
		b.writeWide(b.tree, o.manyFiles)
		clear(b.plain)
		b.source = b.readSource()
	}
	return b
}

func (b *bench) runRow(r row) (results []result, err error) {
	runtime.GC()
	err = attempt(func() { results = r.measure(b) })
	for _, cleanup := range slices.Backward(b.cleanups) {
		err = errors.Join(err, attempt(cleanup))
	}
	b.cleanups = nil
	return results, err
}

// afterRow puts work off until the row's last timing is done.
func (b *bench) afterRow(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

// runDir makes a directory that lasts as long as the run.
func (b *bench) runDir() string { return must(os.MkdirTemp(b.scratch, "")) }

// rowDir makes a directory that lasts as long as the row. Nothing is deleted
// between repetitions, since a file system is slow to reuse what it has just freed.
func (b *bench) rowDir() string {
	dir := b.runDir()
	b.afterRow(func() {
		check(os.RemoveAll(dir))
		b.disturb()
	})
	return dir
}

// disturb notes that a tree was written or deleted.
func (b *bench) disturb() {
	flushDisks()
	b.restUntil = time.Now().Add(b.settle)
}

func (b *bench) rest() { time.Sleep(time.Until(b.restUntil)) }

// open opens a repository through the library, until the row ends.
func (b *bench) open(dir string) *oxygen.Repo { return b.openWith(dir, oxygen.Options{Home: b.home}) }

func (b *bench) openWith(dir string, keys oxygen.Options) *oxygen.Repo {
	repo := must(oxygen.Open(b.ctx, dir, keys))
	b.afterRow(func() { check(repo.Close()) })
	return repo
}
