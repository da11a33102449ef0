package hook_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/oxygen/hook"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "hook"))
	defer os.RemoveAll(dir)
	project, options := filepath.Join(dir, "project"), oxygen.Options{Home: identity.Home(filepath.Join(dir, "keys"))}
	repo := must(oxygen.Init(ctx, project, oxygen.InitOptions{Options: options, Name: "Owner"}))
	defer repo.Close()

	installed := must(hook.Install(ctx, repo, hook.Claude, hook.InstallOptions{Home: options.Home}))
	fmt.Println("signs as", installed.Agent)

	// The tool writes a file, and sends this event. `oxy hook run` does the rest.
	if err := os.WriteFile(filepath.Join(project, "NOTES"), []byte("Timeouts are in seconds.\n"), 0o666); err != nil {
		panic(err)
	}
	event := must(hook.Read(strings.NewReader(`{"hook_event_name": "PostToolUse", "tool_name": "Write", "tool_input": {"file_path": "NOTES"}}`)))
	runner := hook.Runner{Dir: project, Open: func(dir string) (*oxygen.Repo, error) { return oxygen.Open(ctx, dir, options) }}
	outcome := must(runner.Run(ctx, event))
	change := must(repo.Log(ctx, oxygen.LogOptions{Changes: []oxygen.ChangeID{outcome.Change}}))[0]
	fmt.Printf("%s: %s\n", change.Agent, change.Message)

	fmt.Println("removed:", must(hook.Uninstall(ctx, repo, hook.Claude, hook.UninstallOptions{})).Removed)
	_, err := hook.Install(ctx, repo, "another", hook.InstallOptions{})
	fmt.Println("invalid:", errors.Is(err, oxygen.ErrInvalid))
	// Output:
	// signs as claude-code
	// claude-code: Add NOTES (Write)
	// removed: true
	// invalid: true
}
