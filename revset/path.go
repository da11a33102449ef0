package revset

import (
	"path"
	"strings"
)

const pathKinds = "cwd file prefix-glob root root-file root-glob root-prefix-glob"

// pathPattern compiles a pattern for paths from the root.
func (o Options) pathPattern(p pattern) (func(string) bool, error) {
	kind, fold := p.caseRule()
	dir := o.Dir
	switch kind {
	case "root", "root-file", "root-glob", "root-prefix-glob":
		dir = ""
	case "", "cwd", "exact", "file", "glob", "prefix-glob", "cwd-file", "cwd-glob", "cwd-prefix-glob":
	default:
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
