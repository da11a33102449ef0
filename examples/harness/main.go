// Harness shows how a program runs coding agents through Oxygen. Three scripted
// agents and their owner work at once, and the owner lands what the agents made.
//
//	go run ./examples/harness
//
// It makes its own repository and keys in a temporary directory, and removes them.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func main() {
	scratch, err := os.MkdirTemp("", "oxy-harness-")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), scratch, os.Stdout)
	if err := errors.Join(err, os.RemoveAll(scratch)); err != nil {
		log.Fatal(err)
	}
}

// A harness acts for the owner. Each agent gets only its Session, and so only its own key.
type harness struct {
	repo     *oxygen.Repo
	sessions map[string]*oxygen.Session
	out      io.Writer
}

func run(ctx context.Context, scratch string, out io.Writer) error {
	dir := filepath.Join(scratch, "project")
	if err := os.CopyFS(dir, project); err != nil {
		return err
	}
	repo, err := oxygen.Init(ctx, dir, oxygen.InitOptions{
		Options: oxygen.Options{Home: identity.Home(filepath.Join(scratch, "keys"))},
		Name:    "Owner",
	})
	if err != nil {
		return err
	}
	defer repo.Close()

	h := &harness{repo: repo, sessions: map[string]*oxygen.Session{}, out: out}
	for _, step := range []func(context.Context) error{h.start, h.work, h.showLog, h.showFleet, h.land, h.finish} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (h *harness) say(format string, args ...any) { fmt.Fprintf(h.out, format+"\n", args...) }

func (h *harness) start(ctx context.Context) error {
	h.say("Three agents start, each with its own key, files and bookmark:")
	for _, a := range agents {
		s, err := h.repo.StartAgent(ctx, a.name, oxygen.AgentOptions{Expires: time.Hour, InMemory: a.inMemory})
		if err != nil {
			return err
		}
		h.sessions[a.name] = s
		place := "on disk"
		if a.inMemory {
			place = "in memory"
		}
		h.say("  %-6s key %s, %s", a.name, s.Key().Short(), place)
	}
	return nil
}

// work needs no lock of its own: a Repo and its Sessions are safe for concurrent use.
func (h *harness) work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, a := range agents {
		group.Go(func() error { return a.work(ctx, h.sessions[a.name]) })
	}
	group.Go(func() error { return ownerWork(ctx, h.repo) })
	return group.Wait()
}

func (h *harness) showLog(ctx context.Context) error {
	changes, err := h.repo.Log(ctx, oxygen.LogOptions{})
	if err != nil {
		return err
	}
	h.say("\nThey and their owner commit at once. The log folds each agent's run:")
	for _, run := range oxygen.GroupChanges(changes) {
		if c := run.Changes[0]; c.Agent == "" {
			h.say("  %s: %s", c.AuthorName, c.Message)
		} else {
			h.say("  %s, for %s: %d changes to %s", c.Agent, c.AuthorName, len(run.Changes), run.Files)
		}
	}
	return nil
}

func (h *harness) showFleet(ctx context.Context) error {
	fleet, err := h.repo.Agents(ctx, oxygen.ListAgentsOptions{})
	if err != nil {
		return err
	}
	h.say("\nThe fleet view knows what landing would meet:")
	for _, a := range fleet {
		outlook := "lands cleanly"
		if len(a.Conflicts) > 0 {
			outlook = fmt.Sprint("conflicts in ", a.Conflicts[0].Path)
		}
		if len(a.Overlaps) > 0 {
			outlook += fmt.Sprint(", and shares a file with ", a.Overlaps[0])
		}
		h.say("  %-6s %s", a.Name, outlook)
	}
	return nil
}

func (h *harness) land(ctx context.Context) error {
	h.say("\nOnly the owner may land:")
	first := agents[0].name
	if _, err := h.sessions[first].Land(ctx, first, oxygen.LandOptions{}); !errors.Is(err, oxygen.ErrRefused) {
		return errors.Join(errors.New("policy should have refused the agent"), err)
	}
	h.say("  %-6s tries to land its own work, and policy refuses", first)

	for _, a := range agents {
		if err := h.landAgent(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

func (h *harness) landAgent(ctx context.Context, a agent) error {
	options := oxygen.LandOptions{Fold: a.foldAs != "", Message: a.foldAs}
	result, err := h.repo.Land(ctx, a.name, options)
	if err != nil {
		return err
	}
	// A conflict is a result and not an error. Nothing has changed, and the agent gets another turn.
	if len(result.Conflicts) > 0 {
		h.say("  %-6s has a conflict, so nothing lands. It syncs, and reads the sides:", a.name)
		if err := resolve(ctx, h.sessions[a.name], h.out); err != nil {
			return err
		}
		if result, err = h.repo.Land(ctx, a.name, options); err != nil {
			return err
		}
	}
	switch {
	case !result.Landed:
		return fmt.Errorf("%s did not land", a.name)
	case options.Fold:
		h.say("  %-6s is landed, folded into one change: %q", a.name, a.foldAs)
	default:
		h.say("  %-6s is landed as %d changes", a.name, len(result.Added))
	}
	return nil
}

func (h *harness) finish(ctx context.Context) error {
	checked, err := h.repo.Verify(ctx, oxygen.VerifyOptions{})
	if err != nil {
		return err
	}
	if !checked.OK {
		return fmt.Errorf("verification failed: %+v", checked)
	}
	for _, a := range agents {
		if _, err := h.repo.DropAgent(ctx, a.name, oxygen.DropAgentOptions{}); err != nil {
			return err
		}
	}
	h.say("\nThe signatures on %d changes and %d landings verify. The agents are dropped.", len(checked.Changes), len(checked.Moves))
	return nil
}
