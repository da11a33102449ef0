package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/record"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// An audit reads an imported history straight from its store.
type audit struct {
	*history.History
	b       *bench
	repo    *git.Repo
	db      *store.DB
	cache   record.Cache
	commits []git.Node
	numbers map[git.ID]history.Number
	blobs   map[content.ID]git.ID
}

func (b *bench) audit(h *gitHistory) *audit {
	a := &audit{
		b: b, repo: must(git.Open(b.ctx, h.git.dir)), db: store.Open(filepath.Join(h.oxy.dir, h.oxy.store)),
		numbers: map[git.ID]history.Number{}, blobs: map[content.ID]git.ID{},
	}
	a.commits = must(a.repo.Ancestry(b.ctx, must(a.repo.Resolve(b.ctx, "HEAD"))))
	a.cache.Widen()
	a.begin()
	b.afterRow(func() { a.Close() })
	check(a.EachHeader(func(n history.Number, header *history.Header) error {
		if header.IsCommit() {
			a.numbers[git.ID(header.Git.Commit)] = n
		}
		return nil
	}))
	return a
}

func (a *audit) begin() {
	forest := &tree.Forest{Store: record.NewStore(a.db.Begin(a.b.ctx), &a.cache), Name: identity.KeyID.Short}
	a.History = history.New(forest, must(history.Count(forest)))
}

// relieve drops the trees that have been derived, once they take much memory.
func (a *audit) relieve() {
	if a.Collected() > 256*megabyte {
		a.Close()
		a.begin()
	}
}

func (a *audit) stateOf(commit git.ID) history.StateID {
	state, found, err := a.CommitState(a.numbers[commit])
	expect(found, "commit %s has no state: %v", commit, err)
	return state
}

func (a *audit) treeOf(commit git.ID) tree.Tree { return must(a.Tree(a.stateOf(commit))) }

// objectOf hashes a file's stored bytes as git would.
func (a *audit) objectOf(e tree.Entry) git.ID {
	if e.Mode == content.Submodule {
		return must(git.ParseID(must(a.Bytes(e))))
	}
	if a.blobs[e.ID] == "" {
		h := a.repo.NewHash("blob", e.Size)
		check(a.Copy(h, e))
		a.blobs[e.ID] = git.ID(h.Sum(nil))
	}
	return a.blobs[e.ID]
}

// A folder is a git tree in memory. A subfolder's name ends in a slash, which gives git's order.
type folder struct {
	names []string
	items map[string]*folder
	mode  string
	id    git.ID // empty if it is yet to be hashed
}

// set puts a file at a path, or with nil removes one.
func (f *folder) set(path string, file *folder) {
	name, item := path, file
	if dir, rest, deep := strings.Cut(path, "/"); deep {
		if name, item = dir+"/", f.items[dir+"/"]; item == nil {
			item = &folder{items: map[string]*folder{}, mode: "40000"}
		}
		if item.set(rest, file); len(item.names) == 0 {
			item = nil
		}
	}
	if i, found := slices.BinarySearch(f.names, name); found && item == nil {
		f.names = slices.Delete(f.names, i, i+1)
	} else if !found && item != nil {
		f.names = slices.Insert(f.names, i, name)
	}
	f.items[name], f.id = item, ""
}

func (f *folder) hash(repo *git.Repo) git.ID {
	if f.id == "" {
		var data bytes.Buffer
		for _, name := range f.names {
			item := f.items[name]
			for _, part := range [...]string{item.mode, " ", strings.TrimSuffix(name, "/"), "\x00", string(item.hash(repo))} {
				data.WriteString(part)
			}
		}
		h := repo.NewHash("tree", int64(data.Len()))
		must(data.WriteTo(h))
		f.id = git.ID(h.Sum(nil))
	}
	return f.id
}

// gitTrees computes git's tree hash from the state of every commit.
func (b *bench) gitTrees() []result {
	h := b.gitHistory()
	a, root := b.audit(h), &folder{items: map[string]*folder{}}
	wanted := map[string]string{}
	for line := range strings.Lines(h.git.run("log --format=%H:%T")) {
		commit, id, _ := strings.Cut(strings.TrimSpace(line), ":")
		wanted[commit] = id
	}
	var last history.StateID
	equal, respelled := 0, 0
	for _, commit := range a.commits {
		a.relieve()
		state := a.stateOf(commit.ID)
		check(must(a.Tree(last)).Diff(must(a.Tree(state)), func(_, is tree.Entry) error {
			expect(!is.Conflicted, "commit %s has a conflict in %s", commit.ID, is.Path)
			if !is.Exists() {
				root.set(is.Path, nil)
			} else {
				root.set(is.Path, &folder{mode: git.FormatMode(is.Mode), id: a.objectOf(is)})
			}
			return nil
		}))
		if last = state; root.hash(a.repo).String() == wanted[commit.ID.String()] {
			equal++
			continue
		}
		expect(root.id == a.respelled(commit.ID), "the state of commit %s has tree %s", commit.ID, root.id)
		respelled++
	}
	r := result{work: "States with git's tree hash", oxygen: fmt.Sprint(equal), others: "git " + h.String(), target: "all", verdict: met}
	if respelled > 0 {
		r.oxygen += fmt.Sprintf(", and %d once git has written the tree again", respelled)
	}
	return []result{r}
}

// respelled returns the tree that git itself writes for a commit's files. That differs if the
// commit's own has an empty directory, or a mode such as 100664, which git no longer writes.
func (a *audit) respelled(commit git.ID) git.ID {
	index := []string{"GIT_INDEX_FILE=" + filepath.Join(a.b.scratch, "index")}
	files := must(a.repo.Run(a.b.ctx, git.Command{Args: []string{"ls-tree", "-r", "-z", commit.String()}}))
	must(a.repo.Run(a.b.ctx, git.Command{Args: []string{"read-tree", "--empty"}, Env: index}))
	must(a.repo.Run(a.b.ctx, git.Command{Args: []string{"update-index", "-z", "--index-info"}, Env: index, Stdin: bytes.NewReader(files)}))
	return must(git.ParseID(bytes.TrimSpace(must(a.repo.Run(a.b.ctx, git.Command{Args: []string{"write-tree"}, Env: index})))))
}
