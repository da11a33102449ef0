package oxygen

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/vault"
)

// A Mirror is a verified copy of a vault, for a server that shows or guards it.
// It has no working files, so no path that a member chose reaches the disk.
// One process uses its directory at a time.
type Mirror struct{ repo *Repo }

// OpenMirror opens the mirror in dir. If there is none it makes one, which verifies
// the whole vault as [Clone] does. Call [Mirror.Update] next.
func OpenMirror(ctx context.Context, address vault.Address, dir string, options Options) (*Mirror, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_, err := os.Stat(filepath.Join(dir, layout.StoreDir))
	if errors.Is(err, fs.ErrNotExist) {
		err = replica.VaultError(makeMirror(ctx, address, dir, options))
	}
	if err != nil {
		return nil, err
	}
	repo, err := Open(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	if _, err := repo.Vault(ctx, address.String()); err != nil {
		return nil, errors.Join(errkind.New(ErrExists, "%s holds no mirror of that vault: %v", dir, err), repo.Close())
	}
	return &Mirror{repo}, nil
}

func makeMirror(ctx context.Context, address vault.Address, dir string, options Options) error {
	key, err := replica.DeviceKey(options.keys())
	if err != nil {
		return err
	}
	staging := repoAt(filepath.Join(dir, layout.StagingDir), options)
	if err = replica.NewCloning(ctx, staging).FetchBare(address, key); err == nil {
		err = os.Rename(staging.Path(), filepath.Join(dir, layout.StoreDir))
	}
	return errors.Join(err, os.RemoveAll(staging.Root))
}

// Repo returns the repository, only to read. Its bookmarks and tags are the
// vault's, and each bookmark on which an agent has pushed work is a session, named NAME@REMOTE as a clone would land it.
func (m *Mirror) Repo() *Repo { return m.repo }

// Close lets go of open files.
func (m *Mirror) Close() error { return m.repo.Close() }

// A MirrorStatus says how far a mirror has come.
type MirrorStatus struct {
	// Events counts all those of the vault.
	Events uint64 `json:"events"`
}

// Update verifies and stores all that is new in the vault.
func (m *Mirror) Update(ctx context.Context) (MirrorStatus, error) {
	return replica.With(ctx, m.repo.space, DefaultRemote, func(l *replica.Ledger) (MirrorStatus, error) {
		if err := l.Replay(); err != nil {
			return MirrorStatus{}, err
		}
		return MirrorStatus{l.Remote.Sequence}, l.Space.Repo.Anonymous().Try(ctx, l.Follow)
	})
}

// A JudgeResult says whether an event would count.
type JudgeResult struct {
	// Void says why it would not, or is empty.
	Void string `json:"void"`
}

// Judge says whether an event would be void if the vault took it next. It stores
// nothing of the event. The error is [vault.ErrBehind] if another has its number.
// An edit of the keyring is not for Judge, since that always stands.
func (m *Mirror) Judge(ctx context.Context, event []byte) (JudgeResult, error) {
	void, err := replica.With(ctx, m.repo.space, DefaultRemote, func(l *replica.Ledger) (string, error) { return l.Preview(event) })
	return JudgeResult{void}, err
}
