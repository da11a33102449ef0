package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// A RunnerInvitation is what a machine needs to ask to be a person's runner. It holds no secret.
type RunnerInvitation struct {
	// URL is the vault's whole address.
	URL string `json:"url"`
	// For is the person who will admit the runner.
	For identity.KeyID `json:"for"`
}

// InviteRunnerOptions adjust [Vault.InviteRunner]. There are none yet.
type InviteRunnerOptions struct{}

// InviteRunner returns what to give [Vault.PairRunner] on the runner.
func (v *Vault) InviteRunner(ctx context.Context, _ InviteRunnerOptions) (RunnerInvitation, error) {
	if err := v.personOnly("pair runners"); err != nil {
		return RunnerInvitation{}, err
	}
	return visit(ctx, v, nil, func(a *access) (RunnerInvitation, error) {
		me, err := a.open.Member()
		return RunnerInvitation{v.URL(), me.Person}, err
	})
}

// PairRunnerOptions say whose runner a machine is to be.
type PairRunnerOptions struct {
	// For is the person who will admit it. Name is what the members will know it by.
	For  identity.KeyID
	Name string
}

// A RunnerPairing is a runner's request, waiting in the vault's store.
type RunnerPairing struct {
	// Key is the runner's.
	Key identity.KeyID `json:"key"`
	// Name is what the members will know it by.
	Name string `json:"name"`
	// Code finds the request.
	Code string `json:"code"`
	// Fingerprint shows that the request is this runner's, and must not travel through the store.
	Fingerprint string `json:"fingerprint"`
}

// PairRunner runs on the runner. It makes a key there, if Home has none, and no owner key, and
// leaves the key's request to join in the vault's store for [Vault.AdmitRunner].
func (v *Vault) PairRunner(ctx context.Context, options PairRunnerOptions) (_ RunnerPairing, err error) {
	if options.For, err = v.keys.ServedPerson(options.For); err != nil {
		return RunnerPairing{}, err
	} else if options.For == (identity.KeyID{}) {
		return RunnerPairing{}, errkind.New(ErrInvalid, "a runner acts for a person: `oxy runner pair`, in their repository, prints the whole command")
	}
	if _, err := v.keys.Home.Owner(nil); err == nil && !v.keys.Given {
		return RunnerPairing{}, errkind.New(ErrInvalid, "%s holds a person's keys, and a runner needs its own: give it an empty OXY_HOME", v.keys.Home)
	}
	mailbox, err := v.mailbox(ctx, nil)
	if err != nil {
		return RunnerPairing{}, err
	}
	name := cmp.Or(options.Name, "runner")
	request, err := v.RequestToJoin(ctx, JoinOptions{Name: name, Label: name, For: options.For, Kind: identity.KindHost})
	if err != nil {
		return RunnerPairing{}, err
	}
	text := []byte(request.Text)
	return RunnerPairing{request.Key, name, vault.MailboxCode(text), request.Fingerprint}, replica.VaultError(mailbox.Post(ctx, text))
}

// mailbox returns the store as a member's key sees it or, for nil, as anyone does.
func (v *Vault) mailbox(ctx context.Context, key vault.Key) (vault.Mailbox, error) {
	storage, err := replica.StoreAt(ctx, v.core, v.address)
	if err != nil {
		return nil, err
	}
	if host, ok := storage.(vault.Host); ok && key != nil {
		storage = host.As(key)
	}
	mailbox, ok := storage.(vault.Mailbox)
	if !ok {
		return nil, errkind.New(ErrInvalid, "%s cannot hold a request: carry one by hand, with `oxy vault device request --kind runner`", v.address.Location)
	}
	return mailbox, nil
}

// AdmitRunnerOptions say on what terms a runner joins.
type AdmitRunnerOptions struct {
	// Expires is how long its key may sign. The default is for ever.
	Expires time.Duration
}

// AdmitRunner makes the key that waits under a code a member of the vault, as a runner, and the
// person's delegate, as a host. It can then read all history. Its receipts count once policy lists it.
func (v *Vault) AdmitRunner(ctx context.Context, code, fingerprint string, options AdmitRunnerOptions) (Runner, error) {
	if err := v.personOnly("pair runners"); err != nil {
		return Runner{}, err
	}
	code, ok := vault.ParseMailboxCode(code)
	if !ok || lettersOf(fingerprint) == "" {
		return Runner{}, errkind.New(ErrInvalid, "give the code, such as ABCD-EFGH, and the fingerprint that `oxy runner pair` printed on the runner")
	}
	key, err := replica.DeviceKey(v.keys)
	if err != nil {
		return Runner{}, err
	}
	mailbox, err := v.mailbox(ctx, key)
	if err != nil {
		return Runner{}, err
	}
	text, err := mailbox.Collect(ctx, code)
	if errors.Is(err, vault.ErrNoRequest) {
		return Runner{}, errkind.New(ErrNotFound, "no runner waits under the code %s: run `oxy runner pair` on it again", code)
	} else if err != nil {
		return Runner{}, replica.VaultError(err)
	}
	// The right fingerprint is not told, lest it be pasted in place of the runner's.
	if request, err := vault.ParseRequest(string(text)); err != nil || lettersOf(request.Fingerprint) != lettersOf(fingerprint) {
		return Runner{}, errkind.New(ErrUnverified, "the request under that code does not have that fingerprint: compare it with the runner's screen again")
	} else if request.Person != (identity.KeyID{}) {
		return Runner{}, errkind.New(ErrInvalid, "the request under that code is a person's, and not a runner's")
	}
	admitted, err := v.AddDevice(ctx, string(text), AddDeviceOptions{Role: vault.RoleRunner, Fingerprint: fingerprint, Expires: options.Expires})
	if err != nil {
		return Runner{}, err
	}
	_ = mailbox.Discard(ctx, code) // it is of no use to anyone now
	return v.runnerNamed(ctx, admitted.Key.String())
}

// A Runner is a machine that signs receipts.
type Runner struct {
	VaultActor
	// Registered is when it last announced itself, or zero until it has run.
	Registered identity.Time `json:"registered"`
	// Platform is the one that it then gave.
	Platform string `json:"platform"`
	// Confined says that it confines jobs.
	Confined bool `json:"confined"`
	// Listed has the patterns of the policy's rules that name it as a runner.
	Listed []string `json:"listed"`
	// Unlisted has those of the other rules that ask for receipts or, if none does, that of the first bookmark's rule.
	Unlisted []string `json:"unlisted"`
	// Running lists the jobs that it has under a live lease.
	Running []JobLease `json:"running"`
}

// Runners lists the members that are runners, or have registered as one.
func (v *Vault) Runners(ctx context.Context) ([]Runner, error) {
	return visit(ctx, v, nil, func(a *access) ([]Runner, error) {
		if a.ledger == nil {
			return nil, errkind.New(ErrNoRepository, "%s holds no Oxygen repository, and so no proposals to check", v.address.Location)
		}
		return work.Query(ctx, a.ledger.Space, func(k *work.Attempt) ([]Runner, error) { return listRunners(a.ledger, k) })
	})
}

func listRunners(l *replica.Ledger, k *work.Attempt) ([]Runner, error) {
	state := l.Reviews(k)
	view, viewErr := l.Remote.Ledger.View(k.Batch)
	open, err := state.AllOpen()
	if err = cmp.Or(viewErr, err); err != nil {
		return nil, err
	}
	var leases []JobLease
	for _, p := range open {
		live, err := liveLeases(state, view, p, k.Now)
		if leases = append(leases, live...); err != nil {
			return nil, err
		}
	}
	rules := slices.DeleteFunc(slices.Clone(view.Policy.Rules), func(r policy.Rule) bool { return len(review.Jobs(r))+len(r.Runners) == 0 })
	if trunk, ok := view.Policy.Match(k.Meta.Trunk); ok && len(rules) == 0 {
		rules = []policy.Rule{trunk}
	}
	runners := []Runner{}
	for _, m := range l.Vault.Keyring().Members {
		registration, err := state.Registration(m.Key)
		if err != nil {
			return nil, err
		} else if m.Role != vault.RoleRunner && registration.Time == 0 {
			continue
		}
		r := Runner{
			VaultActor: actorOf(review.ActorOf(view.People, m)), Registered: registration.Time, Platform: registration.Platform, Confined: registration.Confined,
			Listed: []string{}, Unlisted: []string{}, Running: slices.DeleteFunc(append([]JobLease{}, leases...), func(j JobLease) bool { return j.By.Key != m.Key }),
		}
		for _, rule := range rules {
			if slices.Contains(rule.Runners, m.Key) {
				r.Listed = append(r.Listed, rule.Pattern)
			} else {
				r.Unlisted = append(r.Unlisted, rule.Pattern)
			}
		}
		runners = append(runners, r)
	}
	return runners, nil
}

func (v *Vault) runnerNamed(ctx context.Context, text string) (Runner, error) {
	runners, err := v.Runners(ctx)
	if err != nil {
		return Runner{}, err
	}
	return findOne(runners, "runner", text, func(r Runner) (identity.KeyID, bool) { return r.Key, string(r.Runner) == text })
}

// RemoveRunnerOptions adjust [Vault.RemoveRunner]. There are none yet.
type RemoveRunnerOptions struct{}

// RemoveRunner is [Vault.RevokeDevice] for a runner, by its name or a prefix of its
// key. It reads nothing new, and its receipts count for nothing that has yet to land.
func (v *Vault) RemoveRunner(ctx context.Context, name string, _ RemoveRunnerOptions) (KeyringResult, error) {
	find := func(ring *vault.Keyring, _ *identity.Directory, me vault.Member) (identity.KeyID, error) {
		runners := slices.DeleteFunc(slices.Clone(ring.Members), func(m vault.Member) bool { return !m.Delegated || m.Role == vault.RoleAgent })
		m, err := findOne(runners, "runner", name, func(m vault.Member) (identity.KeyID, bool) { return m.Key, m.Label == name })
		if err == nil {
			err = mayRemove(me, m)
		}
		return m.Key, err
	}
	return v.remove(ctx, name, find, func(c *keyringEdit, key identity.KeyID) error {
		c.RemoveMembers = []identity.KeyID{key}
		return c.revoke(key)
	})
}
