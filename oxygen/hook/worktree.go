package hook

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// create starts or reopens the session that stands for a worktree.
func (r Runner) create(ctx context.Context, repo *oxygen.Repo, worktree string) (o Outcome, err error) {
	if worktree == "" {
		return o, errkind.New(oxygen.ErrInvalid, `the WorktreeCreate event has no "name"`)
	}
	workspaces, err := repo.Workspaces(ctx)
	if err != nil {
		return o, err
	}
	// A session's subagent gets a session of its own, which only a person's workspace can start.
	if slices.ContainsFunc(workspaces, func(w oxygen.WorkspaceInfo) bool { return w.Current && w.Agent }) {
		if repo, err = r.Open(repo.Root()); errors.Is(err, oxygen.ErrRefused) {
			return o, fmt.Errorf("a confined agent cannot start a session, so go on without a worktree: %w", err)
		} else if err != nil {
			return o, err
		}
		defer repo.Close()
	}
	s, err := r.session(ctx, repo, worktree, workspaces)
	if errors.Is(err, oxygen.ErrExists) { // a parallel hook has taken the name
		if workspaces, err = repo.Workspaces(ctx); err == nil {
			s, err = r.session(ctx, repo, worktree, workspaces)
		}
	}
	if err == nil {
		err = errors.Join(r.keepHooks(ctx, s), ensureGit(s.Dir()))
	}
	if err != nil {
		return o, err
	}
	return Outcome{Path: s.Dir()}, nil
}

func (r Runner) session(ctx context.Context, repo *oxygen.Repo, worktree string, workspaces []oxygen.WorkspaceInfo) (*oxygen.Session, error) {
	name, running := sessionName(worktree, workspaces)
	if !running {
		key, err := r.key(ctx, repo)
		if err == nil {
			err = renewSeed(ctx, repo, r.Tool)
		}
		if err != nil {
			return nil, err
		}
		return repo.StartAgent(ctx, name, oxygen.AgentOptions{As: key.Name})
	}
	s, err := repo.Agent(ctx, name)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(s.Dir()); !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	// The directory was deleted. This way its committed files come back.
	if _, err := s.Archive(ctx, oxygen.ArchiveOptions{}); err != nil {
		return nil, err
	}
	return repo.Agent(ctx, name)
}

// ensureGit gives an empty git repository to a session that has none, as outside a git checkout.
// Git would otherwise find the bare one in .oxy, and Claude Code accepts no worktree in that.
func ensureGit(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Lstat(".git/HEAD"); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(root.MkdirAll(".git/objects", 0o777), root.MkdirAll(".git/refs", 0o777), root.WriteFile(".git/HEAD", []byte("ref: refs/heads/main\n"), 0o666))
}

// sessionName is the worktree's own name if that is safe and not another's, in
// any letter case. Otherwise it is the name's safe part, and its hash.
func sessionName(worktree string, workspaces []oxygen.WorkspaceInfo) (name string, running bool) {
	words := strings.FieldsFunc(worktree, func(r rune) bool { return identity.CheckAgentName(string(r)) != nil })
	sum := sha256.Sum256([]byte(worktree))
	hashed := strings.TrimPrefix(fmt.Sprintf("%.40s-%x", strings.Join(words, "-"), sum[:5]), "-")
	for _, name := range []string{hashed, worktree} {
		if slices.ContainsFunc(workspaces, func(w oxygen.WorkspaceInfo) bool { return w.Name == name && w.Agent && w.Dir != "" }) {
			return name, true
		}
	}
	if identity.CheckAgentName(worktree) != nil || slices.ContainsFunc(workspaces, func(w oxygen.WorkspaceInfo) bool { return strings.EqualFold(w.Name, worktree) }) {
		return hashed, false
	}
	return worktree, false
}

// archive commits what it can, and saves the rest with the session.
func (r Runner) archive(ctx context.Context, s *oxygen.Session, dir string, e event) (Outcome, error) {
	if realPath(dir) != s.Dir() {
		return Outcome{}, nil // some other worktree, which lies inside this one
	}
	o, unrecorded := r.recordAll(ctx, s, e)
	result, err := s.Archive(ctx, oxygen.ArchiveOptions{})
	if err != nil {
		return o, errors.Join(unrecorded, err)
	}
	if len(result.Saved) > 0 {
		o.Warning = fmt.Sprintf("some edits are saved but not committed: `oxy agent restore %s` brings them back", s.Name())
		if unrecorded != nil {
			o.Warning += "; " + unrecorded.Error()
		}
	}
	return o, nil
}

// recordArchived commits the edits that were archived while a key could not sign.
func recordArchived(ctx context.Context, repo *oxygen.Repo, key identity.KeyID) error {
	agents, err := repo.Agents(ctx, oxygen.ListAgentsOptions{})
	for _, a := range agents {
		if a.Key != key || len(a.Saved) == 0 {
			continue
		}
		s, err := repo.Agent(ctx, a.Name)
		if err != nil {
			return err
		}
		_, unrecorded := s.Commit(ctx, oxygen.CommitOptions{MessageFunc: event{}.describe})
		if _, err := s.Archive(ctx, oxygen.ArchiveOptions{}); err != nil || unrecorded != nil {
			return errors.Join(unrecorded, err)
		}
	}
	return err
}
