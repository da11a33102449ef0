package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/hub/relay"
	"github.com/oxygen-vcs/oxy/internal/secretenv"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

const (
	hubSibling    = "oxy-hub"
	relayCommand  = "__relay"
	tokenVariable = "OXY_TOKEN"
	caVariable    = "OXY_CA_FILE"
)

// A HubProgram is what only oxy-hub links.
type HubProgram struct {
	Transport              func(ca []byte) (hub.Transport, error)
	Signup, Login, Recover func(context.Context, *hub.Client, string, hub.LoginOptions) (hub.Account, error)

	Serve   func(context.Context, launch.Serve, func(launch.Serving)) error
	LogKey  func(context.Context, launch.Storage) (string, error)
	Witness func(context.Context, launch.Witness, func(launch.Witnessing)) error
	Monitor func(context.Context, *hub.Client, launch.Monitor, func(launch.Monitored)) error

	List             func(context.Context, launch.Storage) (launch.Inventory, error)
	RemoveAccount    func(context.Context, launch.Storage, string) (launch.Account, error)
	RemoveRepository func(context.Context, launch.Storage, identity.ID, launch.RemoveOptions) (launch.Repository, error)

	Web WebServer
}

// MainHub is Main for oxy-hub, where `oxy-hub serve` is `oxy hub serve`.
func MainHub(args []string, program *HubProgram) int {
	a := &app{hubProgram: program}
	if slices.Equal(args, []string{relayCommand}) {
		if err := relay.Serve(context.Background(), os.Stdin, os.Stdout, a.transport()); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", hubSibling, err)
			return exitFailed
		}
		return exitDone
	}
	if at := commandIndex(args); at == len(args) || !slices.Contains([]string{"hub", "account", "web", "--version"}, args[at]) {
		args = slices.Insert(args, at, "hub")
	}
	return a.main(args)
}

// inHubProgram hands the whole command to oxy-hub, unless this is that.
func (a *app) inHubProgram(run func(*HubProgram) error) error {
	if a.hubProgram == nil {
		return a.runSibling(hubSibling, os.Args[1:], os.Environ())
	}
	return run(a.hubProgram)
}

// hubClient costs nothing until it is used.
func (a *app) hubClient() *hub.Client {
	return hub.New(hub.Options{Transport: a.transport(), Home: keyHome(), Token: os.Getenv(tokenVariable)})
}

// ownHubClient is for a command that uses the person's own session or pins.
func (a *app) ownHubClient() (*hub.Client, error) {
	if a.open() == nil { // there need be no repository
		defer a.repo.Close()
		if a.repo.IsAgent() {
			return nil, failf(codeRefused, "agent %q may not use its owner's account: they can, from their own workspace", a.repo.Name())
		}
	}
	if keyHome() == "" {
		return nil, failf(codeConfig, "there is nowhere to keep your keys: set OXY_HOME or HOME")
	}
	return a.hubClient(), nil
}

func (a *app) transport() hub.Transport {
	open := sync.OnceValues(a.openTransport)
	return func(ctx context.Context, url, token string, body []byte) ([]byte, error) {
		post, err := open()
		if err != nil {
			return nil, err
		}
		return post(ctx, url, token, body)
	}
}

func (a *app) openTransport() (hub.Transport, error) {
	if a.hubProgram != nil {
		ca, err := readCA()
		if err != nil {
			return nil, err
		}
		return a.hubProgram.Transport(ca)
	}
	path, err := findSibling(hubSibling)
	if err != nil {
		return nil, err
	}
	// It ends with its input, and so with this process.
	carrier := exec.Command(path, relayCommand)
	carrier.Env = secretenv.Without(os.Environ())
	requests, err := carrier.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := carrier.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := carrier.Start(); err != nil {
		return nil, err
	}
	return relay.Dial(requests, answers), nil
}

func readCA() ([]byte, error) {
	path := os.Getenv(caVariable)
	if path == "" {
		return nil, nil
	}
	ca, err := os.ReadFile(path)
	if err != nil {
		return nil, failf(codeConfig, "cannot read %s: %v", caVariable, err)
	}
	return ca, nil
}
