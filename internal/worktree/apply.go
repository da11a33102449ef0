package worktree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// An Update replaces what a path holds. A zero File means absent.
type Update struct {
	Path     string
	From, To content.File
}

// A Source writes the content of updates[i].To. It is called from many
// goroutines, and not for a deletion or a submodule. If it fails, nothing that
// it wrote is kept.
type Source func(i int, w io.Writer) error

// ApplyOptions adjust [Tree.Apply].
type ApplyOptions struct {
	// Fresh says that the root is new, that nobody uses it yet, and that it is
	// thrown away if the process dies. Files are then written in place.
	Fresh bool
	// Dismantle says that the workspace is being taken apart, so read-only directories give way.
	Dismantle bool
}

// Apply carries out updates, which name each path once. A path that already
// holds To is done, so a call that was cut short can be repeated. A path that
// holds neither From nor To, or that is obstructed, is left alone and returned
// as a surprise, in byte order of the paths.
func (t *Tree) Apply(ctx context.Context, updates []Update, source Source, options ApplyOptions) (surprises []Finding, err error) {
	c, err := t.openCheckout(ctx, updates)
	if err != nil {
		return nil, err
	}
	defer c.root.close()
	if options.Dismantle {
		t.makeWritable(updates)
	}
	c.source, c.fresh = source, options.Fresh
	if c.fresh {
		c.written = make([]stat, len(updates))
	}
	if err = c.inBatches(func(u Update) bool { return !u.To.Exists() }, c.deleteBatch); err == nil {
		c.prune()
		err = c.inBatches(func(u Update) bool { return u.To.Exists() }, c.writeBatch)
	}
	c.noteWritten()
	c.markFolded()
	slices.SortFunc(c.surprises, func(a, b Finding) int { return strings.Compare(a.Path, b.Path) })
	return c.surprises, err
}

// makeWritable lets the owner write the directories that lead to the updates. Writing reports what is left to fail.
func (t *Tree) makeWritable(updates []Update) {
	root, err := os.OpenRoot(t.root)
	if err != nil {
		return
	}
	defer root.Close()
	dirs := map[string]bool{".": true}
	for _, u := range updates {
		for dir := range content.Parents(u.Path) {
			dirs[dir] = true
		}
	}
	for dir := range dirs {
		if info, err := root.Lstat(dir); err == nil && info.IsDir() && info.Mode()&0o200 == 0 {
			_ = root.Chmod(dir, info.Mode()|0o200)
		}
	}
}

// A checkout is one call of Apply or Survey.
type checkout struct {
	ctx     context.Context
	tree    *Tree
	root    dir
	updates []Update
	source  Source
	fresh   bool
	written []stat // by update, if fresh

	mu        sync.Mutex
	surprises []Finding
}

func (t *Tree) openCheckout(ctx context.Context, updates []Update) (*checkout, error) {
	for _, u := range updates {
		if err := content.CheckPath(u.Path); err != nil {
			return nil, err
		}
	}
	root, err := openRoot(t.root)
	return &checkout{ctx: ctx, tree: t, root: root, updates: updates}, err
}

// inBatches works through the chosen updates in parallel. The kernel creates one
// file at a time in a directory, so each worker gets directories of its own,
// large ones first. A directory is split only if it is more than a fair share.
func (c *checkout) inBatches(chosen func(Update) bool, work func(dirPath string, batch []int) error) error {
	type group struct {
		dirPath string
		indexes []int
		cost    cost
	}
	groups := make(map[string]*group)
	var total cost
	for i, u := range c.updates {
		if !chosen(u) {
			continue
		}
		dirPath := parentOf(u.Path)
		g := groups[dirPath]
		if g == nil {
			g = &group{dirPath: dirPath}
			groups[dirPath] = g
		}
		g.indexes = append(g.indexes, i)
		g.cost += hashCost(u.To.Size)
		total += hashCost(u.To.Size)
	}
	var p pool
	for _, g := range slices.SortedFunc(maps.Values(groups), func(a, b *group) int {
		return cmp.Or(cmp.Compare(b.cost, a.cost), strings.Compare(a.dirPath, b.dirPath))
	}) {
		parts := 1 + int(g.cost*cost(workerCount())/total)
		for batch := range slices.Chunk(g.indexes, (len(g.indexes)+parts-1)/parts) {
			p.add(func() error { return work(g.dirPath, batch) })
		}
	}
	return p.run(c.ctx)
}

func (c *checkout) surprise(f Finding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.surprises = append(c.surprises, f)
}

// surpriseOutside gives up on a batch whose directory failed to open.
func (c *checkout) surpriseOutside(batch []int, openErr error) {
	for _, i := range batch {
		c.surprise(c.findingOutside(c.updates[i], openErr))
	}
}

// each calls do for the updates of a batch, and names the path that fails.
func (c *checkout) each(op string, batch []int, do func(i int) error) error {
	for _, i := range batch {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		if err := do(i); err != nil {
			return &fs.PathError{Op: op, Path: c.updates[i].Path, Err: err}
		}
	}
	return nil
}

func (c *checkout) deleteBatch(dirPath string, batch []int) error {
	d, err := c.root.openDir(dirPath)
	if err != nil {
		if !isAbsent(err) {
			c.surpriseOutside(batch, err)
		}
		return nil
	}
	defer d.close()
	return c.each("remove", batch, func(i int) error {
		u := c.updates[i]
		finding, found, err := c.look(d, u)
		switch {
		case err != nil:
		case finding.Reason != "" || found.file.Exists() && finding.Found != u.From:
			c.surprise(finding)
		case found.file.Exists():
			if err = d.unlink(nameOf(u.Path)); isAbsent(err) {
				return nil
			}
		case u.From.Mode == content.Submodule:
			_ = d.rmdir(nameOf(u.Path)) // One that was checked out stays.
		}
		return err
	})
}

// prune removes the directories that deletions left empty, except those about
// to be filled again: somebody's shell may be in them.
func (c *checkout) prune() {
	emptied := make(pathSet)
	for _, u := range c.updates {
		if !u.To.Exists() {
			for prefix := range prefixes(parentOf(u.Path)) {
				emptied[prefix] = true
			}
		}
	}
	for i := 0; i < len(c.updates) && len(emptied) > 0; i++ {
		if u := c.updates[i]; u.To.Exists() {
			for prefix := range prefixes(parentOf(u.Path)) {
				delete(emptied, prefix)
			}
		}
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(emptied))) {
		_ = c.root.inParent(path, dir.rmdir) // It fails unless the directory is empty.
	}
}

func (c *checkout) writeBatch(dirPath string, batch []int) error {
	d, err := c.root.openDir(dirPath)
	// A directory that the user removed is made again only for a new file.
	if errors.Is(err, fs.ErrNotExist) && slices.ContainsFunc(batch, func(i int) bool { return !c.updates[i].From.Exists() }) {
		if d, err = c.makeDir(dirPath); err != nil && !isAbsent(err) {
			return &fs.PathError{Op: "make directory", Path: dirPath, Err: err}
		}
	}
	if err != nil {
		c.surpriseOutside(batch, err)
		return nil
	}
	defer d.close()
	if !c.fresh {
		d.lockShared()
	}
	return c.each("write", batch, func(i int) error { return c.write(d, i) })
}

// makeDir opens a directory, making it and those above it if need be.
func (c *checkout) makeDir(path string) (dir, error) {
	d, err := c.root.openDir(path)
	if !errors.Is(err, fs.ErrNotExist) || path == "" {
		return d, err
	}
	parent, err := c.makeDir(parentOf(path))
	if err != nil {
		return d, err
	}
	defer parent.close()
	if err := parent.mkdir(nameOf(path)); err != nil && !errors.Is(err, fs.ErrExist) {
		return d, err
	}
	return parent.openDir(nameOf(path))
}

// noteWritten keeps the stamps of a fresh root's files for Remember. Nobody has
// touched the files so far, so those that are settled now vouch for them.
func (c *checkout) noteWritten() {
	if !c.fresh {
		return
	}
	now := c.tree.clock.now()
	for i, st := range c.written {
		switch u := c.updates[i]; {
		case st.kind == kindUnknown:
		case now.settles(st):
			c.tree.recent.add(u.Path, sighting{st.stamp, u.To})
		default:
			c.tree.recent.addUnsighted(u.To)
		}
	}
}
