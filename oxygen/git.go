package oxygen

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// shieldFromGit keeps git and the store out of each other's way. Git then takes
// .oxy for a repository of its own: `git clean` spares it, and git run in an
// agent's workspace cannot reach a checkout around it.
func shieldFromGit(c *core) error {
	err := errors.Join(os.MkdirAll(c.path(".git", "objects"), 0o777), os.MkdirAll(c.path(".git", "refs"), 0o777),
		os.WriteFile(c.path(".git", "HEAD"), []byte("ref: refs/heads/none\n"), 0o666),
		os.WriteFile(c.path(".git", "config"), []byte("[core]\n\trepositoryformatversion = 0\n\tbare = true\n"), 0o666))
	if info, statErr := os.Stat(filepath.Join(c.root, ".git")); err != nil || statErr != nil || !info.IsDir() {
		return err
	}
	const line = "/.oxy/\n"
	exclude := c.excludeFiles[0]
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
