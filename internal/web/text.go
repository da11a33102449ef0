package web

import (
	"cmp"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func (s *site) functions() template.FuncMap {
	return template.FuncMap{
		"link":       s.link,
		"changeLink": s.changeLink,
		"fileLink":   func(at string, p oxygen.Path) string { return s.link("/files", "at", at, "path", string(p)) },
		"tabs": func() []tab {
			return []tab{{"Log", "/"}, {"Fleet", "/fleet"}, {"Files", "/files"}, {"Conflicts", "/conflicts"}, {"Proposals", "/proposals"}, {"Trust", "/trust"}}
		},
		"trustTabs": func() []tab {
			return []tab{{"People", "/trust"}, {"Agents' changes", "/trust/changes"}, {"Moves", "/trust/moves"}, {"Policy", "/trust/policy"}, {"Remote", "/trust/remote"}}
		},
		"subject": subject, "body": body, "clip": clip, "path": pathText, "count": prose.Count, "size": prose.Size, "word": shellWord,
		"stamp": stamp, "ago": ago, "credit": changeCredit, "actor": actorCredit, "standing": standing,
		"onHub": func() bool { return s.hub != nil }, "inClone": s.inClone, "session": s.sessionLabel,
		"inc": func(n int) int { return n + 1 },
	}
}

type tab struct{ Name, Path string }

func (s *site) changeLink(id oxygen.ChangeID) string { return s.link("/change/" + string(id)) }

// spellOut writes, as Go would, each character that is invisible or could reorder
// a line, and each byte that is not UTF-8. It takes a whole page, so no field can be forgotten.
func spellOut(html []byte) []byte {
	safe := make([]byte, 0, len(html))
	for len(html) > 0 {
		r, size := utf8.DecodeRune(html)
		switch {
		case r >= ' ' && r < 0x7f, r == '\n', r == '\t':
			safe = append(safe, html[0])
		case r == '\r' && len(html) > 1 && html[1] == '\n':
		case r == utf8.RuneError && size == 1, prose.Unsafe(r):
			quoted := strconv.QuoteToASCII(string(html[:size]))
			safe = append(safe, quoted[1:len(quoted)-1]...)
		default:
			safe = append(safe, html[:size]...)
		}
		html = html[size:]
	}
	return safe
}

// pathText keeps a path on one line.
func pathText(p oxygen.Path) string {
	return strings.ReplaceAll(strings.ReplaceAll(string(p), "\n", `\n`), "\t", `\t`)
}

// clip cuts text to about a number of bytes.
func clip(most int, text string) string {
	if len(text) <= most {
		return text
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[most]); back++ {
		most--
	}
	return text[:most] + "…"
}

func subject(message string) string { return cmp.Or(clip(240, prose.Subject(message)), "(no message)") }

func body(message string) string {
	_, rest, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return clip(maxText, strings.Trim(rest, "\r\n"))
}

// sessionLabel leaves out what the names of all of a mirror's sessions share.
func (s *site) sessionLabel(name string) string {
	if s.hub == nil {
		return name
	}
	return strings.TrimSuffix(strings.TrimPrefix(name, "agents/"), "@"+oxygen.DefaultRemote)
}

// inClone has a command begin by getting what a hub's page shows, which the visitor's clone may lack.
func (s *site) inClone(command string) string {
	if s.hub == nil {
		return command
	}
	return "oxy pull && " + command
}

// shellWord quotes an argument so that it can be copied from a page.
func shellWord(text string) string {
	if string(spellOut([]byte(text))) == text && !strings.ContainsAny(text, "\n\t") && !strings.Contains(text, "  ") {
		return shellword.Quote(text)
	}
	// A page would show other characters than these, or fewer.
	quoted := []byte("$'")
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || b == '\'' || b == '\\' || b == '!' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + "'"
}

func stamp(t identity.Time) string { return t.Time().Local().Format("2006-01-02 15:04 MST") }

// ago says how far off a time is or, beyond a month, its date.
func ago(t identity.Time) string {
	const day = 24 * time.Hour
	since := time.Since(t.Time())
	var span string
	switch d := since.Abs(); {
	case d < time.Minute:
		return "now"
	case d < time.Hour:
		span = prose.Count(int(d.Round(time.Minute)/time.Minute), "minute")
	case d < 2*day:
		span = prose.Count(int(d.Round(time.Hour)/time.Hour), "hour")
	case d < 31*day:
		span = prose.Count(int(d.Round(day)/day), "day")
	default:
		return t.Time().Local().Format("2 Jan 2006")
	}
	if since < 0 {
		return "in " + span
	}
	return span + " ago"
}

// A badge is a short text in a colour. Class never comes from a user, so no name can pass for another kind of thing.
type badge struct{ Class, Text string }

func credit(agent oxygen.NullString, person string, git *oxygen.GitOrigin) badge {
	switch {
	case agent != "":
		return badge{"agent", fmt.Sprintf("agent: %s on behalf of %s", agent, person)}
	case git != nil && git.Name+git.Email != "":
		return badge{"git", fmt.Sprintf("git: %q", clip(identity.MaxName, cmp.Or(git.Name, git.Email)))}
	case git != nil:
		return badge{"git", "git, imported by " + person}
	}
	return badge{"person", person}
}

func changeCredit(c oxygen.Change) badge {
	if c.AuthorName == "" {
		return badge{"bad", "unknown key " + c.Signer.Short()}
	}
	return credit(c.Agent, c.AuthorName, c.Git)
}

func actorCredit(a oxygen.VaultActor) badge {
	if a.Runner != "" {
		return badge{"git", "runner: " + a.String()}
	}
	return credit(a.Agent, a.Name, nil)
}

func standing(status identity.Status) badge {
	switch status {
	case identity.StatusValid:
		return badge{"good", string(status)}
	case identity.StatusLate:
		return badge{"warn", string(status)}
	}
	return badge{"bad", string(status)}
}
