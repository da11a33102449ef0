package gitconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A repository is where git keeps its files. They differ in a linked worktree.
type repository struct {
	top, gitDir, commonDir string
}

func findRepository(start string) repository {
	for dir := start; ; dir = filepath.Dir(dir) {
		gitDir := filepath.Join(dir, ".git")
		if info, err := os.Stat(gitDir); err == nil {
			r := repository{dir, gitDir, gitDir}
			if info.Mode().IsRegular() {
				r.gitDir = resolved(from(dir, strings.TrimPrefix(firstLine(gitDir), "gitdir: ")))
				r.commonDir = from(r.gitDir, firstLine(filepath.Join(r.gitDir, "commondir")))
			}
			return r
		}
		if dir == filepath.Dir(dir) {
			gitDir = filepath.Join(start, ".git")
			return repository{start, gitDir, gitDir}
		}
	}
}

// firstLine is empty for a file that cannot be read.
func firstLine(path string) string {
	text, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSuffix(line, "\r")
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// includes reports whether a key in a file is an include that applies.
func (c *Config) includes(key, file string) bool {
	condition, conditional := strings.CutPrefix(key, "includeif.")
	condition, isPath := strings.CutSuffix(condition, ".path")
	if !conditional || !isPath {
		return key == "include.path"
	}
	switch kind, pattern, _ := strings.Cut(condition, ":"); kind {
	case "gitdir":
		return matches(c.directoryPattern(pattern, file), filepath.ToSlash(c.gitDir))
	case "gitdir/i":
		return matches(strings.ToLower(c.directoryPattern(pattern, file)), strings.ToLower(filepath.ToSlash(c.gitDir)))
	case "onbranch":
		branch, onBranch := strings.CutPrefix(firstLine(filepath.Join(c.gitDir, "HEAD")), "ref: refs/heads/")
		return onBranch && matches(withContents(pattern), branch)
	case "hasconfig":
		pattern, c.wantsRemotes = strings.TrimPrefix(pattern, "remote.*.url:"), true
		return slices.ContainsFunc(c.remoteURLs, func(url string) bool { return matches(pattern, url) })
	}
	return false
}

func (c *Config) directoryPattern(pattern, file string) string {
	below := func(dir, rest string) string {
		literal := strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(filepath.ToSlash(dir))
		return withContents(strings.TrimSuffix(literal, "/") + rest)
	}
	switch {
	case strings.HasPrefix(pattern, "./"):
		return below(filepath.Dir(resolved(file)), pattern[1:])
	case strings.HasPrefix(pattern, "~/"):
		return below(resolved(c.home("")), pattern[1:])
	}
	if expanded, err := c.expand(pattern); err == nil {
		pattern = expanded
	}
	if !filepath.IsAbs(pattern) {
		return withContents("**/" + pattern)
	}
	// Git also tries the directory as the user reached it, through links.
	if dir, _ := filepath.Split(pattern); !strings.ContainsAny(dir, "*?[") {
		return below(resolved(dir), "/"+pattern[len(dir):])
	}
	return withContents(pattern)
}

// withContents makes a pattern that ends in a slash match all that is below it.
func withContents(pattern string) string {
	if strings.HasSuffix(pattern, "/") {
		return pattern + "**/*"
	}
	return pattern
}

// matches is git's wildmatch, in which braces are plain characters.
func matches(pattern, text string) bool {
	matched, _ := doublestar.Match(strings.NewReplacer("{", `\{`, "}", `\}`).Replace(pattern), text)
	return matched
}
