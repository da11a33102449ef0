package revset

import (
	"path"
	"strings"
)

const pathKinds = "cwd file prefix-glob root root-file root-glob root-prefix-glob"

// pathPattern compiles a pattern for paths from the root.
func (o Options) pathPattern(p pattern) (func(string) bool, error) {
	kind, fold := p.caseRule()
	dir, known := o.pathBase(kind)
	if !known {
		return textPattern(p, pathKinds)
	}
	target := fold(path.Join(".", dir, p.value))
	if path.IsAbs(p.value) || strings.HasPrefix(target+"/", "../") {
		return nil, p.at.errorf(ErrInvalid, "%q is not a relative path inside the repository", p.value)
	}
	isTarget := func(file string) bool { return file == target }
	isGlob, err := p.compileGlob(fold(path.Join(".", escapeGlob(dir), p.value)))

	var match func(string) bool
	switch strings.TrimPrefix(strings.TrimPrefix(kind, "root-"), "cwd-") {
	case "glob":
		match = isGlob
	case "prefix-glob":
		match = orParent(isGlob)
	case "exact", "file":
		match, err = isTarget, nil
	default:
		// A bare path is literal first, because file names hold brackets too.
		alsoGlob := kind == "" && err == nil && strings.ContainsAny(p.value, globOperators)
		match, err = orParent(func(file string) bool { return target == "." || isTarget(file) || alsoGlob && isGlob(file) }), nil
	}
	return func(file string) bool { return match(fold(file)) }, err
}

func (c *call) files() Files {
	var patterns []pattern
	match := matcher(c, 0, func(p pattern) (func(string) bool, error) {
		patterns = append(patterns, p)
		return c.opts.pathPattern(p)
	})
	// A negation matches what lies elsewhere.
	if len(patterns) != 1 || c.args[0].kind == nodeNot {
		return Files{Match: match}
	}
	return Files{match, c.opts.pathBound(patterns[0])}
}

// pathBound returns the part of a pattern that every match begins with, in whole names.
func (o Options) pathBound(p pattern) string {
	dir, known := o.pathBase(p.kind) // a kind with -i is not
	if !known {
		return ""
	}
	bound := path.Join(".", dir, p.value)
	if i := strings.IndexAny(bound, globOperators); i >= 0 {
		bound = path.Dir(bound[:i] + "*")
	}
	if bound == "." {
		return ""
	}
	return bound
}

// pathBase returns what a kind of pattern is relative to, unless it is no kind for paths.
func (o Options) pathBase(kind string) (dir string, known bool) {
	switch kind {
	case "root", "root-file", "root-glob", "root-prefix-glob":
		return "", true
	case "", "cwd", "exact", "file", "glob", "prefix-glob", "cwd-file", "cwd-glob", "cwd-prefix-glob":
		return o.Dir, true
	}
	return "", false
}

// orParent extends a match of a directory to everything under it.
func orParent(match func(string) bool) func(string) bool {
	return func(file string) bool {
		for end := len(file); end > 0; end = strings.LastIndexByte(file[:end], '/') {
			if match(file[:end]) {
				return true
			}
		}
		return false
	}
}

func escapeGlob(literal string) string {
	var escaped []byte
	for _, b := range []byte(literal) {
		if strings.IndexByte(globOperators, b) >= 0 {
			escaped = append(escaped, '\\')
		}
		escaped = append(escaped, b)
	}
	return string(escaped)
}
