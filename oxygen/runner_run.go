package oxygen

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/internal/confine"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// A jobRun is one job, from its lease to its receipt.
type jobRun struct {
	*runnerLoop
	Job
	jobKey
	proposal *review.Proposal
	timeout  time.Duration
	token    review.Token
	log      review.Log
}

// runNext returns no result if it took no job.
func (r *runnerLoop) runNext(ctx context.Context) (*JobResult, error) {
	var j *jobRun
	// The ledger appends by compare-and-swap, so whoever loses a race looks again, and sees the lease.
	err := r.visit(ctx, func(l *replica.Ledger) error {
		return l.Say(vault.KindJob, func(e *replica.Entry) (_ *review.Message, err error) {
			if j, err = r.next(e); j == nil || err != nil {
				return nil, err
			}
			rand.Read(j.token[:])
			return j.accept(r.Lease), nil
		})
	})
	if j == nil || err != nil {
		return nil, err
	}
	if r.Started != nil {
		r.Started(j.Job)
	}
	result := &JobResult{Job: j.Job}
	passed, err := j.runLeased(ctx, result)
	if err != nil {
		// A job that was overtaken comes up again only as another, or once its new holder has failed too.
		r.tried[j.jobKey] = r.tried[j.jobKey] || !errors.As(err, new(lostLeaseError))
		result.Reason = err.Error()
		j.release(ctx)
		return result, nil
	}
	if err = r.visit(ctx, func(l *replica.Ledger) error { return j.publish(l, passed) }); err != nil {
		if result.Reason = err.Error(); errors.Is(err, ErrBlocked) {
			err = nil
		}
		return result, err
	}
	if result.Signed, result.Passed = true, passed; !passed && r.Retry {
		r.tried[j.jobKey] = true
	}
	return result, nil
}

// A lostLeaseError is why a lease could not be renewed.
type lostLeaseError struct{ error }

func (j *jobRun) accept(lease time.Duration) *review.Message {
	return &review.Message{
		Proposal: j.Proposal, Revision: j.Revision,
		Accept: &review.Accept{Name: j.Name, Base: j.candidate.Base, Token: j.token, Seconds: uint32(lease / time.Second)},
	}
}

// renew extends the lease or, by 0, gives it up. It never takes back one that another has had meanwhile.
func (j *jobRun) renew(ctx context.Context, by time.Duration) error {
	return j.visit(ctx, func(l *replica.Ledger) error {
		return l.Say(vault.KindJob, func(e *replica.Entry) (*review.Message, error) {
			lease, err := l.Reviews(e.Attempt).Lease(j.proposal, j.Name)
			if err == nil && (lease == nil || lease.Token != j.token) {
				err = errkind.New(ErrBlocked, "another runner has taken job %q", j.Name)
			}
			return j.accept(by), err
		})
	})
}

// release spares other runners the wait. If it fails, the lease runs out.
func (j *jobRun) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confine.KillDelay)
	defer cancel()
	_ = j.renew(ctx, 0)
}

// runLeased runs the job while it keeps the lease, and stops it if that is lost. After an error nothing may be signed.
func (j *jobRun) runLeased(ctx context.Context, result *JobResult) (bool, error) {
	running, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		const tries = 3 // within one lease
		for {
			select {
			case <-running.Done():
				return
			case <-time.After(j.Lease / tries):
			}
			if err := j.renew(running, j.Lease); errors.Is(err, ErrBlocked) || errors.Is(err, ErrRefused) {
				stop(lostLeaseError{err})
			}
		}
	})
	defer renewing.Wait()
	defer stop(nil)
	passed, err := j.run(running, result)
	if running.Err() != nil {
		err = context.Cause(running)
	}
	return passed, err
}

func (j *jobRun) run(ctx context.Context, result *JobResult) (bool, error) {
	tempdir.Sweep("", "oxy-job-") // nobody runs gc on a runner
	temp, err := tempdir.Make("", "oxy-job-")
	if err != nil {
		return false, err
	}
	defer temp.Remove() //nolint:errcheck // the next job tries again
	dir := filesIn(temp)
	_, err = reading(ctx, j.ws.Proposals(ProposalsOptions{Remote: j.Remote, Offline: true}), func(l *replica.Ledger) (struct{}, error) {
		return struct{}{}, j.ws.space.Try(ctx, func(k *work.Attempt) error {
			t, err := tryProposal(l, k, j.proposal)
			if err != nil {
				return err
			} else if t.motion == nil || t.motion.Candidate() != j.candidate {
				return errkind.New(ErrBlocked, "the proposal no longer gives the files that the job was for")
			}
			return exportState(k, t.merged, dir)
		})
	})
	if err != nil {
		return false, err
	}
	limited, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	options := CommandOptions{Env: j.jobEnv(), Stdout: &j.log, Stderr: &j.log, Writable: j.Writable, Unconfined: j.Unconfined, Detached: true}
	passed, err := j.ws.CommandCheck(j.Command, options)(limited, dir)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		result.Reason = fmt.Sprintf("it was stopped after %v", j.timeout)
		fmt.Fprintf(&j.log, "\n[%s]\n", result.Reason)
		return false, nil
	}
	return passed, err
}

func (j *jobRun) publish(l *replica.Ledger, passed bool) error {
	key, err := replica.MemberKey(j.ws.space)
	if err != nil {
		return err
	}
	return l.Say(vault.KindReceipt, func(e *replica.Entry) (*review.Message, error) {
		outcome, err := tracking.NextReceipt(e.Attempt, key.Public().ID(), policy.Receipt{Candidate: j.candidate, Name: j.Name, Passed: passed, Command: j.Command})
		if err != nil {
			return nil, err
		}
		receipt, err := outcome.Sign(key)
		return &review.Message{Proposal: j.Proposal, Revision: j.Revision, Result: &review.Result{Token: j.token, Receipt: receipt, Log: j.log.Bytes()}}, err
	})
}
