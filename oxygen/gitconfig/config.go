// Package gitconfig reads git's configuration as git does, without starting
// git, which would take longer than most of oxy's commands.
//
// Package oxygen does not look for the user's global ignore file. To leave out
// what git and oxy leave out, [Read] the configuration, and put
// [Config.ExcludesFile] in the ExcludeFiles of oxygen.Options.
package gitconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// ErrMalformed means that git would refuse the configuration too.
var ErrMalformed = errors.New("malformed git configuration")

// A Config is the settings that apply in one directory.
type Config struct {
	repository
	lookupEnv func(string) (string, bool)
	settings  []setting // the last one wins
	// remoteURLs are known only on a second reading, which an include asks for with wantsRemotes.
	remoteURLs   []string
	wantsRemotes bool
}

type setting struct{ key, value string }

// Options give the surroundings in which git would run.
type Options struct {
	// LookupEnv is [os.LookupEnv] for this process's environment. Nil stands for an
	// empty one, in which the user's settings are not found.
	LookupEnv func(name string) (value string, set bool)
}

// Read reads the system's, the user's and the repository's settings, and those
// in the environment. Where dir is in no git repository, conditional includes
// are judged as if it were the top of one.
func Read(dir string, options Options) (*Config, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	lookupEnv := options.LookupEnv
	if lookupEnv == nil {
		lookupEnv = func(string) (string, bool) { return "", false }
	}
	c := &Config{repository: findRepository(dir), lookupEnv: lookupEnv}
	if err := c.readAll(); err != nil || !c.wantsRemotes {
		return c, err
	}
	for _, s := range c.settings {
		if strings.HasPrefix(s.key, "remote.") && strings.HasSuffix(s.key, ".url") {
			c.remoteURLs = append(c.remoteURLs, s.value)
		}
	}
	c.settings = nil
	return c, c.readAll()
}

func (c *Config) getenv(name string) string {
	value, _ := c.lookupEnv(name)
	return value
}

// Get returns a setting, such as "user.name".
func (c *Config) Get(key string) (value string, found bool) {
	key = canonical(key)
	for _, s := range slices.Backward(c.settings) {
		if s.key == key {
			return s.value, true
		}
	}
	return "", false
}

// ExcludesFile returns the global ignore file, which need not exist, or "" if there is to be none.
func (c *Config) ExcludesFile() (string, error) {
	value, found := c.Get("core.excludesfile")
	if !found {
		return c.userFile("ignore"), nil
	}
	if value == "" {
		return "", nil
	}
	path, err := c.expand(value)
	return from(c.top, path), err
}

func (c *Config) readAll() error {
	for _, path := range append(c.sharedFiles(), filepath.Join(c.commonDir, "config")) {
		if err := c.readFile(path, 0); err != nil {
			return err
		}
	}
	if value, _ := c.Get("extensions.worktreeconfig"); isTrue(value) {
		if err := c.readFile(filepath.Join(c.gitDir, "config.worktree"), 0); err != nil {
			return err
		}
	}
	for _, s := range c.environmentSettings() {
		if err := c.add(s, "", 0); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) readFile(path string, depth int) error {
	text, err := os.ReadFile(path)
	// Like git, go on without a top-level file that a sandbox hides.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || depth == 0 && errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	settings, badLine := parse(string(text))
	if badLine > 0 {
		return errkind.New(ErrMalformed, "%s:%d: git cannot read this line either", path, badLine)
	}
	for _, s := range settings {
		if err := c.add(s, path, depth); err != nil {
			return err
		}
	}
	return nil
}

const maxIncludeDepth = 10

// add records a setting of a file, and follows it if it is an include.
func (c *Config) add(s setting, file string, depth int) error {
	c.settings = append(c.settings, s)
	if !c.includes(s.key, file) {
		return nil
	}
	if depth == maxIncludeDepth {
		return errkind.New(ErrMalformed, "%s: the includes run in a circle, or more than %d deep", file, maxIncludeDepth)
	}
	path, err := c.expand(s.value)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	dir, _ := filepath.Split(file)
	return c.readFile(from(dir, path), depth+1)
}

// sharedFiles lists the system's file and then the user's. An empty name is no file.
func (c *Config) sharedFiles() (files []string) {
	if !isTrue(c.getenv("GIT_CONFIG_NOSYSTEM")) {
		system, set := c.lookupEnv("GIT_CONFIG_SYSTEM")
		if !set {
			system = systemFile()
		}
		files = append(files, system)
	}
	if global, set := c.lookupEnv("GIT_CONFIG_GLOBAL"); set {
		return append(files, global)
	}
	return append(files, c.userFile("config"), c.inHome(".gitconfig"))
}

// systemFile is under git's prefix if git was installed elsewhere than in /usr.
func systemFile() string {
	own := filepath.Join(prefix(), "etc", "gitconfig")
	if _, err := os.Stat(own); err == nil {
		return own
	}
	return "/etc/gitconfig"
}

func prefix() string {
	git, err := exec.LookPath("git")
	if err != nil {
		return "/usr"
	}
	return filepath.Dir(filepath.Dir(git))
}

func (c *Config) userFile(name string) string {
	if dir := c.getenv("XDG_CONFIG_HOME"); dir != "" {
		return filepath.Join(dir, "git", name)
	}
	return c.inHome(".config/git/" + name)
}

// home returns the home directory of a login, or of the current user for "". It returns "" if that is not known.
func (c *Config) home(login string) string {
	if login == "" {
		return cmp.Or(c.getenv("HOME"), c.getenv("USERPROFILE"))
	}
	account, err := user.Lookup(login)
	if err != nil {
		return ""
	}
	return account.HomeDir
}

func (c *Config) inHome(name string) string {
	if home := c.home(""); home != "" {
		return filepath.Join(home, name)
	}
	return ""
}

func (c *Config) environmentSettings() (settings []setting) {
	count, _ := strconv.Atoi(c.getenv("GIT_CONFIG_COUNT"))
	for i := range count {
		key, set := c.lookupEnv("GIT_CONFIG_KEY_" + strconv.Itoa(i))
		if !set {
			break
		}
		settings = append(settings, setting{canonical(key), c.getenv("GIT_CONFIG_VALUE_" + strconv.Itoa(i))})
	}
	return settings
}

// canonical lowers the case of all but a key's subsection.
func canonical(key string) string {
	first, last := strings.Index(key, ".")+1, strings.LastIndex(key, ".")+1
	return strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
}

func isTrue(value string) bool {
	number, _ := strconv.Atoi(value)
	return number != 0 || slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(value))
}

// expand replaces a leading ~, ~login or %(prefix).
func (c *Config) expand(path string) (string, error) {
	if rest, found := strings.CutPrefix(path, "%(prefix)/"); found {
		return from(prefix(), rest), nil
	}
	if !strings.HasPrefix(path, "~") {
		return path, nil
	}
	login, _, _ := strings.Cut(path[1:], "/")
	home := c.home(login)
	if home == "" {
		return "", errkind.New(ErrMalformed, "the home directory in %q is not known", path)
	}
	return strings.TrimSuffix(home, "/") + path[1+len(login):], nil
}

// from starts a relative path at dir, and leaves any ".." for the system to follow.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(cmp.Or(dir, "."), "/") + "/" + path
}
