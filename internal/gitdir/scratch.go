package gitdir

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/tempdir"
)

// A scratch is a temporary index and work tree beside the checkout's own.
type scratch struct {
	*Checkout
	dir string
}

func (c *Checkout) withScratch(use func(scratch) error) error {
	dir, err := tempdir.Make("", "oxy-git-")
	if err != nil {
		return err
	}
	s := scratch{c, dir.Path}
	if err = os.Mkdir(s.files(), 0o700); err == nil {
		err = use(s)
	}
	return errors.Join(err, dir.Remove())
}

func (s scratch) files() string { return filepath.Join(s.dir, "files") }

func (s scratch) index() string { return filepath.Join(s.dir, "index") }

func (s scratch) run(ctx context.Context, input string, args ...string) ([]byte, error) {
	repo := *s.Repo
	repo.WorkTree = s.files()
	out, err := repo.Run(ctx, git.Command{
		Args:  slices.Concat(amongForeignFiles(), s.filtersInCheckout(), args),
		Env:   []string{"GIT_INDEX_FILE=" + s.index(), "OXY_CHECKOUT=" + s.WorkTree},
		Stdin: strings.NewReader(input),
	})
	return out, err
}

// amongForeignFiles returns the settings for a work tree that an agent wrote. A relative hooks path would lead into it.
func amongForeignFiles() (settings []string) {
	for _, setting := range [...]string{
		"hooksPath=" + os.DevNull, "fsmonitor=false", "splitIndex=false", "untrackedCache=false",
		"sparseCheckout=false", "ignoreCase=false", "symlinks=true",
	} {
		settings = append(settings, "-c", "core."+setting)
	}
	return settings
}

// filtersInCheckout returns settings that start clean filters where they always
// start. Among the scratch files, "./filter" would be missing, or be an agent's.
func (c *Checkout) filtersInCheckout() (settings []string) {
	const enter = `cd "$OXY_CHECKOUT" || exit; GIT_WORK_TREE=$OXY_CHECKOUT; unset GIT_INDEX_FILE; `
	for key, command := range c.config {
		name, isFilter := strings.CutPrefix(key, "filter.")
		// These two look at the file itself, and not only at their input.
		if !isFilter || command == "" || strings.HasPrefix(name, "lfs.") || strings.HasPrefix(name, "annex.") {
			continue
		}
		if strings.HasSuffix(name, ".clean") || strings.HasSuffix(name, ".process") {
			settings = append(settings, "-c", key+"="+enter+command)
		}
	}
	return settings
}

// indexInfo is the input of `git update-index -z --index-info`. Deletions go
// first, since a file may take the place of a directory.
func (c *Checkout) indexInfo(entries []git.Entry) string {
	var deleted, set strings.Builder
	for _, e := range entries {
		if e.Mode == content.Absent {
			fmt.Fprintf(&deleted, "0 %s\t%s\x00", strings.Repeat("0", 2*len(c.EmptyTree())), e.Path)
		} else {
			fmt.Fprintf(&set, "%s %s\t%s\x00", git.FormatMode(e.Mode), e.ID, e.Path)
		}
	}
	return deleted.String() + set.String()
}

// add stores the scratch files as `git add` would, and returns the entries with their IDs.
func (s scratch) add(ctx context.Context, entries []git.Entry) ([]git.Entry, error) {
	for mode, flag := range map[content.Mode][]string{content.Symlink: nil, content.Regular: {"--chmod=-x"}, content.Executable: {"--chmod=+x"}} {
		var paths strings.Builder
		for _, e := range entries {
			if e.Mode == mode {
				paths.WriteString(e.Path + "\x00")
			}
		}
		if paths.Len() == 0 {
			continue
		}
		if _, err := s.run(ctx, paths.String(), slices.Concat([]string{"update-index", "--add", "--replace"}, flag, []string{"-z", "--stdin"})...); err != nil {
			return nil, err
		}
	}
	out, err := s.run(ctx, "", "ls-files", "-z", "--stage")
	ids := map[string]git.ID{}
	for _, line := range fields(out) {
		head, path, _ := strings.Cut(line, "\t")
		_, id, _ := strings.Cut(strings.TrimSuffix(head, " 0"), " ")
		if ids[path], err = git.ParseID(id); err != nil {
			break
		}
	}
	entries = slices.Clone(entries)
	for i, e := range entries {
		if e.Mode == content.Absent {
			continue
		}
		// Git passes over a name that it will not have, with only a warning.
		if entries[i].ID = ids[e.Path]; err == nil && ids[e.Path] == "" {
			err = fmt.Errorf("git allows no file to be called %q", e.Path)
		}
	}
	return entries, err
}
