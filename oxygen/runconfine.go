package oxygen

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/gitdir"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
)

// policyFor returns what a job must not touch, and what its caller allows.
func (k *work) policyFor(j job) (sandbox.Policy, error) {
	c, env := k.ws.core, j.env()
	p := sandbox.Policy{Own: []string{j.dir}, Protected: []string{c.root, c.path()}, Readable: []string{c.root}}
	if git, found := gitdir.Find(c.root); found {
		p.Protected = append(p.Protected, git.Git, git.Common)
	}
	records, err := k.workspaces()
	if err != nil {
		return p, err
	}
	for _, rec := range records {
		if rec.Dir != "" && rec.Dir != j.dir {
			p.Protected = append(p.Protected, rec.Dir)
		}
	}
	for _, home := range []string{string(c.home), env.Get("OXY_HOME"), env.KeyDir()} {
		if _, err := os.Stat(home); err != nil && (home == "" || home != string(c.home)) {
			continue
		}
		if home, err = filepath.Abs(home); err != nil {
			return p, err
		}
		hidden := []string{home}
		// A directory with more than keys in it cannot be hidden as a whole.
		if target := sandbox.Real(home); sandbox.Within(target, c.root) || sandbox.Within(target, sandbox.Real(env.Get("HOME"))) {
			hidden = []string{identity.Home(home).PersonDir(), filepath.Dir(identity.Home(home).AgentDir(identity.KeyID{})), filepath.Join(home, conn.HubsDir)}
		}
		p.Protected, p.Hidden = append(p.Protected, home), append(p.Hidden, hidden...)
		p.Readable = append(p.Readable, filepath.Join(home, "config.toml"))
	}
	p.Hidden = sandbox.Reach(p.Hidden...)
	for _, path := range j.Writable {
		resolved, err := resolveDir(path)
		switch {
		case path == "" || err != nil:
			return p, errorf(ErrNotFound, "cannot allow writing to %q, which does not exist: make it first", path)
		case sandbox.Within(j.dir, resolved):
		case p.Denier()(resolved):
			return p, errorf(ErrInvalid, "cannot allow writing to %s: it belongs to the repository, another workspace or the keys", path)
		default:
			p.Shared = append(p.Shared, resolved)
		}
	}
	// The owner runs what is on PATH, unconfined.
	for _, dir := range env.Path() {
		target := sandbox.Real(dir)
		if !sandbox.Within(j.dir, dir) && !sandbox.Within(j.dir, target) && !slices.ContainsFunc(p.Shared, func(path string) bool { return sandbox.Within(target, path) }) {
			p.Protected = append(p.Protected, dir)
		}
	}
	// A remote may lie in a cache, or in /dev/shm.
	remotes, err := k.remotes()
	if err != nil {
		return p, err
	}
	for _, r := range remotes {
		target := sandbox.Real(r.Location)
		overlaps := func(path string) bool { return sandbox.Within(target, path) || sandbox.Within(path, target) }
		if !r.address().IsURL() && !overlaps(sandbox.Real(j.dir)) && !slices.ContainsFunc(p.Shared, func(path string) bool { return sandbox.Within(target, path) }) {
			p.Protected = append(p.Protected, r.Location)
		}
	}
	return p, overlapError(p.Check())
}

func overlapError(err error) error {
	if _, overlap := errors.AsType[*sandbox.OverlapError](err); overlap {
		return errorf(ErrBlocked, "%w, where the command writes: move it elsewhere", err)
	}
	return err
}

// A confinement is what a confined job has while it runs.
type confinement struct {
	job
	core    *core
	temp    string
	lease   *lease
	domain  *sandbox.Domain
	serving *supervisor
}

// prepare returns the job's environment. The caller calls close, even if it fails.
func (c *confinement) prepare(ctx context.Context, w *Workspace, program string) (_ sandbox.Env, err error) {
	env := c.env()
	if c.dir, err = resolveDir(c.dir); err != nil {
		return nil, err
	}
	policy := func() (sandbox.Policy, error) {
		return query(ctx, w, func(k *work) (sandbox.Policy, error) { return k.policyFor(c.job) })
	}
	p, err := policy()
	if err != nil {
		return nil, err
	}
	// The shared directory would let it change other runs' files, and workspaces that are put there later.
	if c.temp, err = os.MkdirTemp(env.TempDir(), "oxy-"); err != nil {
		return nil, err
	}
	shared := c.toolPlaces(p, program)
	if c.lease, err = c.core.lease(slices.Concat(p.Shared, shared, []string{c.dir, c.temp})); err != nil {
		return nil, err
	}
	if p, err = policy(); err != nil { // with any workspace that was added before the lease
		return nil, err
	}
	if !slices.Contains(shared, env.CacheDir()) {
		env = env.With("XDG_CACHE_HOME", c.temp)
	}
	if c.oxy == "" {
		c.oxy, _ = env.Find("", "oxy") // there need be none
	}
	if c.oxy != "" {
		if c.oxy, err = resolveDir(c.oxy); err != nil {
			return nil, errorf(ErrNotFound, "cannot find the oxy program: %w", err)
		}
		p.Protected = append(p.Protected, c.oxy, filepath.Join(filepath.Dir(c.oxy), "oxy-mcp"), filepath.Join(filepath.Dir(c.oxy), "oxy-qr"), filepath.Join(filepath.Dir(c.oxy), "oxy-hub"))
	}
	if c.session != nil && c.oxy != "" {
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
	if c.session != nil {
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
