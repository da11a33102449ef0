package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/vault"
)

// A confined command cannot write the store, where it could destroy history or
// move any bookmark. Its oxy passes each command line to the supervisor, which
// runs an oxy of its own choice that may, and that acts for the one session.

// Command is the first argument of such an oxy. The root and the session's name follow.
const Command = "__serve"

// Forward sends a request to the supervisor, if this process is confined in the repository around dir.
func Forward(dir string, request sandbox.Request) (exitCode int, forwarded bool, err error) {
	if !sandbox.MaybeConfined() {
		return 0, false, nil
	}
	at, err := layout.Locate(dir)
	if _, nested := errors.AsType[*layout.NestedCheckoutError](err); err != nil && !nested {
		return 0, false, nil //nolint:nilerr // the command will say so, if it needs a repository
	}
	runs := runDirs(at.Root)
	if len(runs) == 0 {
		return 0, false, nil
	}
	database, _ := store.Paths(filepath.Join(at.Root, layout.StoreDir))
	if file, err := os.OpenFile(database, os.O_WRONLY, 0); err == nil {
		return 0, false, file.Close()
	}
	for _, run := range runs {
		exitCode, err := sandbox.Call(run, request)
		if errors.Is(err, sandbox.ErrNoRelay) {
			continue
		} else if err != nil {
			err = fmt.Errorf("the process that confines this one could not run the command: %w", err)
		}
		return exitCode, true, err
	}
	return 0, false, nil
}

// A supervisor runs oxy for a confined command.
type supervisor struct {
	relay       *sandbox.Relay
	program     string
	root, agent string
	env         sandbox.Env
	policy      sandbox.Policy

	mu sync.Mutex
	// domain is made when it is needed, and serves until stale.
	domain *sandbox.Domain
	stale  time.Time
}

// domainLife is short because a domain cannot read what is later replaced beside the keys' directory, such as ~/.gitconfig.
const domainLife = time.Second

// supervise starts to serve a job that has this policy.
func (c *confinement) supervise(p sandbox.Policy) (_ *supervisor, err error) {
	s := &supervisor{program: c.Oxy, root: c.site.Root, agent: c.Agent.Name, env: c.env()}
	// A rule for the database alone would lapse, in the middle of `oxy mcp`, when garbage collection replaces it.
	database, packs := store.Paths(c.site.path())
	p.Own, p.InPlace, p.Shared = []string{c.Dir, packs, c.site.path(layout.WorkDir)}, []string{filepath.Dir(database)}, nil
	// The command must not share its temporary files.
	temp := filepath.Join(c.lease.dir, "tmp")
	if err := os.Mkdir(temp, 0o700); err != nil {
		return nil, err
	}
	p.Own, s.env = append(p.Own, temp), s.env.WithTempDir(temp)
	if c.site.Home != "" {
		home, err := filepath.Abs(string(c.site.Home))
		if err != nil {
			return nil, err
		}
		key, err := filepath.Abs(c.site.Home.AgentDir(c.Agent.Key))
		if err != nil {
			return nil, err
		}
		s.env, p.Readable = s.env.With("OXY_HOME", home), append(slices.Clone(p.Readable), key)
		// To fetch and push, it notes how far it has seen a vault and a hub.
		p.Own = append(p.Own, vault.MarksDir(identity.Home(home)), filepath.Join(key, conn.HubsDir))
	}
	// Nothing that it loads or runs may come from where the command writes.
	protected := p.Denier()
	path := slices.DeleteFunc(s.env.Path(), func(dir string) bool {
		return !protected(dir) || sandbox.Within(c.Dir, dir) || sandbox.Within(c.Dir, sandbox.Real(dir))
	})
	s.env = s.env.Without("LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT").With("PATH", strings.Join(path, string(filepath.ListSeparator)))
	s.policy = p
	if s.relay, err = sandbox.Listen(c.lease.dir); err != nil {
		return nil, err
	}
	s.relay.Serve(s.run)
	return s, nil
}

func (s *supervisor) run(ctx context.Context, request sandbox.Request) (int, error) {
	process := newProcess(ctx, s.program, slices.Concat([]string{"oxy", Command, s.root, s.agent}, request.Args), s.env)
	process.Dir, process.Stdin, process.Stdout, process.Stderr = "/", request.Streams[0], request.Streams[1], request.Streams[2]
	sandbox.Detach(process)
	if err := s.start(process); err != nil {
		return 0, err
	}
	if err := process.Wait(); process.ProcessState == nil {
		return 0, err
	}
	code, _ := ExitStatus(process.ProcessState)
	return code, nil
}

func (s *supervisor) start(process *exec.Cmd) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().After(s.stale) {
		domain, err := sandbox.New(s.policy)
		if err != nil {
			return err
		}
		if s.domain != nil {
			s.domain.Close()
		}
		s.domain, s.stale = domain, time.Now().Add(domainLife)
	}
	return s.domain.Start(process)
}

func (s *supervisor) close() {
	if s.relay.Close(); s.domain != nil {
		s.domain.Close()
	}
}
