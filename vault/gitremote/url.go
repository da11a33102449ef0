package gitremote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/git"
)

// URLPrefix begins the URL of a git remote that is a vault. Its address follows.
const URLPrefix = "oxy::"

// ErrAmbiguous means that [Find] must be told which remote is meant.
var ErrAmbiguous = errors.New("git has several vaults as remotes")

// FindOptions say which of git's remotes is wanted.
type FindOptions struct {
	// Remote is its name. The default is the only one that is a vault, or else origin.
	Remote string
	// UserHome takes the place of "~" at the start of a path.
	UserHome string
}

// Find returns the address of a vault that is a remote of the git repository around
// dir, with any path made absolute. It returns "" if there is no such remote, no
// repository, or no git.
func Find(ctx context.Context, dir string, options FindOptions) (string, error) {
	ask := func(args ...string) string {
		out, _ := (&git.Repo{}).Run(ctx, git.Command{Args: append([]string{"-C", dir}, args...)}) // a failure means that there is none
		return strings.TrimSuffix(string(out), "\n")
	}
	var names, addresses []string
	for line := range strings.Lines(ask("remote", "-v") + "\n") {
		name, url, _ := strings.Cut(line, "\t")
		url, fetches := strings.CutSuffix(url, " (fetch)\n")
		if address, ours := strings.CutPrefix(url, URLPrefix); ours && fetches && (options.Remote == "" || name == options.Remote) {
			names, addresses = append(names, name), append(addresses, strings.TrimSpace(address))
		}
	}
	origin := slices.Index(names, "origin")
	if len(names) == 0 {
		return "", ctx.Err()
	} else if origin < 0 && len(names) > 1 {
		return "", fmt.Errorf("%w, %s", ErrAmbiguous, strings.Join(names, " and "))
	}
	address := addresses[max(origin, 0)]
	if rest, found := strings.CutPrefix(address, "~/"); found && options.UserHome != "" {
		address = filepath.Join(options.UserHome, rest)
	}
	if address == "" || strings.Contains(address, "://") || filepath.IsAbs(address) {
		return address, nil
	}
	top := cmp.Or(ask("rev-parse", "--show-toplevel"), dir)
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return filepath.Abs(filepath.Join(top, address))
}

// PinURL writes the vault's whole address into the URL of git's remote with a name. Call
// it for a clone: git keeps a relative path as it was typed, and from within the clone
// that leads somewhere else.
func (r *Remote) PinURL(ctx context.Context, name string) error {
	if r.local == nil {
		return ErrNoRepository
	}
	key := "remote." + name + ".url"
	// With url.*.insteadOf the clone has another URL, which is the user's to keep.
	if url, err := r.local.Line(ctx, "config", "--local", "--get", key); err != nil || !strings.HasPrefix(url, URLPrefix) {
		return ctx.Err()
	}
	_, err := r.local.Line(ctx, "config", "--local", "--", key, URLPrefix+r.address.String())
	return err
}
