package revset_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/oxygen-vcs/oxy/revset"
)

var now = time.Date(2026, time.March, 31, 1, 30, 0, 0, time.FixedZone("east", 9*60*60))

// holds reports whether text selects c, when asked in the directory dir.
func holds(t *testing.T, text, dir string, c change) bool {
	t.Helper()
	h := graphOf(1, nil)
	h.changes[0] = &c
	return len(selected(t, h, text, revset.Options{Dir: dir, Now: now})) == 1
}

func TestPredicates(t *testing.T) {
	c := change{
		signer: aider2, author: dba, session: "fix-auth", conflicted: true,
		description: "Fix the a/b *ptr\n\nIn ΟΔΟΣ.\n", path: "src/a.go", line: "// TODO: *ptr\r\n",
	}
	for text, want := range map[string]bool{
		"signed_by(aider2)":              true,
		"signed_by(aider)":               false,
		"signed_by(Aider2)":              false,
		"signed_by(aider*)":              true,
		"signed_by(substring:aider)":     true,
		"signed_by(777777)":              true,
		"signed_by(77777777BB)":          true,
		"signed_by(777)":                 false,
		"signed_by(key:777)":             true,
		"signed_by(exact:777777)":        false,
		`signed_by("" | key:"")`:         false,
		"agents(~aider)":                 true,
		"author(dba)":                    true,
		"author(team)":                   true,
		"author(dba@example.org)":        true,
		"author(~example)":               false,
		"author(exact:dba)":              false,
		"author(key:0123)":               true,
		"mine() & conflicts()":           true,
		"session(fix)":                   false,
		"session(fix-auth)":              true,
		"description(fix)":               true,
		"description(substring:fix)":     false,
		"description(substring-i:οδος)":  true,
		"description(fix*b*)":            true,
		"description(the*)":              false,
		`description("*ptr")`:            true,
		`description("fix*")`:            false,
		`description("")`:                false,
		`description(glob:"Fix*a?b*.")`:  true,
		`description(glob:"fix*")`:       false,
		`description(regex:'^Fix\s')`:    true,
		`description(regex:'^fix')`:      false,
		`description(regex-i:'^\Six')`:   true,
		"description(fix & ptr ~ wip)":   true,
		"description(wip | fix ~ ptr)":   false,
		"diff_lines(TODO)":               true,
		"diff_lines(todo)":               false,
		"diff_lines(*TODO*, src)":        true,
		"diff_lines(TODO, path=docs)":    false,
		`diff_lines(regex:"ptr$")`:       true,
		`diff_lines(exact-i:"// todo:")`: false,
	} {
		assert.Equal(t, want, holds(t, text, "", c), text)
	}
	assert.True(t, holds(t, `description("")`, "", change{}))
	assert.False(t, holds(t, "signed_by(dba)", "", change{signer: reviewer}), "a name that is also hexadecimal")
}

func TestPaths(t *testing.T) {
	for _, c := range []struct{ dir, pattern, in, out string }{
		{"", "src", "src src/a src/a/b", "src2 lib/src"},
		{"", "src/", "src/a", "src2"},
		{"", `"."`, "a b/c", ""},
		{"src", `"."`, "src/a", "a"},
		{"src", "a", "src/a src/a/b", "a"},
		{"src", `"../lib"`, "lib/a", "src/lib"},
		{"src", "*.go", "src/a.go src/b.go/c", "a.go src/b/a.go"},
		{"src", "glob:*.go", "src/a.go", "src/b.go/c"},
		{"src", "glob-i:**/*.GO", "src/a.go Src/b/c.Go", "a.go"},
		{"src", "prefix-glob:a*", "src/ab/c", "src/b/a"},
		{"src", "file:a", "src/a", "src/a/b"},
		{"src", "root:a", "a a/b", "src/a"},
		{"src", "root-file:a", "a", "a/b"},
		{"src", "root-glob:*.md", "a.md", "src/a.md"},
		{"src", `regex:'^lib/.*c$'`, "lib/a.c", "src/lib/a.c"},
		{"", `"app/[id]"`, "app/[id]/page", "app/x"},
		{"", `"a[" | cwd:b*`, "a[ b*", "a bc"},
		{"app/[id]", "glob:*.js", "app/[id]/a.js", "app/i/a.js"},
		{"", "src ~ **/*_test.go", "src/a.go", "src/a_test.go"},
	} {
		for want, paths := range map[bool]string{true: c.in, false: c.out} {
			for path := range strings.FieldsSeq(paths) {
				assert.Equal(t, want, holds(t, "files("+c.pattern+")", c.dir, change{path: path}), "%+v: %s", c, path)
			}
		}
	}
}

func TestDates(t *testing.T) {
	for text, instant := range map[string]string{
		"2026-02-01":                "2026-02-01T00:00:00+09:00",
		"2026-02-01 12:30":          "2026-02-01T12:30:00+09:00",
		"2026-02-01T12:30:15":       "2026-02-01T12:30:15+09:00",
		"2026-02-01T12:00:00-08:00": "2026-02-01T20:00:00Z",
		"2026-02-01 12:00Z":         "2026-02-01T12:00:00Z",
		"now":                       "2026-03-31T01:30:00+09:00",
		"today":                     "2026-03-31T00:00:00+09:00",
		"tomorrow":                  "2026-04-01T00:00:00+09:00",
		"Yesterday":                 "2026-03-30T00:00:00+09:00",
		"yesterday 5pm":             "2026-03-30T17:00:00+09:00",
		"yesterday 10:30":           "2026-03-30T10:30:00+09:00",
		"30 seconds ago":            "2026-03-31T01:29:30+09:00",
		"5 minutes ago":             "2026-03-31T01:25:00+09:00",
		"2 hours ago":               "2026-03-30T23:30:00+09:00",
		"1 day ago":                 "2026-03-30T01:30:00+09:00",
		"a week ago":                "2026-03-24T01:30:00+09:00",
		"1 month ago":               "2026-02-28T01:30:00+09:00",
		"2 years ago":               "2024-03-31T01:30:00+09:00",
	} {
		at, err := time.Parse(time.RFC3339, instant)
		assert.NoError(t, err)
		after, before := "date(after:'"+text+"')", "date(before:'"+text+"')"
		assert.True(t, holds(t, after+" ~ "+before, "", change{time: at}), text)
		assert.True(t, holds(t, before+" ~ "+after, "", change{time: at.Add(-time.Nanosecond)}), text)
	}
	for hoursAgo, want := range map[time.Duration]bool{1: false, 2: true, 25: true, 26: false} {
		assert.Equal(t, want, holds(t, "date(yesterday)", "", change{time: now.Add(-hoursAgo * time.Hour).UTC()}), hoursAgo)
	}
}
