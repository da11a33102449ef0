package role

import (
	"context"
	"errors"
	"sync"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Ledger is a vault whose role events are replayed into a [Register].
type Ledger interface {
	// Update fetches, and calls build with the view at the ledger's head. If that
	// returns data, Update appends it as an event of [vault.KindRole], beginning
	// again whenever another event comes first. It returns the view after its own.
	Update(ctx context.Context, build func(View) ([]byte, error)) (View, error)
}

// Follow returns the Ledger of a vault that nothing else replays. The register
// is as of the vault's pin, and is kept so. Only rules' Keyring changes. A view
// is good until the next update.
func Follow(v *vault.Vault, register *Register, rules Rules) Ledger {
	rules.Keyring = v.Keyring()
	return &follower{vault: v, register: register, rules: rules}
}

type follower struct {
	mu       sync.Mutex
	vault    *vault.Vault
	register *Register
	rules    Rules
}

func (f *follower) apply(e *vault.Event) error {
	if e.Keyring != nil {
		f.rules.Keyring = e.Keyring
	}
	if newer, ok := errors.AsType[*oxy.VersionError](f.register.Apply(e, f.rules)); ok {
		return newer
	}
	return nil
}

func (f *follower) view() View {
	member, _ := f.vault.Member() // a replay has refused anyone else
	pin := f.vault.Pin()
	return View{f.register, f.rules, Head{pin.Sequence, pin.Event}, member}
}

func (f *follower) Update(ctx context.Context, build func(View) ([]byte, error)) (View, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	event, err := f.vault.Publish(ctx, f.apply, func() (*vault.Draft, error) {
		data, err := build(f.view())
		if err != nil || data == nil {
			return nil, err
		}
		return &vault.Draft{Kind: vault.KindRole, Data: data}, nil
	})
	if event != nil {
		err = errors.Join(err, f.apply(event))
	}
	return f.view(), err
}
