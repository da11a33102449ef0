// Gate shows a harness that lands an agent's work only after a check has passed
// and a person has approved. Policy enforces that, and not the harness.
//
//	go run ./examples/gate
//
// It makes its own repository and keys in a temporary directory, and removes them.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

const (
	agentName   = "tuner"
	receiptName = "config"
	configFile  = "config.json"
)

func main() {
	scratch, err := os.MkdirTemp("", "oxy-gate-")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), scratch, os.Stdout)
	if err := errors.Join(err, os.RemoveAll(scratch)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, scratch string, out io.Writer) error {
	repo, err := oxygen.Init(ctx, filepath.Join(scratch, "project"), oxygen.InitOptions{
		Options: oxygen.Options{Home: identity.Home(filepath.Join(scratch, "keys"))},
		Name:    "Owner",
	})
	if err != nil {
		return err
	}
	defer repo.Close()
	if err := turnGateOn(ctx, repo); err != nil {
		return err
	}
	agent, err := repo.StartAgent(ctx, agentName, oxygen.AgentOptions{InMemory: true})
	if err != nil {
		return err
	}

	h := harness{repo, agent, out}
	for _, step := range []func(context.Context) error{
		h.write(`{"timeout": 60`), h.check, h.land,
		h.write(`{"timeout": 60}`), h.check, h.land,
		h.approve, h.land,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// turnGateOn lets only a person move main, and asks for more if the work is an agent's.
func turnGateOn(ctx context.Context, repo *oxygen.Repo) error {
	current, err := repo.Policy(ctx)
	if err != nil {
		return err
	}
	next := policy.Default(current.Roots[0], "main")
	rule := &next.Rules[0]
	rule.Delegates = policy.DelegatesNone
	rule.AgentWork = policy.Checks{Approvals: 1, Receipts: []string{receiptName}}
	rule.Runners = current.Roots
	_, err = repo.SetPolicy(ctx, next, oxygen.SetPolicyOptions{})
	return err
}

// A harness acts for the owner. The agent gets only its Session, and so only its own key.
type harness struct {
	repo  *oxygen.Repo
	agent *oxygen.Session
	out   io.Writer
}

// write stands in for the agent.
func (h harness) write(config string) func(context.Context) error {
	return func(ctx context.Context) error {
		fmt.Fprintf(h.out, "The agent commits %s\n", config)
		if err := h.agent.WriteFile(ctx, configFile, []byte(config+"\n"), 0o644); err != nil {
			return err
		}
		_, err := h.agent.Commit(ctx, oxygen.CommitOptions{Message: "Set the timeout"})
		return err
	}
}

func (h harness) check(ctx context.Context) error {
	// dir holds exactly the files that landing would give.
	parses := func(_ context.Context, dir string) (bool, error) {
		text, err := os.ReadFile(filepath.Join(dir, configFile))
		return json.Valid(text), err
	}
	receipt, err := h.repo.SignReceipt(ctx, receiptName, agentName, parses, oxygen.ReceiptOptions{})
	if err == nil {
		fmt.Fprintf(h.out, "  receipt signed, passed: %t\n", receipt.Passed)
	}
	return err
}

// approve is where a real harness shows the diff to a person, and waits.
func (h harness) approve(ctx context.Context) error {
	approval, err := h.repo.Approve(ctx, agentName, oxygen.ApproveOptions{})
	if err == nil {
		fmt.Fprintf(h.out, "The owner approves %d changes\n", len(approval.Changes))
	}
	return err
}

func (h harness) land(ctx context.Context) error {
	result, err := h.repo.Land(ctx, agentName, oxygen.LandOptions{})
	if result.Landed {
		fmt.Fprintf(h.out, "  landed on %s\n", result.Into)
	}
	if _, refused := errors.AsType[*policy.RefusedError](err); !refused {
		return err
	}
	for _, r := range result.Requirements {
		if !r.Met {
			fmt.Fprintf(h.out, "  refused for want of: %s\n", r.Kind)
		}
	}
	return nil
}
