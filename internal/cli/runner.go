package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type runnerCmd struct {
	Pair   runnerPairCmd   `cmd:"" help:"Make a machine your runner. With no argument, print how."`
	List   runnerListCmd   `cmd:"" default:"withargs" help:"List the runners, and what they are doing."`
	Remove runnerRemoveCmd `cmd:"" help:"Remove a runner, revoke its key, and start a new epoch."`
	Run    runnerRunCmd    `cmd:"" help:"Run the jobs that open proposals need, and sign their receipts."`
}

type runnerPairCmd struct {
	Target      string         `arg:"" optional:"" name:"url|code" help:"On the runner, the vault's address. In your repository, the code that the runner printed."`
	For         identity.KeyID `placeholder:"ID" help:"On the runner: the person whom it serves."`
	Name        string         `placeholder:"NAME" help:"On the runner: what to call it. The default is its host's name."`
	Fingerprint string         `placeholder:"TEXT" help:"With a code: the fingerprint that the runner printed."`
	Expires     expiry         `placeholder:"DURATION" help:"With a code: how long the runner may sign, such as 90d."`
	vaultFlag
}

func (c *runnerPairCmd) run(a *app) error {
	switch {
	case c.Target == "":
		return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.RunnerInvitation, error) {
			return v.InviteRunner(a.ctx, oxygen.InviteRunnerOptions{})
		}, func(i oxygen.RunnerInvitation) {
			a.chat.line("On the runner, with an empty OXY_HOME, run:")
			a.out.line("  oxy runner pair %s --for %s", shellword.Quote(i.URL), i.For.String())
		})
	case strings.ContainsAny(c.Target, `#/\`):
		return c.ask(a)
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.Runner, error) {
		return v.AdmitRunner(a.ctx, c.Target, c.Fingerprint, oxygen.AdmitRunnerOptions{Expires: time.Duration(c.Expires)})
	}, func(r oxygen.Runner) {
		a.chat.line("Admitted %s, with key %s.", actorSpan(r.VaultActor), r.Key.Short())
		if len(r.Unlisted) > 0 {
			a.out.line("To make its receipts count, add its key to the runners of the rules for %s, and ask for a receipt there:", strings.Join(r.Unlisted, ", "))
			a.out.line(`  runners = ["%s"]`, r.Key.String())
			a.out.line(`  receipts = ["test"]`)
			a.chat.hint("First push a .oxyjobs.toml that defines the job. Then edit `oxy policy show > FILE`, and run `oxy policy set FILE` and `oxy push`.")
		}
	})
}

func (c *runnerPairCmd) ask(a *app) error {
	v, err := a.openVault(a.location(c.Target))
	if err != nil {
		return err
	}
	if c.Name == "" {
		c.Name, _ = os.Hostname() // the library has a default
	}
	pairing, err := v.PairRunner(a.ctx, oxygen.PairRunnerOptions{For: c.For, Name: c.Name})
	return report(a, pairing, err, func(p oxygen.RunnerPairing) {
		a.chat.line("In the repository of the person whom %s serves, run:", bold.of(p.Name))
		a.out.line("  oxy runner pair %s --fingerprint %s", bold.of(p.Code), bold.of(p.Fingerprint))
		a.chat.hint("Read the fingerprint from this screen. Afterwards, run here: oxy clone %s DIR && oxy -C DIR runner run", shellword.Quote(v.URL()))
	})
}

type runnerListCmd struct{ vaultFlag }

func (c *runnerListCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) ([]oxygen.Runner, error) { return v.Runners(a.ctx) }, func(runners []oxygen.Runner) {
		if len(runners) == 0 {
			a.chat.line("There is no runner. `oxy runner pair` adds one.")
		}
		a.out.table("", lists.Map(runners, func(r oxygen.Runner) []span {
			platform, rules := plain.of(r.Platform), plain.of("for "+strings.Join(r.Listed, ", "))
			if r.Registered == 0 {
				platform = dim.of("has not run yet")
			} else if !r.Confined {
				platform = red.of(r.Platform + ", unconfined")
			}
			if len(r.Listed) == 0 {
				rules = red.of("not in policy")
			}
			jobs := lists.Map(r.Running, func(j oxygen.JobLease) string { return fmt.Sprintf("running %s on %d", j.Name, j.Proposal) })
			return []span{yellow.of(r.Key.Short()), actorSpan(r.VaultActor), platform, rules, plain.of(strings.Join(jobs, ", "))}
		}))
	})
}

type runnerRemoveCmd struct {
	Name string `arg:"" help:"The runner's name, or a prefix of its key."`
	vaultFlag
}

func (c *runnerRemoveCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.KeyringResult, error) {
		return v.RemoveRunner(a.ctx, c.Name, oxygen.RemoveRunnerOptions{})
	}, a.showEpoch)
}

type runnerRunCmd struct {
	Once     bool     `help:"End when no job is left."`
	Retry    bool     `help:"Run the jobs that have failed again, once each."`
	Interval duration `placeholder:"DURATION" help:"How often to look for jobs. The default is 10s."`
	Lease    duration `placeholder:"DURATION" help:"How long others wait if this runner dies. The default is 5m."`
	PassEnv  []string `placeholder:"NAME" help:"Give jobs this variable too. Can be repeated."`
	confinementFlags
	remoteFlag
}

func (c *runnerRunCmd) run(a *app) error {
	a.interrupt() // so that Ctrl-C gives the lease up
	if err := a.open(); err != nil {
		return err
	}
	defer a.repo.Close()
	command := a.commandOptions(c.confinementFlags)
	tell := func(format string, args ...any) {
		a.progress.clear()
		p := a.chat
		if a.JSON {
			p = a.aside()
		}
		p.line(format, args...)
		p.flush()
	}
	results, err := a.repo.RunJobs(a.ctx, oxygen.RunJobsOptions{
		Remote: c.Remote, Once: c.Once, Retry: c.Retry, Interval: time.Duration(c.Interval), Lease: time.Duration(c.Lease),
		Env: command.Env, PassEnv: c.PassEnv, Writable: command.Writable, Unconfined: command.Unconfined,
		Started: func(j oxygen.Job) {
			tell("Running %s on proposal %d, revision %d.", bold.of(j.Name), j.Proposal, j.Revision)
		},
		Finished: func(r oxygen.JobResult) {
			if r.Signed {
				tell("Signed that %s %s on proposal %d%s", bold.of(r.Name), outcomeSpan(r.Passed), r.Proposal, strings.TrimSuffix(": "+r.Reason, ": ")+".")
			} else {
				tell("Signed nothing for %s on proposal %d: %s", bold.of(r.Name), r.Proposal, r.Reason)
			}
		},
		Notice: func(text string) {
			a.warn([]string{text})
			a.errOut.flush()
		},
	})
	if !c.Once && errors.Is(err, context.Canceled) {
		err = nil // that is how a service ends
	}
	return report(a, results, err, func(r oxygen.RunJobsResult) {
		if c.Once && len(r.Jobs) == 0 {
			a.chat.line("No job is waiting.")
		}
	})
}
