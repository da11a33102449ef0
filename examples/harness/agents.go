package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// project is what everyone starts from.
var project = fstest.MapFS{
	"README.md":   {Data: []byte("# Client\n\nTODO: install\n\nTODO: usage\n\nTODO: login\n")},
	"auth.go":     {Data: []byte("package client\n\n// TODO: token\n\n// TODO: refresh\n")},
	"config.toml": {Data: []byte("timeout = 30\n\n[pool]\nsize = 4\n")},
}

// An agent follows a script, where a real one would ask a model.
type agent struct {
	name     string
	inMemory bool
	script   []edit
	// foldAs, if set, is the message of the one change that its work lands as.
	foldAs string
}

var agents = []agent{
	{name: "auth", foldAs: "Refresh the token", script: []edit{
		{"Keep a token", "auth.go", "// TODO: token", "var token string"},
		{"Sketch the refresh", "auth.go", "// TODO: refresh", "func refresh() {}"},
		{"Fill in the refresh", "auth.go", "{}", "{ token = login() }"},
		{"Describe logging in", "README.md", "TODO: login", "Tokens refresh by themselves."},
	}},
	{name: "docs", inMemory: true, script: []edit{
		{"Describe installing", "README.md", "TODO: install", "Install with go get."},
		{"Describe usage", "README.md", "TODO: usage", "Call client.New."},
	}},
	{name: "tuner", inMemory: true, script: []edit{
		{"Wait longer", "config.toml", "timeout = 30", "timeout = 60"},
		{"Grow the pool", "config.toml", "size = 4", "size = 16"},
	}},
}

// An edit replaces some text in a file.
type edit struct{ message, path, from, to string }

func (e edit) apply(files fs.FS) ([]byte, error) {
	text, err := fs.ReadFile(files, e.path)
	return []byte(strings.Replace(string(text), e.from, e.to, 1)), err
}

// work is the same on disk and in memory. An outside program would edit s.Dir() instead.
func (a agent) work(ctx context.Context, s *oxygen.Session) error {
	for _, e := range a.script {
		text, err := e.apply(s.FS())
		if err != nil {
			return err
		}
		if err := commitFile(ctx, s, e.path, text, e.message); err != nil {
			return err
		}
	}
	return nil
}

// commitFile names the path, so that the commit costs the same in a tree of any size.
func commitFile(ctx context.Context, s *oxygen.Session, path string, text []byte, message string) error {
	if err := s.WriteFile(ctx, path, text, 0o644); err != nil {
		return err
	}
	_, err := s.Commit(ctx, oxygen.CommitOptions{Message: message, Paths: []string{path}})
	return err
}

// ownerWork changes a line that an agent changes too.
func ownerWork(ctx context.Context, repo *oxygen.Repo) error {
	e := edit{"Fail faster", "config.toml", "timeout = 30", "timeout = 10"}
	text, err := e.apply(os.DirFS(repo.Dir()))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(repo.Dir(), e.path), text, 0o644); err != nil {
		return err
	}
	_, err = repo.Commit(ctx, oxygen.CommitOptions{Message: e.message})
	return err
}

// resolve takes in what has landed, and settles each conflict in favour of a person's side.
// It parses no markers: a conflict names its lines, its sides and who signed each.
func resolve(ctx context.Context, s *oxygen.Session, out io.Writer) error {
	merged, err := s.Sync(ctx)
	if err != nil {
		return err
	}
	for _, c := range merged.Conflicts {
		var chosen oxygen.ConflictSide
		for _, side := range c.Sides {
			fmt.Fprintf(out, "           %s: %s wrote %q\n", c.Path, side.SignerName, strings.TrimSpace(side.Text))
			if side.Agent == "" {
				chosen = side
			}
		}
		// Writing the file as it should be, and committing, would resolve it too.
		options := oxygen.ResolveOptions{Paths: []string{string(c.Path)}, Take: string(chosen.Change), Message: "Defer to the owner"}
		if _, err := s.Resolve(ctx, options); err != nil {
			return err
		}
		fmt.Fprintf(out, "  %-6s resolves it in favour of %s\n", s.Name(), chosen.SignerName)
	}
	return nil
}
