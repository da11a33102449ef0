package oxygen

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/trust"
)

// A ChangeID is a change's hash in hexadecimal. The empty ChangeID is no
// change, and null in JSON.
type ChangeID string

// Short returns the first digits, which are enough to name a change.
func (id ChangeID) Short() string { return string(id[:min(len(id), 12)]) }

// MarshalJSON implements json.Marshaler.
func (id ChangeID) MarshalJSON() ([]byte, error) { return NullString(id).MarshalJSON() }

func changeID(id change.ID) ChangeID { return ChangeID(id.String()) }

func changeIDs(ids []change.ID) []ChangeID { return lists.Map(ids, changeID) }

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

func toPaths(paths []string) []Path { return lists.Map(paths, func(p string) Path { return Path(p) }) }

// cleanPath turns a caller's path into a tracked one; "" is the root. An
// absolute path must lie in the workspace.
func (w *Workspace) cleanPath(p string) (string, error) {
	if p == "" {
		return "", errkind.New(ErrInvalid, `a path is empty: use "." for the whole workspace`)
	}
	if filepath.IsAbs(p) && w.space.Dir != "" {
		if rel, inside := w.space.Relative(p); inside {
			p = rel
		}
	}
	if p = path.Clean(filepath.ToSlash(p)); p == "." {
		return "", nil
	}
	return p, errkind.With(ErrInvalid, content.CheckPath(p))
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

func agentName(s trust.Signer) NullString { return NullString(s.Agent()) }

func nullID(id identity.ID) NullString {
	if id == (identity.ID{}) {
		return ""
	}
	return NullString(id.String())
}
