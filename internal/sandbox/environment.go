package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// An Env is a program's environment, as NAME=value.
type Env []string

func defines(entry, name string) bool {
	defined, _, _ := strings.Cut(entry, "=")
	return defined == name || runtime.GOOS == "windows" && strings.EqualFold(defined, name)
}

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if defines(entry, name) {
			_, value, _ := strings.Cut(entry, "=")
			return value
		}
	}
	return ""
}

// Without returns a copy that lacks some variables. It is never nil, which exec would take for our own.
func (e Env) Without(names ...string) Env {
	return slices.DeleteFunc(append(Env{}, e...), func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return defines(entry, name) })
	})
}

// With returns a copy in which a variable is set.
func (e Env) With(name, value string) Env { return append(e.Without(name), name+"="+value) }

// Path returns the directories on PATH. Relative ones would find whatever a workspace holds, and are left out.
func (e Env) Path() []string {
	return slices.DeleteFunc(filepath.SplitList(e.Get("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Find returns the file that a program's name means to a process in dir.
func (e Env) Find(dir, name string) (string, error) {
	if filepath.IsAbs(name) {
		return exec.LookPath(name)
	}
	if filepath.Base(name) != name {
		return exec.LookPath(filepath.Join(dir, name))
	}
	for _, dir := range e.Path() {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// CheckScript says why a file will not start, if it is a script that lacks an interpreter.
func CheckScript(name string, content io.Reader) error {
	start, _ := io.ReadAll(io.LimitReader(content, 256)) // as much as the kernel looks at
	line, _, _ := strings.Cut(string(start), "\n")
	line, script := strings.CutPrefix(line, "#!")
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	switch {
	case runtime.GOOS == "windows" || slices.Contains(start, 0):
		return nil
	case !script || len(words) == 0:
		return fmt.Errorf("%s has no #! line: add one, or name its interpreter first", name)
	case strings.HasSuffix(words[0], "\r"):
		return fmt.Errorf("the #! line of %s ends in CRLF: save it with LF, or name its interpreter first", name)
	}
	if _, err := os.Stat(words[0]); filepath.IsAbs(words[0]) && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s needs the interpreter %s, which is missing", name, words[0])
	}
	return nil
}

// dir returns the directory that a variable names, or else one below a parent, or else "".
func (e Env) dir(variable, parent, name string) string {
	if value := e.Get(variable); variable != "" && filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	if !filepath.IsAbs(parent) {
		return ""
	}
	return filepath.Join(parent, name)
}

// TempDir returns where the environment wants temporary files.
func (e Env) TempDir() string { return e.dir("TMPDIR", "/", "tmp") }

// CacheDir returns the user's cache directory, or "".
func (e Env) CacheDir() string { return e.dir("XDG_CACHE_HOME", e.Get("HOME"), ".cache") }

// KeyDir returns where oxy keeps keys unless it is told otherwise, or "".
func (e Env) KeyDir() string {
	return e.dir("", e.dir("XDG_CONFIG_HOME", e.Get("HOME"), ".config"), "oxy")
}

// WithTempDir points programs at a directory for temporary files, those that ignore TMPDIR included.
func (e Env) WithTempDir(dir string) Env {
	for _, name := range []string{"TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR", "TMUX_TMPDIR"} {
		e = e.With(name, dir)
	}
	if e.Get("GOTMPDIR") != "" {
		e = e.With("GOTMPDIR", dir)
	}
	return e.With("TMPPREFIX", filepath.Join(dir, "zsh"))
}

// goSettings adds what `go env -w` has stored, which the environment overrides.
func (e Env) goSettings() Env {
	text, _ := os.ReadFile(cmp.Or(e.Get("GOENV"), e.dir("", e.dir("XDG_CONFIG_HOME", e.Get("HOME"), ".config"), "go/env"))) // there may be none
	return append(strings.Split(string(text), "\n"), e...)
}
