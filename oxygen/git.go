package oxygen

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// gitExcludeFile returns where git keeps the private ignore rules of a checkout.
// In a linked worktree or a submodule, .git is a file that leads there.
func gitExcludeFile(root string) string {
	follow := func(dir, file, prefix string) (string, bool) {
		text, err := os.ReadFile(filepath.Join(dir, file))
		path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return path, err == nil && ok
	}
	dir := filepath.Join(root, ".git")
	if info, err := os.Stat(dir); err == nil && info.Mode().IsRegular() {
		if linked, ok := follow(root, ".git", "gitdir: "); ok {
			dir = linked
		}
		if common, ok := follow(dir, "commondir", ""); ok {
			dir = common
		}
	}
	return filepath.Join(dir, "info", "exclude")
}

// shieldFromGit keeps git and the store out of each other's way. Git then takes
// .oxy for a repository of its own: `git clean` spares it, and git run in an
// agent's workspace cannot reach a checkout around it.
func shieldFromGit(c *core) error {
	err := errors.Join(os.MkdirAll(c.path(".git", "objects"), 0o777), os.MkdirAll(c.path(".git", "refs"), 0o777),
		os.WriteFile(c.path(".git", "HEAD"), []byte("ref: refs/heads/none\n"), 0o666),
		os.WriteFile(c.path(".git", "config"), []byte("[core]\n\trepositoryformatversion = 0\n\tbare = true\n"), 0o666))
	exclude := gitExcludeFile(c.root)
	if _, notGit := os.Stat(filepath.Join(filepath.Dir(exclude), "..", "HEAD")); err != nil || notGit != nil {
		return err
	}
	const line = "/.oxy/\n"
	rules, err := os.ReadFile(exclude)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || bytes.Contains(rules, []byte(line)) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(exclude), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(exclude, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + line)
	return errors.Join(err, file.Close())
}
