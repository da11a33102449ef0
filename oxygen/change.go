package oxygen

import (
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/folding"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// A Change is one signed change.
type Change struct {
	// ID is the same in every repository.
	ID ChangeID `json:"id"`
	// Author is the person.
	Author identity.KeyID `json:"author"`
	// Signer is the key that signed for them.
	Signer identity.KeyID `json:"signer"`
	// AuthorName is empty unless the author vouches for the signer.
	AuthorName string `json:"author_name"`
	// AuthorEmail is empty then too.
	AuthorEmail string `json:"author_email"`
	// Agent is the signer's name, if it is an agent. A change that was recorded again on a fold has its original's.
	Agent NullString `json:"agent"`
	// Session is where the agent recorded it, or its original.
	Session NullString `json:"session"`
	// Time is when it was signed or, if it was imported, when git says that it was written.
	Time identity.Time `json:"time"`
	// Git is set if the change was imported. Author is then whoever imported it.
	Git *GitOrigin `json:"git,omitempty"`
	// Message says what changed, and why.
	Message string `json:"message"`
	// Deps are the changes that it directly builds on.
	Deps []ChangeID `json:"deps"`
	// Folds are the changes that it replaces.
	Folds []ChangeID `json:"folds"`
	// Files are those that it touches, as they were then called.
	Files []Path `json:"files"`
	// Elsewhere says that the change is not on the current bookmark.
	Elsewhere bool `json:"elsewhere"`
}

// A GitOrigin is the git commit that a change was made from. Nothing vouches for the name and email in it.
type GitOrigin struct {
	// Commit is its ID in git.
	Commit string `json:"commit"`
	// Name is the author's, or empty if the change stands for many commits.
	Name string `json:"name"`
	// Email is the author's too.
	Email string `json:"email"`
	// Imported is when the change was signed.
	Imported identity.Time `json:"imported"`
}

func gitOrigin(header *history.Header) *GitOrigin {
	o := header.Git
	if o == nil {
		return nil
	}
	return &GitOrigin{Commit: git.ID(o.Commit).String(), Name: o.Author.Name, Email: o.Author.Email, Imported: header.Time}
}

func describeChange(k *work.Attempt, c *history.Change, names *history.Namer) (Change, error) {
	d, err := attributeChange(k, c)
	if err == nil {
		d.Files, err = pathsOf(names, c)
	}
	return d, err
}

// attributeChange is describeChange without the files.
func attributeChange(k *work.Attempt, c *history.Change) (Change, error) {
	d := Change{
		ID: changeID(c.ID), Author: c.Author, Signer: c.Signer, Session: NullString(c.Header.Session),
		Time: c.Header.Written(), Git: gitOrigin(&c.Header), Message: c.Message, Deps: changeIDs(c.Deps), Folds: changeIDs(c.Folds),
	}
	agent, author, err := creditOf(k, c.Signer, c.Author)
	if d.Agent, d.AuthorName, d.AuthorEmail = agent, author.Name, author.Email; err == nil && agent == "" {
		err = creditOriginal(k, c, &d)
	}
	return d, err
}

// creditOriginal keeps an agent's name on a change that its owner has only recorded again, on a fold.
func creditOriginal(k *work.Attempt, c *history.Change, d *Change) error {
	for len(c.Folds) == 1 && d.Agent == "" {
		original, err := k.Change(c.Header.Folds[0])
		if err != nil || original.Message != c.Message || original.Author != c.Author {
			return err
		}
		if counts, err := folding.Counts(k, c.Header); !counts {
			return err
		}
		if d.Agent, _, err = creditOf(k, original.Signer, original.Author); err != nil {
			return err
		}
		c, d.Session = original, NullString(original.Header.Session)
	}
	return nil
}

// creditOf names a change's agent and author. A key that the author does not vouch for is nobody.
func creditOf(k *work.Attempt, key, author identity.KeyID) (agent NullString, person identity.Profile, err error) {
	signer, err := k.SignerOf(key)
	if err != nil || signer.Person != author {
		return "", person, err
	}
	person, err = k.ProfileOf(author)
	return agentName(signer), person, err
}

func pathsOf(names *history.Namer, c *history.Change) ([]Path, error) {
	paths, err := selection.ChangedPaths(names, c)
	return toPaths(paths), err
}

// A ChangeGroup is a run of changes to show on one line: one of a person's, or any number of one agent's.
type ChangeGroup struct {
	// Changes is newest first.
	Changes []Change `json:"changes"`
	// Files are all that they touch.
	Files []Path `json:"files"`
}

// GroupChanges folds a log for display. An agent's run goes on past other agents'
// changes, and ends at a person's change on the same bookmark.
func GroupChanges(log []Change) []ChangeGroup {
	type key struct {
		author         identity.KeyID
		agent, session NullString
	}
	runs := make([]ChangeGroup, 0, len(log))
	open := [2]map[key]int{{}, {}} // on the current bookmark, and elsewhere
	for _, c := range log {
		k, among := key{c.Author, c.Agent, c.Session}, open[0]
		if c.Elsewhere {
			among = open[1]
		}
		i, found := among[k]
		if !found {
			i, runs = len(runs), append(runs, ChangeGroup{Files: []Path{}})
		}
		if runs[i].Changes, runs[i].Files = append(runs[i].Changes, c), append(runs[i].Files, c.Files...); c.Agent != "" {
			among[k] = i
		} else if !c.Elsewhere {
			clear(among)
		}
	}
	for i := range runs {
		runs[i].Files = lists.Set(runs[i].Files)
	}
	return runs
}
