package oxygen

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
)

// A ChangeID is a change's hash in hexadecimal. The empty ChangeID is no
// change, and null in JSON.
type ChangeID string

// Short returns the first digits, which are enough to name a change.
func (id ChangeID) Short() string { return string(id[:min(len(id), 12)]) }

// MarshalJSON implements json.Marshaler.
func (id ChangeID) MarshalJSON() ([]byte, error) { return NullString(id).MarshalJSON() }

func changeID(id change.ID) ChangeID { return ChangeID(id.String()) }

func changeIDs(ids []change.ID) []ChangeID { return convert(ids, changeID) }

// A NullString is a name or ID that may be absent. The empty NullString is null in JSON.
type NullString string

// MarshalJSON implements json.Marshaler.
func (n NullString) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

// A Path is slash-separated, relative to the workspace's root, and may hold
// any bytes. In JSON, a path that is not UTF-8 or that begins with a double
// quote is wrapped in double quotes, with \", \\ and \ooo (octal) escapes.
type Path string

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(p)) && !strings.HasPrefix(string(p), `"`) {
		return []byte(p), nil
	}
	text := []byte{'"'}
	for _, b := range []byte(p) {
		switch {
		case b == '"' || b == '\\':
			text = append(text, '\\', b)
		case b < ' ' || b > '~':
			text = fmt.Appendf(text, `\%03o`, b)
		default:
			text = append(text, b)
		}
	}
	return append(text, '"'), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) (err error) {
	plain := string(text)
	if strings.HasPrefix(plain, `"`) {
		plain, err = strconv.Unquote(plain)
	}
	*p = Path(plain)
	return err
}

func toPaths(paths []string) []Path { return convert(paths, func(p string) Path { return Path(p) }) }

// convert maps a list. The result is never nil, so it is [] in JSON.
func convert[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i := range in {
		out[i] = f(in[i])
	}
	return out
}

// cleanPath turns a caller's path into a tracked one; "" is the root. An
// absolute path must lie in the workspace.
func (w *Workspace) cleanPath(p string) (string, error) {
	if p == "" {
		return "", errorf(ErrInvalid, `a path is empty: use "." for the whole workspace`)
	}
	if filepath.IsAbs(p) && w.dir != "" {
		if rel, inside := w.relative(p); inside {
			p = rel
		}
	}
	if p = path.Clean(filepath.ToSlash(p)); p == "." {
		return "", nil
	}
	return p, withKind(ErrInvalid, content.CheckPath(p))
}

// relative places an absolute path in the workspace, whose root it may reach through links.
func (w *Workspace) relative(abs string) (rel string, inside bool) {
	if rel, err := filepath.Rel(w.dir, abs); err == nil && filepath.IsLocal(rel) {
		return rel, true
	}
	for dir := filepath.Clean(abs); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && resolved == w.dir {
			rel, err := filepath.Rel(dir, abs)
			return rel, err == nil
		}
	}
	return "", false
}

func (w *Workspace) cleanPaths(paths []string) (clean []string, err error) {
	clean = make([]string, len(paths))
	for i, p := range paths {
		if clean[i], err = w.cleanPath(p); err != nil {
			return nil, err
		}
	}
	return clean, nil
}

// selects reports whether a path is among, or below, the named ones. Naming none selects all.
func selects(named []string, path string) bool {
	for _, dir := range named {
		if content.Covers(dir, path) {
			return true
		}
	}
	return len(named) == 0
}
