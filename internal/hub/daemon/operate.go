package daemon

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/hub/reader"
)

// operate opens a hub's database, and makes none.
func operate[T any](ctx context.Context, c launch.Storage, do func(*hub.Operator) (T, error)) (result T, err error) {
	if _, err := os.Stat(filepath.Join(c.Data, databaseFile)); c.Database == "" && errors.Is(err, fs.ErrNotExist) {
		return result, errkind.New(errkind.NotFound, "%s holds no hub: run this where the hub keeps its data, with the same --data or --database as `oxy hub serve`", c.Data)
	}
	db, err := openDatabase(ctx, c)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	operator, err := hub.NewOperator(ctx, db)
	if err != nil {
		return result, err
	}
	return do(operator)
}

// List returns a hub's accounts and repositories.
func List(ctx context.Context, c launch.Storage) (launch.Inventory, error) {
	return operate(ctx, c, func(o *hub.Operator) (launch.Inventory, error) { return o.List(ctx) })
}

// RemoveAccount is [hub.Operator.RemoveAccount].
func RemoveAccount(ctx context.Context, c launch.Storage, name string) (launch.Account, error) {
	return operate(ctx, c, func(o *hub.Operator) (launch.Account, error) {
		return o.RemoveAccount(ctx, strings.ToLower(strings.TrimSpace(name)))
	})
}

// RemoveRepository is [hub.Operator.RemoveRepository].
func RemoveRepository(ctx context.Context, c launch.Storage, id identity.ID, options launch.RemoveOptions) (launch.Repository, error) {
	if err := checkShared(c); err != nil {
		return launch.Repository{}, err
	}
	return operate(ctx, c, func(o *hub.Operator) (launch.Repository, error) {
		blobs, err := openBlobs(ctx, c)
		if err != nil {
			return launch.Repository{}, err
		}
		removed, err := o.RemoveRepository(ctx, id, blobs, options)
		if err != nil || c.Data == "" {
			return removed, err
		}
		// This hub is stopped, and may never start again to delete its plaintext.
		keys, err := o.ReaderKeys(ctx)
		if err == nil {
			err = reader.Purge(plaintextDir(c), keys...)
		}
		return removed, err
	})
}
