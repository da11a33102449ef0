// Resolver shows an agent with no directory that reads a conflict as data, and
// resolves it. Two agents have raised the same limits, each to its own values.
//
//	go run ./examples/resolver
//
// It makes its own repository in a temporary directory, and removes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

const configFile = "service.conf"

func config(timeout, workers int) []byte {
	return fmt.Appendf(nil, "[client]\ntimeout = %d\n\n[server]\nworkers = %d\n", timeout, workers)
}

func main() {
	scratch, err := os.MkdirTemp("", "oxy-resolver-")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), scratch, os.Stdout)
	if err := errors.Join(err, os.RemoveAll(scratch)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, project string, out io.Writer) error {
	if err := os.WriteFile(filepath.Join(project, configFile), config(10, 2), 0o666); err != nil {
		return err
	}
	repo, err := oxygen.Init(ctx, project, oxygen.InitOptions{Options: oxygen.Options{Owner: identity.GenerateKey()}, Name: "Owner"})
	if err != nil {
		return err
	}
	defer repo.Close()
	if err := errors.Join(propose(ctx, repo, "uploads", config(60, 4)), propose(ctx, repo, "search", config(30, 8))); err != nil {
		return err
	}
	if err := errors.Join(land(ctx, repo, "uploads", out), land(ctx, repo, "search", out)); err != nil {
		return err
	}

	// The resolver starts from main, and takes in the work that could not land.
	resolver, err := repo.StartAgent(ctx, "resolver", oxygen.AgentOptions{InMemory: true})
	if err != nil {
		return err
	}
	merged, err := resolver.Merge(ctx, "search", oxygen.MergeOptions{})
	if err != nil {
		return err
	}
	if err := resolve(ctx, resolver, merged.Conflicts, out); err != nil {
		return err
	}
	return land(ctx, repo, "resolver", out)
}

func propose(ctx context.Context, repo *oxygen.Repo, name string, content []byte) error {
	agent, err := repo.StartAgent(ctx, name, oxygen.AgentOptions{InMemory: true})
	if err == nil {
		err = agent.WriteFile(ctx, configFile, content, 0o666)
	}
	if err == nil {
		_, err = agent.Commit(ctx, oxygen.CommitOptions{Message: "Raise the limits for " + name})
	}
	return err
}

func land(ctx context.Context, repo *oxygen.Repo, name string, out io.Writer) error {
	result, err := repo.Land(ctx, name, oxygen.LandOptions{})
	if err == nil {
		fmt.Fprintf(out, "%s: landed %t, with %d conflicts\n", name, result.Landed, len(result.Conflicts))
	}
	return err
}
