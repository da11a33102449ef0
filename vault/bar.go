package vault

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
)

// minPrefix is the fewest hexadecimal digits that name a key.
const minPrefix = 6

// A BarredError refuses to encrypt while the keyring has members who are to be
// removed. It matches [ErrNotAllowed].
type BarredError struct{ Members []Member }

func (e *BarredError) Error() string {
	m := e.Members[0]
	return fmt.Sprintf("key %s (%s) is revoked here but still a member of the vault, so nothing is encrypted until it is removed: its owner or an admin can, with `oxy vault device revoke %[1]s`", m.Key.Short(), m.Label)
}

// Unwrap returns [ErrNotAllowed].
func (*BarredError) Unwrap() error { return ErrNotAllowed }

func barsIn(home identity.Home, address Address) string {
	return filepath.Join(string(marksIn(home)), "barred-"+address.Vault.String())
}

// Bar has every vault that is opened at an address with this key directory
// refuse to encrypt for a key, or for a person's keys, named by a prefix of the
// ID. Call it for a removal that has not reached the store.
func Bar(home identity.Home, address Address, prefix string) error {
	if !isPrefix(prefix) {
		return because(ErrInvalid, "%.80q is not an ID, or its first %d digits or more", prefix, minPrefix)
	} else if home == "" {
		return nil
	}
	if err := atomicfile.MakeDir(barsIn(home, address), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(barsIn(home, address), strings.ToLower(prefix)), nil)
}

// Unbar undoes a call of [Bar] with the same prefix, if there was one.
func Unbar(home identity.Home, address Address, prefix string) error {
	if !isPrefix(prefix) || home == "" {
		return nil
	}
	return os.RemoveAll(filepath.Join(barsIn(home, address), strings.ToLower(prefix)))
}

func isPrefix(text string) bool {
	return len(text) >= minPrefix && len(text) <= 2*len(identity.KeyID{}) && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}

// Barred lists the members that [Bar] or [Options.Revoked] names. While there
// is one, only an edit that removes them all can be appended.
func (v *Vault) Barred(ctx context.Context) ([]Member, error) {
	return v.barredIn(ctx, v.state.Load().ring)
}

func (v *Vault) barredIn(ctx context.Context, r *ring) (barred []Member, err error) {
	var bars []fs.DirEntry
	if v.home != "" {
		if bars, err = os.ReadDir(barsIn(v.home, v.address)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if r == nil || len(bars) == 0 && v.revoked == nil {
		return nil, nil
	}
	members := make([]Member, len(r.Devices))
	for i, d := range r.Devices {
		members[i] = r.member(d)
	}
	var revoked []identity.KeyID
	if v.revoked != nil {
		if revoked, err = v.revoked(ctx, members); err != nil {
			return nil, err
		}
	}
	for _, m := range members {
		names := func(bar fs.DirEntry) bool {
			return strings.HasPrefix(m.Key.String(), bar.Name()) || strings.HasPrefix(m.Person.String(), bar.Name())
		}
		if slices.Contains(revoked, m.Key) || slices.ContainsFunc(bars, names) {
			barred = append(barred, m)
		}
	}
	return barred, nil
}

// checkBars refuses to encrypt under a keyring that has a barred member.
func (v *Vault) checkBars(ctx context.Context, r *ring) error {
	barred, err := v.barredIn(ctx, r)
	if len(barred) > 0 {
		return &BarredError{barred}
	}
	return err
}
