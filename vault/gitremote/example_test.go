package gitremote_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/gitremote"
)

// The first push makes the vault.
func Example() {
	ctx, scratch := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(scratch)
	home, gitDir := identity.Home(filepath.Join(scratch, "keys")), filepath.Join(scratch, "project.git")
	must(exec.Command("git", "init", "--bare", gitDir).Output())
	commit := exec.Command("git", "--git-dir", gitDir, "fast-import")
	commit.Stdin = strings.NewReader("commit refs/heads/main\ncommitter Owner <owner@example.com> 1 +0000\ndata 0\n")
	must(commit.Output())

	remote := must(gitremote.Open(ctx, filepath.Join(scratch, "vault"), gitremote.Options{
		GitDir: gitDir, Home: home,
		Founder: func() (options vault.CreateOptions, err error) {
			if err = home.Init(identity.Profile{Name: "Owner"}, nil); err == nil {
				options.Owner, err = home.Owner(nil)
			}
			return options, err
		},
	}))
	defer remote.Close()
	must(remote.List(ctx, gitremote.ListOptions{ForPush: true}))
	result := must(remote.Push(ctx, []gitremote.Update{{Name: "refs/heads/main", Source: "refs/heads/main"}}, gitremote.PushOptions{}))
	fmt.Println("created:", result.Created)
	fmt.Println(must(remote.List(ctx, gitremote.ListOptions{})).Refs[0].Name)
	// Output:
	// created: true
	// refs/heads/main
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
