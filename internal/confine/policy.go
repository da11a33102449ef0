package confine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
)

// policyFor returns what a job must not touch, and what its caller allows.
func (s Site) policyFor(ctx context.Context, j Job) (sandbox.Policy, error) {
	env := j.env()
	p := sandbox.Policy{Own: []string{j.Dir}, Protected: []string{s.Root, s.path()}, Readable: []string{s.Root}}
	if git, found := gitdir.Find(s.Root); found {
		p.Protected = append(p.Protected, git.Git, git.Common)
	}
	places, err := s.Places(ctx)
	if err != nil {
		return p, err
	}
	for _, dir := range places.Workspaces {
		if dir != j.Dir {
			p.Protected = append(p.Protected, dir)
		}
	}
	for _, home := range []string{string(s.Home), env.Get("OXY_HOME"), env.KeyDir()} {
		if _, err := os.Stat(home); err != nil && (home == "" || home != string(s.Home)) {
			continue
		}
		if home, err = filepath.Abs(home); err != nil {
			return p, err
		}
		hidden := []string{home}
		// A directory with more than keys in it cannot be hidden as a whole.
		if target := sandbox.Real(home); sandbox.Within(target, s.Root) || sandbox.Within(target, sandbox.Real(env.Get("HOME"))) {
			hidden = []string{identity.Home(home).PersonDir(), filepath.Dir(identity.Home(home).AgentDir(identity.KeyID{})), filepath.Join(home, conn.HubsDir)}
		}
		p.Protected, p.Hidden = append(p.Protected, home), append(p.Hidden, hidden...)
		p.Readable = append(p.Readable, filepath.Join(home, "config.toml"))
	}
	p.Hidden = sandbox.Reach(p.Hidden...)
	for _, path := range j.Writable {
		resolved, err := layout.ResolveDir(path)
		switch {
		case path == "" || err != nil:
			return p, errkind.New(errkind.NotFound, "cannot allow writing to %q, which does not exist: make it first", path)
		case sandbox.Within(j.Dir, resolved):
		case p.Denier()(resolved):
			return p, errkind.New(errkind.Invalid, "cannot allow writing to %s: it belongs to the repository, another workspace or the keys", path)
		default:
			p.Shared = append(p.Shared, resolved)
		}
	}
	// The owner runs what is on PATH, unconfined.
	for _, dir := range env.Path() {
		target := sandbox.Real(dir)
		if !sandbox.Within(j.Dir, dir) && !sandbox.Within(j.Dir, target) && !slices.ContainsFunc(p.Shared, func(path string) bool { return sandbox.Within(target, path) }) {
			p.Protected = append(p.Protected, dir)
		}
	}
	// A remote may lie in a cache, or in /dev/shm.
	for _, remote := range places.Remotes {
		target := sandbox.Real(remote)
		overlaps := func(path string) bool { return sandbox.Within(target, path) || sandbox.Within(path, target) }
		if !overlaps(sandbox.Real(j.Dir)) && !slices.ContainsFunc(p.Shared, func(path string) bool { return sandbox.Within(target, path) }) {
			p.Protected = append(p.Protected, remote)
		}
	}
	return p, overlapError(p.Check())
}

// Foresee returns what would keep a job from being confined here. It changes nothing.
func (s Site) Foresee(ctx context.Context, j Job) (err error) {
	if !j.Unconfined {
		_, err = s.policyFor(ctx, j)
	}
	return err
}

func overlapError(err error) error {
	if _, overlap := errors.AsType[*sandbox.OverlapError](err); overlap {
		return errkind.New(errkind.Blocked, "%w, where the command writes: move it elsewhere", err)
	}
	return err
}

// A confinement is what a confined job has while it runs.
type confinement struct {
	Job
	site    Site
	temp    string
	lease   *lease
	domain  *sandbox.Domain
	serving *supervisor
}

// prepare returns the job's environment. The caller calls close, even if it fails.
func (c *confinement) prepare(ctx context.Context, program string) (_ sandbox.Env, err error) {
	env := c.env()
	if c.Dir, err = layout.ResolveDir(c.Dir); err != nil {
		return nil, err
	}
	p, err := c.site.policyFor(ctx, c.Job)
	if err != nil {
		return nil, err
	}
	// The shared directory would let it change other runs' files, and workspaces that are put there later.
	if c.temp, err = os.MkdirTemp(env.TempDir(), "oxy-"); err != nil {
		return nil, err
	}
	shared := c.toolPlaces(p, program)
	if c.lease, err = c.site.lease(slices.Concat(p.Shared, shared, []string{c.Dir, c.temp})); err != nil {
		return nil, err
	}
	if p, err = c.site.policyFor(ctx, c.Job); err != nil { // with any workspace that was added before the lease
		return nil, err
	}
	if !slices.Contains(shared, env.CacheDir()) {
		env = env.With("XDG_CACHE_HOME", c.temp)
	}
	if c.Oxy == "" {
		c.Oxy, _ = env.Find("", "oxy") // there need be none
	}
	if c.Oxy != "" {
		if c.Oxy, err = layout.ResolveDir(c.Oxy); err != nil {
			return nil, errkind.New(errkind.NotFound, "cannot find the oxy program: %w", err)
		}
		p.Protected = append(p.Protected, c.Oxy, filepath.Join(filepath.Dir(c.Oxy), "oxy-mcp"), filepath.Join(filepath.Dir(c.Oxy), "oxy-qr"), filepath.Join(filepath.Dir(c.Oxy), "oxy-hub"))
	}
	if c.Agent != nil && c.Oxy != "" {
		if c.serving, err = c.supervise(p); err != nil {
			return nil, err
		}
		p.Own = append(p.Own, sandbox.Door(c.lease.dir), sandbox.Socket(c.lease.dir))
	}
	p.Own, p.Shared = append(p.Own, c.temp), append(p.Shared, shared...)
	if c.domain, err = sandbox.New(p); err != nil {
		return nil, overlapError(err)
	}
	return env.WithTempDir(c.temp), errors.Join(c.domain.AllowOutput(c.Stdout), c.domain.AllowOutput(c.Stderr))
}

// toolPlaces returns where tools may write, and makes the directories that they could not.
func (c *confinement) toolPlaces(p sandbox.Policy, program string) (paths []string) {
	env := c.env()
	places := env.Caches()
	if c.Agent != nil {
		places = append(places, env.AgentState(program)...)
	}
	denies, home := p.Denier(), sandbox.Real(env.Get("HOME"))
	for _, place := range places {
		// A cache that holds the home directory would hold the shell's start-up files.
		if !denies(place.Path) && !sandbox.Within(sandbox.Real(place.Path), home) {
			place.Prepare()
			paths = append(paths, place.Path)
		}
	}
	return paths
}

func (c *confinement) close() {
	if c.serving != nil {
		c.serving.close()
	}
	if c.domain != nil {
		c.domain.Close()
	}
	if c.lease != nil {
		c.lease.release()
	}
	if c.temp != "" {
		_ = tempdir.RemoveAll(c.temp) // what resists stays
	}
}
