package oxygen_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// An agent commits under its own key, and only its owner may land the work.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	repo, err := oxygen.Init(ctx, dir, oxygen.InitOptions{Name: "Owner", Options: oxygen.Options{Owner: identity.GenerateKey()}})
	check(err)
	defer repo.Close()
	session, err := repo.StartAgent(ctx, "greeter", oxygen.AgentOptions{InMemory: true})
	check(err)
	check(session.WriteFile(ctx, "hello.txt", []byte("Hello\n"), 0o644))
	_, err = session.Commit(ctx, oxygen.CommitOptions{Message: "Say hello"})
	check(err)

	_, err = session.Land(ctx, session.Bookmark(), oxygen.LandOptions{})
	fmt.Println("the agent is refused:", errors.Is(err, oxygen.ErrRefused))
	result, err := repo.Land(ctx, session.Bookmark(), oxygen.LandOptions{})
	check(err)
	fmt.Println("the owner lands:", result.Landed)
	check(repo.Cat(ctx, os.Stdout, "hello.txt", oxygen.CatOptions{}))
	// Output:
	// the agent is refused: true
	// the owner lands: true
	// Hello
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
