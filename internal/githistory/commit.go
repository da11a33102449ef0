package githistory

import (
	"errors"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gittree"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/tree"
)

// A commit is one that the repository has, or is being sent.
type commit struct {
	id   git.ID
	mark git.Mark
	// It has the files of the imported change at this place in the log, or else of the log up to there.
	at       int
	imported bool
}

const exportDomain = "oxy/git-export/v1"

// key names a commit by all that goes into it. store.Meta remembers the ID that each was given,
// so that a later export neither derives its files nor depends on people's names staying the same.
func (ex *Export) key(content [32]byte, parents []*commit) string {
	parts := [][]byte{[]byte(ex.Repo.Format), content[:]}
	for _, p := range parents {
		parts = append(parts, []byte(p.id))
	}
	sum := codec.Sum(exportDomain, parts...)
	return "git-export/" + string(sum[:])
}

// earlier returns the commit that an earlier export made for a key, if this repository has it.
func (ex *Export) earlier(key string) (*commit, error) {
	id, err := ex.h.Get(store.Meta, []byte(key))
	if id == nil {
		return nil, err
	}
	return ex.existing(git.ID(id))
}

func (ex *Export) existing(id git.ID) (c *commit, err error) {
	if len(id) != len(ex.Repo.EmptyTree()) {
		return nil, nil
	}
	err = ex.objects.Stream(id, func(o git.Object) error {
		if o.Type == "commit" {
			c = &commit{id: id, mark: id.Mark(), at: ex.at}
		}
		return nil
	})
	if errors.Is(err, git.ErrMissing) {
		return nil, nil
	}
	return c, err
}

// reuse makes an earlier export's commit the only head, if there is one.
func (ex *Export) reuse(key string) (bool, error) {
	c, err := ex.earlier(key)
	if c != nil {
		ex.crown(c)
	}
	return c != nil, err
}

// crown makes a commit the only head.
func (ex *Export) crown(c *commit) { ex.heads, ex.waiting, ex.placed[c.id] = []*commit{c}, nil, true }

// describe returns the author and message of the commit for the waiting changes.
func (ex *Export) describe() (author change.Ident, message string, err error) {
	if len(ex.waiting) == 0 {
		last, err := ex.h.Change(ex.log[ex.at].Number)
		if err == nil {
			author, _, err = ex.Credit(last)
		}
		return author, git.Message("Merge imported commits", nil), err
	}
	var texts []string
	var agents, changes []git.Trailer
	for _, n := range ex.waiting {
		c, err := ex.h.Change(n)
		if err != nil {
			return author, "", err
		}
		var agent string
		if author, agent, err = ex.Credit(c); err != nil {
			return author, "", err
		}
		if trailer := (git.Trailer{Key: git.AgentKey, Value: agent}); agent != "" && !slices.Contains(agents, trailer) {
			agents = append(agents, trailer)
		} else if agent == "" && c.Origin != nil && c.Origin.Author.Name != "" {
			author = c.Origin.Author
		}
		changes = append(changes, git.Trailer{Key: git.ChangeKey, Value: c.ID.String()})
		if text := strings.TrimSpace(c.Message); text != "" {
			texts = append(texts, text)
		}
	}
	if len(texts) == 0 {
		texts = []string{"(no message)"} // or the trailers would be the subject
	}
	return author, git.Message(strings.Join(texts, "\n\n"), append(agents, changes...)), nil
}

func (ex *Export) write(key string, t tree.Tree, parents []*commit, author, committer change.Ident, message string) (_ *commit, err error) {
	before, marks := tree.Tree{Forest: t.Forest}, make([]git.Mark, len(parents))
	for i, p := range parents {
		marks[i] = p.mark
	}
	if len(parents) > 0 {
		if before, err = ex.treeOf(parents[0]); err != nil {
			return nil, err
		}
	}
	c := &commit{at: ex.at, mark: ex.writer.Begin(author, committer, message, marks...)}
	if err = gittree.Send(ex.writer, before, t); err == nil {
		c.id, err = ex.writer.ID(c.mark)
	}
	ex.made[key] = c.id
	return c, err
}

// treeOf returns the files that a commit has.
func (ex *Export) treeOf(c *commit) (t tree.Tree, err error) {
	if !c.imported {
		return ex.treeAt(c.at)
	}
	state, _, err := ex.h.CommitState(ex.log[c.at].Number)
	if err != nil {
		return t, err
	}
	return ex.h.Tree(state)
}

// treeAt returns the files of the log up to a place.
func (ex *Export) treeAt(at int) (t tree.Tree, err error) {
	endsState := func(i int) bool { return i == len(ex.log)-1 || ex.log[i+1].State != ex.log[i].State }
	var lacking []history.Number
	from := at
	for ; from >= 0 && !endsState(from) && ex.inside[from].Forest == nil; from-- {
		lacking = append(lacking, ex.log[from].Number)
	}
	if t = (tree.Tree{Forest: ex.h.Forest}); from >= 0 && endsState(from) {
		t, err = ex.h.Tree(ex.log[from].State)
	} else if from >= 0 {
		t = ex.inside[from]
	}
	if slices.Reverse(lacking); err == nil {
		t, err = ex.h.Replay(t, lacking)
	}
	ex.inside[at] = t
	return t, err
}
