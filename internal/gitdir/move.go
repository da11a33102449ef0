package gitdir

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/internal/git"
)

// A Move takes git from one HEAD to another, and moves branches. It leaves the working files to its caller.
type Move struct {
	From   Head         `cbor:"0,keyasint"`
	To     Head         `cbor:"1,keyasint"`
	Refs   []BranchMove `cbor:"2,keyasint,omitempty"`
	Reason string       `cbor:"3,keyasint"` // for the reflog
}

// A BranchMove moves, makes or deletes a branch.
type BranchMove struct {
	_        struct{} `cbor:",toarray"`
	Branch   string
	From, To git.ID
}

// ErrInTheWay marks a move that must wait for something to be finished in git.
var ErrInTheWay = errors.New("git is in the way")

func inTheWay(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInTheWay, fmt.Errorf(format, args...))
}

// Check reports what would keep a move from being made.
func (c *Checkout) Check(ctx context.Context, m Move) error {
	var refs errgroup.Group
	refs.Go(func() error { return c.checkRefs(ctx, m) })
	err := c.checkIndex(ctx, m)
	return cmp.Or(refs.Wait(), err)
}

func (c *Checkout) checkIndex(ctx context.Context, m Move) error {
	if m.From == m.To {
		return nil
	}
	if command := c.Dirs.Unfinished(); command != "" {
		return inTheWay("a git %s is under way; finish or abort it", command)
	}
	lock := filepath.Join(c.Dirs.Git, "index.lock")
	if _, err := os.Lstat(lock); err == nil {
		return inTheWay("%s exists; wait for the git command that is running, or delete the file if none is", lock)
	}
	plan, err := c.planIndex(ctx, m.From.Commit, m.To.Commit)
	if err == nil && len(plan.clashes) > 0 {
		return inTheWay("what is staged for %q clashes with what would come in; commit it, or unstage it with `git restore --staged`", plan.clashes[0])
	}
	return err
}

func (c *Checkout) checkRefs(ctx context.Context, m Move) error {
	var worktrees string
	_, err := os.Lstat(filepath.Join(c.Dirs.Common, "worktrees"))
	if !errors.Is(err, fs.ErrNotExist) {
		if worktrees, err = c.Line(ctx, "worktree", "list", "--porcelain"); err != nil {
			return err
		}
	}
	for _, r := range append(slices.Clip(m.Refs), BranchMove{Branch: m.To.Branch}) {
		if r.Branch != m.From.Branch && slices.Contains(strings.Split(worktrees, "\n"), "branch "+branchPrefix+r.Branch) {
			return inTheWay("branch %q is checked out in another git worktree", r.Branch)
		}
	}
	if len(m.Refs) == 0 {
		return nil
	}
	// A trial tells of a lock, a name that clashes with another, and a branch that has moved.
	_, err = c.Run(ctx, git.Command{Args: []string{"update-ref", "-z", "--stdin"}, Stdin: strings.NewReader("start\x00" + c.updates(m.Refs) + "prepare\x00abort\x00")})
	if git.ExitCode(err) != 0 {
		return inTheWay("%w", err)
	}
	return err
}

func (c *Checkout) updates(refs []BranchMove) string {
	var script strings.Builder
	for _, r := range refs {
		fmt.Fprintf(&script, "update %s\x00%s\x00%s\x00", branchPrefix+r.Branch, c.orZero(r.To), c.orZero(r.From))
	}
	return script.String()
}

// Make carries out what is left of a move, and may be repeated after a crash.
// It reports false, and does no more, if git has been used to go elsewhere meanwhile.
func (c *Checkout) Make(ctx context.Context, m Move) (made bool, err error) {
	head, err := c.Dirs.Head(ctx)
	if err != nil {
		return false, err
	}
	var due []BranchMove
	halfway := m.From
	for _, r := range m.Refs {
		switch at, err := c.Branch(ctx, r.Branch); {
		case err != nil || at != r.From && at != r.To:
			return false, err
		case at != r.To:
			due = append(due, r)
		case r.Branch == halfway.Branch:
			halfway.Commit = at
		}
	}
	if head != m.From && head != m.To && head != halfway {
		return false, nil
	}
	// The index goes first, so that a HEAD which has arrived shows that all is done.
	if head != m.To {
		if err := c.updateIndex(ctx, m.From.Commit, m.To.Commit); err != nil {
			return false, err
		}
	}
	reason := strings.Join(strings.Fields("oxy: "+m.Reason), " ")
	if len(due) > 0 {
		_, err = c.Run(ctx, git.Command{Args: []string{"update-ref", "-m", reason, "-z", "--stdin"}, Stdin: strings.NewReader(c.updates(due))})
	}
	switch {
	case err != nil || head == m.To:
	case m.To.Branch == "":
		_, err = c.Line(ctx, "update-ref", "-m", reason, "--no-deref", "HEAD", m.To.Commit.String())
	case m.To.Branch != head.Branch:
		_, err = c.Line(ctx, "symbolic-ref", "-m", reason, "HEAD", branchPrefix+m.To.Branch)
	}
	return err == nil, err
}

func (c *Checkout) orZero(id git.ID) git.ID {
	if id == "" {
		return git.ID(bytes.Repeat([]byte{0}, len(c.EmptyTree())))
	}
	return id
}
