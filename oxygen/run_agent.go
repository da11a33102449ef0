package oxygen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"github.com/oxygen-vcs/oxy/internal/confine"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/include"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/lifecycle"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/oplog"
)

// RunAgentOptions describe a session, and how to run a command in it.
type RunAgentOptions struct {
	AgentOptions
	RunOptions
}

// RunAgent is [Session.Run] in the session with a name, which it starts if
// there is none. An existing session's key is renewed if it has expired, and
// gets any Expires and Scope that are given.
func (r *Repo) RunAgent(ctx context.Context, name string, command []string, options RunAgentOptions) (RunResult, error) {
	j := confine.Job{Options: confine.Options(options.CommandOptions), Command: command}
	if options.InMemory {
		return RunResult{}, errInMemoryRun()
	}
	for _, err := range []error{r.space.PersonOnly("run agents"), checkAgentOptions(name, options.AgentOptions), j.Check()} {
		if err != nil {
			return RunResult{}, err
		}
	}
	existing, err := work.Query(ctx, r.space, func(k *work.Attempt) (*work.Record, error) { return foresee(k, name, j, options.AgentOptions) })
	if err != nil {
		return RunResult{}, err
	}
	session, err := r.StartAgent(ctx, name, options.AgentOptions)
	started := err == nil && existing == nil
	if errors.Is(err, ErrExists) {
		session, err = r.reopen(ctx, name, options.AgentOptions, err)
	}
	if err != nil {
		return RunResult{}, err
	}
	result, err := session.Run(ctx, command, options.RunOptions)
	if err != nil && started && result.Name == "" {
		// Only the kernel could tell, as with a program for another processor.
		_, dropErr := r.DropAgent(context.WithoutCancel(ctx), name, DropAgentOptions{})
		err = errors.Join(err, dropErr)
	}
	return result, err
}

// foresee finds, before anything is changed, what would keep a job from
// starting in a session. It returns the session's record, if it has one.
func foresee(k *work.Attempt, name string, j confine.Job, options AgentOptions) (*work.Record, error) {
	c := k.Space.Repo
	rec, err := work.LoadRecord(k, name)
	if err != nil {
		return nil, err
	}
	switch {
	case rec == nil:
		if j.Dir, err = lifecycle.NewDir(c, options.Dir, name); err != nil {
			return nil, err
		}
		j.Dir = cmp.Or(j.Dir, c.Path(layout.AgentsDir, name))
	case !rec.IsAgent() || rec.Name != name:
		return nil, lifecycle.TakenError(rec)
	case rec.InMemory:
		return nil, errInMemoryRun()
	default:
		j.Dir = c.DirOf(rec)
		if err := checkSame(k, rec, options); err != nil {
			return nil, err
		}
	}
	if err := siteOf(c, func(context.Context) (confine.Places, error) { return placesOf(k) }).Foresee(k.Ctx, j); err != nil {
		return nil, err
	}
	switch program := j.Command[0]; {
	case filepath.IsAbs(program) || filepath.Base(program) == program:
		_, err = j.Program()
	case rec == nil && filepath.IsLocal(program):
		err = confine.CannotStart(checkCommitted(k, program))
	case rec == nil || !rec.Archived():
		_, err = j.Program()
	}
	return rec, err
}

// checkSame refuses options that describe another session than the one that exists.
func checkSame(k *work.Attempt, rec *work.Record, options AgentOptions) error {
	if options.Dir != "" {
		dir, err := layout.ResolveDir(options.Dir)
		if has := k.Space.Repo.DirOf(rec); dir != has && (err == nil || options.Dir != has) {
			return errkind.New(ErrExists, "agent %q already works in %s: name that directory or none, or choose another name", rec.Name, has)
		}
	}
	signer, err := k.SignerOf(rec.Agent)
	if err == nil && options.As != "" && options.As != signer.Label {
		return errkind.New(ErrExists, "agent %q already signs as %q: name that key or none, or choose another name", rec.Name, signer.Label)
	}
	return err
}

// checkCommitted says why a program among files that are yet to be checked out will not start.
func checkCommitted(k *work.Attempt, program string) error {
	t, err := k.Tree(k.Current().State)
	if err != nil {
		return err
	}
	name := filepath.ToSlash(filepath.Clean(program))
	for at := name; at != "."; at = path.Dir(at) {
		e, err := t.Lookup(at)
		if err != nil || e.Mode == content.Symlink || runtime.GOOS == "windows" {
			return err
		}
		if at == name && e.Mode == content.Regular {
			return fmt.Errorf("%s is not executable", program)
		}
		if at == name && e.Exists() {
			var text bytes.Buffer
			if err := k.Copy(&text, e); err != nil {
				return err
			}
			return sandbox.CheckScript(program, &text)
		}
	}
	_, missing := os.Stat(filepath.Join(k.Space.Dir, program))
	if _, err := os.Stat(filepath.Join(k.Space.Dir, include.File)); err == nil && missing == nil {
		return nil // it may be copied in
	}
	return fmt.Errorf("%s is not committed, so the workspace would lack it: commit it, or give its absolute path", program)
}

// reopen returns a live session, with the grant that the options ask for. If there is no such session, taken is the error.
func (r *Repo) reopen(ctx context.Context, name string, options AgentOptions, taken error) (*Session, error) {
	session, err := r.Agent(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return nil, taken
	}
	if err != nil || options.Expires == 0 && options.Scope == 0 {
		return session, err
	}
	return session, r.space.Try(ctx, func(k *work.Attempt) error {
		signer, err := k.SignerOf(session.key)
		if err != nil {
			return err
		}
		g, err := findGrant(k, signer.Label, options)
		if err != nil || !g.due {
			return err
		}
		if g.Key != session.key {
			return errkind.New(ErrRefused, "the key of agent %q is not the one here named %q: change its grant with `oxy identity delegate add %s`", name, signer.Label, session.key.Short())
		}
		if _, err := signGrant(k, g); err != nil {
			return err
		}
		k.Op.Kind = oplog.Note
		return k.CommitOp("renew agent " + name)
	})
}
