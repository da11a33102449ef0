package oxygen_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

const jobName = "confidential-job"

// newChecked returns a repository whose one proposal needs a job, and its runners' clones.
func newChecked(t *testing.T, command string, count int) (f *fixture, runners []*fixture) {
	t.Helper()
	testenv.Program(t, "sh")
	f = newShared(t, files{"a": lines("1 2 3"), review.JobFile: "[jobs." + jobName + "]\ncommand = " + command + "\n"})
	v := must(f.Vault(f.ctx, ""))(f)
	invitation := must(v.InviteRunner(f.ctx, oxygen.InviteRunnerOptions{}))(f)
	var keys []identity.KeyID
	for i := range count {
		other := *f
		other.options.Home = identity.Home(tempDir(t))
		pairing := must(must(oxygen.OpenVault(f.ctx, invitation.URL, other.options))(f).PairRunner(f.ctx, oxygen.PairRunnerOptions{For: invitation.For, Name: fmt.Sprint("ci", i)}))(f)
		keys = append(keys, must(v.AdmitRunner(f.ctx, strings.ToLower(pairing.Code), pairing.Fingerprint, oxygen.AdmitRunnerOptions{}))(f).Key)
		runners = append(runners, other.cloneOf(f.url()))
	}
	f.askOfAgents(policy.Checks{Receipts: []string{jobName}}, keys...)
	f.commit(f.agent("one"), files{"a": lines("one 2 3")})
	f.propose("one")
	return f, runners
}

func (f *fixture) runJobs(options oxygen.RunJobsOptions) []oxygen.JobResult {
	options.Once, options.Unconfined, options.Env = true, true, os.Environ()
	results, err := f.RunJobs(f.ctx, options)
	assert.NoError(f.t, err)
	return results.Jobs
}

func TestRacingRunnersRunAJobOnce(t *testing.T) {
	t.Parallel()
	f, runners := newChecked(t, `["true"]`, 3)
	// The merge now needs a change of its own, which each must work out alike.
	f.commit(f, files{"a": lines("1 two 3")})
	f.push()
	results := make(chan oxygen.JobResult, len(runners))
	var racing sync.WaitGroup
	for _, r := range runners {
		racing.Go(func() { r.runJobs(oxygen.RunJobsOptions{Finished: func(r oxygen.JobResult) { results <- r }}) })
	}
	racing.Wait()
	require.Len(t, results, 1)
	require.True(t, (<-results).Passed)
	require.NoError(t, f.landProposal("1"))
}

func TestAnExpiredLeaseIsTakenOver(t *testing.T) {
	t.Parallel()
	f, runners := newChecked(t, `["true"]`, 2)
	slow, other := runners[0], runners[1]
	results := slow.runJobs(oxygen.RunJobsOptions{Lease: time.Minute, Started: func(oxygen.Job) {
		require.Empty(t, other.runJobs(oxygen.RunJobsOptions{}))
		require.Equal(t, oxygen.NullString("ci0"), f.proposal("1").Running[0].By.Runner)
		var base identity.ID
		require.NoError(t, base.UnmarshalText([]byte(f.push().Bookmarks[0].Move)))
		seize := review.Message{Proposal: 1, Revision: 1, Accept: &review.Accept{Name: jobName, Base: base, Seconds: 60}}
		for _, r := range runners {
			require.Contains(t, f.sayRaw(must(r.options.Home.Device())(f), vault.KindJob, seize), "another runner has taken")
		}
		f.pass(time.Minute)
		require.Len(t, other.runJobs(oxygen.RunJobsOptions{}), 1)
	}})
	require.Len(t, results, 1)
	require.False(t, results[0].Signed)

	// A later replay goes by the events' own times.
	f.pass(time.Hour)
	var report oxygen.RemoteReport
	late := must(oxygen.Clone(f.ctx, f.url(), tempDir(t), oxygen.CloneOptions{Options: f.options, Report: &report}))(f)
	require.NoError(t, late.Close())
	require.Len(t, report.Void, 2)
	receipts := f.proposal("1").Receipts
	require.Len(t, receipts, 1)
	require.Equal(t, oxygen.NullString("ci1"), receipts[0].By.Runner)
}

func TestALongJobRenewsItsLeaseAndStopsWhenTheWorkMovesOn(t *testing.T) {
	t.Parallel()
	f, runners := newChecked(t, `["sleep", "120"]`, 1)
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	started, finished := make(chan oxygen.Job, 2), make(chan oxygen.JobResult, 2)
	var running sync.WaitGroup
	running.Go(func() {
		_, err := runners[0].RunJobs(ctx, oxygen.RunJobsOptions{
			Lease: time.Second, Unconfined: true, Env: os.Environ(),
			Started: func(j oxygen.Job) { started <- j }, Finished: func(r oxygen.JobResult) { finished <- r },
		})
		assert.ErrorIs(t, err, context.Canceled)
	})
	<-started
	for f.fetch(); f.fetch().Events == 0; { // only a renewal can come
		time.Sleep(100 * time.Millisecond)
	}
	f.commit(must(f.Agent(f.ctx, "one"))(f), files{"b": "b\n"})
	f.push("one")
	require.False(t, (<-finished).Signed)
	require.EqualValues(t, 2, (<-started).Revision)
	cancel()
	running.Wait()
	d := f.proposal("1")
	require.Empty(t, d.Running)
	require.Empty(t, d.Receipts)
}

func TestAJobThatRunsOutOfTimeFails(t *testing.T) {
	t.Parallel()
	for _, timeout := range []string{"50ms", "1ns"} { // while it runs, and before it can start
		f, runners := newChecked(t, `["sh", "-c", "sleep 120 & wait"]`+"\ntimeout = \""+timeout+"\"", 1)
		result := runners[0].runJobs(oxygen.RunJobsOptions{})[0]
		require.True(t, result.Signed, result.Reason)
		receipt := f.proposal("1").Receipts[0]
		require.False(t, receipt.Passed)
		require.Contains(t, receipt.Log, "stopped after "+timeout)
	}
}

func TestAFailureStandsUntilARetryAndARemovedRunnerCountsForNothing(t *testing.T) {
	t.Parallel()
	flag := filepath.Join(tempDir(t), "flag")
	f, runners := newChecked(t, fmt.Sprintf(`["test", "-e", %q]`, flag), 2)
	require.False(t, runners[0].runJobs(oxygen.RunJobsOptions{})[0].Passed)
	require.Len(t, runners[0].runJobs(oxygen.RunJobsOptions{Retry: true}), 1)
	require.NoError(t, os.WriteFile(flag, nil, 0o600))
	require.Empty(t, runners[1].runJobs(oxygen.RunJobsOptions{}))
	f.pass(time.Second)
	require.True(t, runners[0].runJobs(oxygen.RunJobsOptions{Retry: true})[0].Passed)
	require.True(t, f.proposal("1").Ready)

	must(must(f.Vault(f.ctx, ""))(f).RemoveRunner(f.ctx, "ci0", oxygen.RemoveRunnerOptions{}))(f)
	require.Equal(t, oxygen.StandingDiscounted, f.proposal("1").Receipts[0].Standing)
	require.ErrorIs(t, f.landProposal("1"), oxygen.ErrRefused)
	require.ErrorIs(t, errOf(f.Land(f.ctx, "one", oxygen.LandOptions{})), oxygen.ErrRefused)
	require.ErrorIs(t, errOf(runners[0].Fetch(f.ctx, oxygen.FetchOptions{})), oxygen.ErrRefused)
	require.Len(t, runners[1].runJobs(oxygen.RunJobsOptions{}), 1)
	require.NoError(t, f.landProposal("1"))
}

func TestACommandThatCannotStartSignsNothing(t *testing.T) {
	t.Parallel()
	f, runners := newChecked(t, `["./absent"]`, 1)
	results := runners[0].runJobs(oxygen.RunJobsOptions{})
	require.Len(t, results, 1)
	require.Contains(t, results[0].Reason, "could not start")
	d := f.proposal("1")
	require.Empty(t, d.Receipts)
	require.Empty(t, d.Running)
}
