package main

import (
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A mergedFile is what Oxygen makes of a file that both sides of a merge changed.
type mergedFile struct {
	path string
	// id is empty for a conflict.
	id git.ID
}

type replayedMerge struct {
	git.Node
	files []mergedFile
}

// gitMerges merges the parents of each two-parent commit again, with both tools. It compares each
// file that neither side renamed, and that has another content in the base and on each side.
func (b *bench) gitMerges() []result {
	h := b.gitHistory()
	a := b.audit(h)
	places := make(map[git.ID]int, len(a.commits))
	var merges []replayedMerge
	for i, commit := range a.commits {
		if places[commit.ID] = i; len(commit.Parents) != 2 {
			continue
		}
		a.relieve()
		if files := a.remerge(commit.Parents, a.mergeBase(places, commit.Parents)); len(files) > 0 {
			merges = append(merges, replayedMerge{commit, files})
		}
	}
	var n mergeCounts
	for i, theirs := range b.mergeWithGit(h, merges) {
		for j, file := range merges[i].files {
			if finding := n.add(file.id, theirs[j]); finding != "" && b.verbose {
				log.Printf("%s in merge %s: %s", finding, merges[i].ID, file.path)
			}
		}
	}
	clean := n.same + n.different + n.conflict
	share := 100 * float64(n.conflict) / float64(max(clean, 1))
	of := fmt.Sprintf("git %d clean", clean)
	return []result{
		{work: "Merged files that silently differ from git's", oxygen: fmt.Sprint(n.different), others: of, target: "none", verdict: judge(n.different == 0)},
		{work: "Conflicts in files that git merges", oxygen: fmt.Sprint(n.conflict), others: of, ratio: figure(share) + "%", target: "at most 0.3%", verdict: judge(share <= 0.3)},
		{work: "Clean merges of files that conflict in git", oxygen: fmt.Sprint(n.bolder), others: fmt.Sprintf("git %d conflicts", n.bolder+n.bothConflict)},
	}
}

type mergeCounts struct{ same, different, conflict, bolder, bothConflict int }

func (n *mergeCounts) add(ours, theirs git.ID) (finding string) {
	switch {
	case theirs == "" && ours == "":
		n.bothConflict++
	case theirs == "":
		n.bolder++
	case ours == theirs:
		n.same++
	case ours == "":
		n.conflict++
		return "conflict"
	default:
		n.different++
		return "different"
	}
	return ""
}

// mergeBase returns the latest commit that two have in common, if there is one.
func (a *audit) mergeBase(places map[git.ID]int, pair []git.ID) git.ID {
	sides := map[int]byte{places[pair[0]]: 1}
	sides[places[pair[1]]] |= 2
	for i := max(places[pair[0]], places[pair[1]]); i >= 0; i-- {
		if side := sides[i]; side == 1|2 {
			return a.commits[i].ID
		} else if side != 0 {
			for _, parent := range a.commits[i].Parents {
				sides[places[parent]] |= side
			}
		}
	}
	return ""
}

// remerge does what `oxy merge` would, and returns the files to compare.
func (a *audit) remerge(pair []git.ID, base git.ID) (files []mergedFile) {
	if base == "" {
		return nil
	}
	ours, theirs := a.treeOf(pair[0]), a.treeOf(pair[1])
	check(a.treeOf(base).Diff(theirs, func(was, is tree.Entry) error {
		own := must(ours.Lookup(is.Path))
		// Git merges a submodule by its own history, which is not here.
		if was.Mode == content.Submodule || is.Mode == content.Submodule || own.Mode == content.Submodule {
			return nil
		}
		if was.Exists() && is.Exists() && own.Exists() && was.ID != is.ID && own.ID != was.ID && own.ID != is.ID && !renamed(was, ours, theirs) {
			files = append(files, mergedFile{path: is.Path})
		}
		return nil
	}))
	if len(files) == 0 {
		return nil
	}
	merged := must(a.Unite(a.stateOf(pair[0]), a.stateOf(pair[1]))).Tree
	if c := (&change.Change{Edits: must(must(merged.Settle()).Edits())}); len(c.Edits) > 0 {
		c.Bind(change.ID(identity.Signed{Body: must(c.Body())}.ID(change.Domain)), identity.KeyID{})
		merged = must(merged.Apply([]*change.Change{c}))
	}
	for i, file := range files {
		if e := must(merged.Lookup(file.path)); !e.Conflicted {
			files[i].id = a.objectOf(e)
		}
	}
	return files
}

// renamed reports whether a side has moved a file away, and so has another at its path.
func renamed(e tree.Entry, sides ...tree.Tree) bool {
	return slices.ContainsFunc(sides, func(side tree.Tree) bool {
		path := must(side.PlaceOf(e.Nodes[0]))
		return path != "" && path != e.Path
	})
}

// mergeWithGit returns git's version of each file, which is empty for a conflict.
func (b *bench) mergeWithGit(h *gitHistory, merges []replayedMerge) [][]git.ID {
	// What git writes goes into a repository that only borrows the history.
	scratch := b.checkoutAt(b.git, b.rowDir())
	scratch.run("clone --bare --shared $1 .", h.git.dir)
	feed := func(s script, input string) string {
		cmd := scratch.commands(s)[0]
		cmd.Stdin = strings.NewReader(input)
		return output(cmd)
	}
	var pairs, names strings.Builder
	for _, m := range merges {
		fmt.Fprintln(&pairs, m.Parents[0], m.Parents[1])
	}
	answers := strings.Split(feed("merge-tree --stdin --no-messages --name-only", pairs.String()), "\x00\x00")
	expect(len(answers) == len(merges)+1, "git merge-tree gave %d answers for %d merges", len(answers)-1, len(merges))
	for i, m := range merges {
		for _, file := range m.files {
			fmt.Fprintf(&names, "%s:%s\x00", strings.Split(answers[i], "\x00")[1], file.path)
		}
	}
	ids, all := strings.Fields(feed("cat-file -z --batch-check=%(objectname)", names.String())), make([][]git.ID, len(merges))
	for i, m := range merges {
		conflicted := strings.Split(answers[i], "\x00")[2:]
		for _, file := range m.files {
			id := must(git.ParseID(ids[0]))
			if ids = ids[1:]; slices.Contains(conflicted, file.path) {
				id = ""
			}
			all[i] = append(all[i], id)
		}
	}
	return all
}
