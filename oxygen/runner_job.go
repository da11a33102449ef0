package oxygen

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/confine"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// RunJobsOptions say how a runner works.
type RunJobsOptions struct {
	// Remote is as in [PushOptions].
	Remote string
	// Once ends the call when no job is left. Otherwise it looks again at each Interval: 10 seconds, by default.
	Once     bool
	Interval time.Duration
	// Retry runs again, once each, the jobs that have failed.
	Retry bool
	// Lease is how long others wait for a runner that has died: from a second to an hour, and 5 minutes by default.
	Lease time.Duration

	// Env is the runner's environment. A job is somebody else's code, and all members read its log, so it
	// gets only what finds programs and caches, the locale, and the variables that PassEnv names.
	Env, PassEnv []string
	// Writable and Unconfined are as in [CommandOptions].
	Writable   []string
	Unconfined bool

	// Started and Finished, if they are set, are called for each job. Notice gets, once each, what is wrong and does not end the call.
	Started  func(Job)
	Finished func(JobResult)
	Notice   func(string)
}

// A Job is a receipt that policy needs for a proposal as it stands.
type Job struct {
	// Proposal is its number.
	Proposal uint64 `json:"proposal"`
	// Revision is the one to check.
	Revision uint64 `json:"revision"`
	// Name is what policy calls the receipt.
	Name string `json:"name"`
	// Command is what the bookmark to land on defines for that name.
	Command []string `json:"command"`
}

// A JobResult says how a job ended.
type JobResult struct {
	Job
	// Signed is false if there is no receipt: the command could not start, the work moved on, or the lease was lost.
	Signed bool `json:"signed"`
	// Passed is the receipt's outcome.
	Passed bool `json:"passed"`
	// Reason says why nothing was signed, or that time ran out.
	Reason string `json:"reason"`
}

// A RunJobsResult says what a runner has done.
type RunJobsResult struct {
	// Jobs is in order of running, and empty without [RunJobsOptions.Once].
	Jobs []JobResult `json:"jobs"`
}

// RunJobs makes this workspace's key a runner, until ctx ends. It takes one job at a time under a
// lease, runs the command that the bookmark to land on defines for it, confined, on the files that
// would land, and publishes the receipt and the log.
func (w *Workspace) RunJobs(ctx context.Context, options RunJobsOptions) (RunJobsResult, error) {
	r := &runnerLoop{RunJobsOptions: options, ws: w, found: map[uint64]*finding{}, tried: map[jobKey]bool{}, noticed: map[string]bool{}}
	r.Lease, r.Interval = cmp.Or(r.Lease, 5*time.Minute), cmp.Or(r.Interval, 10*time.Second)
	if r.Lease < time.Second || r.Lease > review.MaxLease || r.Interval < 0 {
		return RunJobsResult{}, errkind.New(ErrInvalid, "a lease lasts from a second to an hour, and an interval is not negative")
	}
	// Where nothing could run, take no job.
	if err := cmp.Or(w.space.PersonOnly("run jobs"), confine.Job{Options: confine.Options{Unconfined: r.Unconfined}, Command: []string{"any"}}.Check()); err != nil {
		return RunJobsResult{}, err
	}
	if err := r.visit(ctx, r.register); err != nil {
		return RunJobsResult{}, err
	}
	results := RunJobsResult{Jobs: []JobResult{}}
	for {
		result, err := r.runNext(ctx)
		if result != nil && r.Finished != nil {
			r.Finished(*result)
		}
		if result != nil && r.Once {
			results.Jobs = append(results.Jobs, *result)
		}
		switch {
		case ctx.Err() != nil:
			return results, ctx.Err()
		case err != nil && (r.Once || errors.Is(err, ErrRefused) || errors.Is(err, ErrUnverified) || errors.Is(err, ErrCorrupt)):
			return results, err
		case err != nil:
			r.notice(err.Error())
		case result != nil:
			continue
		case r.Once:
			return results, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(r.Interval):
		}
	}
}

type runnerLoop struct {
	RunJobsOptions
	ws *Workspace
	// found spares each look a merge for every open proposal.
	found map[uint64]*finding
	// tried has the jobs that could not start, or that Retry has had.
	tried   map[jobKey]bool
	noticed map[string]bool
}

type jobKey struct {
	candidate policy.Candidate
	name      string
}

// A finding is what policy asks of a proposal. It holds while its grounds do.
type finding struct {
	grounds
	candidate policy.Candidate
	names     []string
}

type grounds struct {
	revision, generation uint64
	base                 identity.ID
}

func (r *runnerLoop) notice(text string) {
	const remembered = 1024
	if len(r.noticed) == remembered {
		clear(r.noticed)
	}
	if !r.noticed[text] && r.Notice != nil {
		r.Notice(text)
	}
	r.noticed[text] = true
}

// visit holds the remote's lock only while fn runs, so that other commands can work beside a runner.
func (r *runnerLoop) visit(ctx context.Context, fn func(*replica.Ledger) error) error {
	_, err := fetched(ctx, r.ws.Proposals(ProposalsOptions{Remote: r.Remote}), func(l *replica.Ledger) (struct{}, error) {
		err := fn(l)
		for _, text := range l.Report.Notices {
			r.notice(text)
		}
		return struct{}{}, err
	})
	return err
}

func (r *runnerLoop) register(l *replica.Ledger) error {
	mine := review.Register{Platform: runtime.GOOS + "/" + runtime.GOARCH, Confined: !r.Unconfined}
	return l.Say(vault.KindRunner, func(e *replica.Entry) (*review.Message, error) {
		if !slices.ContainsFunc(e.Trust.Policy.Rules, func(rule policy.Rule) bool { return slices.Contains(rule.Runners, e.Signer.Key) }) {
			// A person's own device would stay among the runners for good.
			if !e.Signer.Delegated {
				return nil, errkind.New(ErrRefused, "this is no runner: run that on a machine that `oxy runner pair` has added, or list this device's key among a rule's runners, and push: %s", e.Signer.Key)
			}
			l.Notice("no rule of the remote's policy has %s among its runners, so there are no jobs for it yet", e.Signer.Key)
		}
		if held, err := l.Reviews(e.Attempt).Registration(e.Signer.Key); held.Register == mine || err != nil {
			return nil, err
		}
		return &review.Message{Register: &mine}, nil
	})
}

// next returns the oldest job that is free, as of just before an event, or nil.
func (r *runnerLoop) next(e *replica.Entry) (*jobRun, error) {
	state := e.Reviewing()
	open, err := state.AllOpen()
	if err != nil {
		return nil, err
	}
	for number := range r.found {
		if _, stays := slices.BinarySearchFunc(open, number, func(p *review.Proposal, n uint64) int { return cmp.Compare(p.Number, n) }); !stays {
			delete(r.found, number)
		}
	}
	me := review.ActorOf(state.People, e.Signer)
	for _, p := range open {
		if !review.Runs(state.Rules, state.People, me, p.Into, state.Time) {
			continue
		}
		f, err := r.find(e, p)
		if err != nil && (errors.Is(err, ErrCorrupt) || e.Ctx.Err() != nil) {
			return nil, err
		} else if err != nil { // one proposal must not hold up the others
			e.From.Notice("proposal %d cannot be checked: %v", p.Number, err)
			continue
		}
		for _, name := range f.names {
			key := jobKey{f.candidate, name}
			lease, leaseErr := state.Lease(p, name)
			needed, err := r.needed(e, key)
			if err = cmp.Or(leaseErr, err); err != nil {
				return nil, err
			} else if !needed || lease.Live(state.Rules, state.People, p, state.Time) {
				continue
			}
			defined, err := jobAt(e.Attempt, p, name)
			if replica.ReviewKind(err) != nil {
				e.From.Notice("on %s: %v", p.Into, err)
				continue
			}
			return &jobRun{runnerLoop: r, jobKey: key, proposal: p, Job: Job{p.Number, p.Revision, name, defined.Command}, timeout: defined.Timeout}, err
		}
	}
	return nil, nil
}

func (r *runnerLoop) find(e *replica.Entry, p *review.Proposal) (*finding, error) {
	f := &finding{grounds: grounds{p.Revision, e.Trust.Generation(), p.Base}}
	if known := r.found[p.Number]; known != nil && known.grounds == f.grounds {
		return known, nil
	}
	err := r.ws.space.Try(e.Ctx, func(k *work.Attempt) error {
		t, err := tryProposal(e.From, k, p)
		if err != nil || t.motion == nil {
			return err
		}
		decision, err := t.motion.Decide()
		f.candidate, f.names = t.motion.Candidate(), nil
		for _, needed := range decision.Requirements {
			if needed.Kind == policy.KindReceipt {
				f.names = append(f.names, needed.Receipt)
			}
		}
		return err
	})
	if err == nil {
		r.found[p.Number] = f
	}
	return f, err
}

// needed reports whether a job has no outcome that counts or, for Retry, has failed last.
func (r *runnerLoop) needed(e *replica.Entry, key jobKey) (bool, error) {
	held, err := e.Remote.Ledger.Evidence(e.Batch, key.candidate.Bookmark, key.candidate.Base)
	var last *policy.Receipt
	for _, envelope := range held.About(key.candidate).Receipts {
		receipt, _ := policy.ParseReceipt(envelope.Body) // About has parsed it
		by := review.Actor{Key: envelope.Signer, Person: e.Trust.Signer(envelope.Signer).Person}
		if receipt.Name == key.name && review.Runs(e.Trust.Policy, e.Trust.People, by, key.candidate.Bookmark, e.Now) && (last == nil || receipt.Time > last.Time) {
			last = &receipt
		}
	}
	return !r.tried[key] && (last == nil || r.Retry && !last.Passed), err
}

// jobAt reads a job's definition from what has landed. Nothing in the proposal has a say in it.
func jobAt(k *work.Attempt, p *review.Proposal, name string) (review.Job, error) {
	base, _, err := sidesOf(k, p)
	if err != nil {
		return review.Job{}, err
	}
	t, err := k.Tree(base)
	if err != nil {
		return review.Job{}, err
	}
	file, err := t.Lookup(review.JobFile)
	var text []byte
	if err == nil && file.Size > review.MaxJobFile {
		err = errkind.New(review.ErrInvalid, "%s has more than %d bytes", review.JobFile, review.MaxJobFile)
	} else if err == nil && file.Exists() {
		text, err = k.Bytes(file)
	}
	if err != nil {
		return review.Job{}, err
	}
	jobs, err := review.ParseJobs(text)
	defined, ok := jobs[name]
	if err == nil && !ok {
		err = errkind.New(review.ErrNotFound, "%s defines no job %q: land one with a table [jobs.%[2]q], under a receipt from `oxy receipt` if need be", review.JobFile, name)
	}
	return defined, err
}

// jobEnv is the environment of a job's command.
func (r *runnerLoop) jobEnv() sandbox.Env {
	passed := slices.Concat(r.PassEnv, []string{
		"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "OXY_HOME",
		"SystemRoot", "ComSpec", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP",
	})
	return sandbox.Env(slices.DeleteFunc(slices.Clone(r.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.ContainsFunc(passed, func(p string) bool { return strings.EqualFold(p, name) })
	})).With("CI", "true")
}
