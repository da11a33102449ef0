package revset_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/revset"
)

func mistakeIn(t *testing.T, text string, aliases map[string]string) *revset.Error {
	t.Helper()
	_, err := members(t.Context(), sample(), text, revset.Options{Aliases: aliases})
	var mistake *revset.Error
	require.ErrorAs(t, err, &mistake, text)
	return mistake
}

func TestMistakes(t *testing.T) {
	for kind, cases := range map[error]map[string]string{
		revset.ErrSyntax: {
			"":          "1: expected an expression, found the end",
			`"äö" | `:   "8: expected an expression",
			"(main":     `6: expected ")"`,
			"f(a b)":    `5: expected "," or ")", found "b"; put a name or pattern in quotes`,
			"a && b":    `4: expected an expression, found "&"`,
			"a - b":     "3: expected an operator, found \"-\"; a difference is x ~ y",
			"a + b":     "3: expected an operator, found \"+\"; a union is x | y",
			"HEAD~1":    "5: git's ~N has no meaning",
			"@~12..@":   "2: git's ~N has no meaning",
			"main^":     "5: expected an operator, found \"^\"; the dependencies of x are x-",
			"!a":        "1: expected an expression, found \"!\"; a complement is ~x",
			"a .. b":    "3: expected an operator, found \".\"; a range takes no spaces",
			"a::b::c":   "5: expected an operator",
			"files(.)":  `7: expected an expression, found "."; put a name or pattern in quotes`,
			"a | 'b":    "5: this string has no closing '",
			`"a\d"`:     "3: unknown escape",
			"default@ ": "9: expected the name of a remote",
		},
		revset.ErrInvalid: {
			"main:v1.0":                    "1: main: starts a pattern",
			"heads()":                      "1: too few arguments for heads(x)",
			"all(main)":                    "5: too many arguments for all()",
			"parents(main, x=main)":        "15: too many arguments",
			"tags(nam=a)":                  `6: no parameter "nam" in tags([name])`,
			"coalesce(x=main)":             "10: no parameter",
			"latest(main, two)":            "14: expected a number",
			"author(a-)":                   "8: expected a string",
			`author(regex:"(")`:            "8: error parsing regexp",
			`tags("[")`:                    `6: "[" is not a valid glob`,
			`files("../a")`:                `7: "../a" is not a relative path inside`,
			"files(/etc)":                  `7: "/etc" is not a relative path inside`,
			"date(after:soon)":             `6: "soon" is not a date`,
			"date(after:2026-02-30)":       `6: "2026-02-30" is not a date`,
			"date('9999999999 hours ago')": `6: "9999999999 hours ago" is not a date`,
			"date(after:today)":            `6: "today" needs the current time`,
			"at_operation(@+, main)":       "14: expected an operation",
			"present(nope())":              `9: no function "nope"`,
		},
		revset.ErrNotFound: {
			"none() & nope":            `10: no bookmark, tag, agent or change "nope"`,
			`""`:                       `1: no bookmark, tag, agent or change ""`,
			"main@fork":                "1: no remote bookmark main@fork",
			"at_operation(@--, main)":  "14: no such operation",
			"at_operation(@-, @)":      "18: there is no current bookmark",
			"at_operation(@-, 'v1.0')": "18: no bookmark",
		},
		revset.ErrAmbiguous: {"present(c0)": `9: several change IDs start with "c0"`},
		revset.ErrCount:     {"none() & exactly(main, 1)": "10: the number of changes is 3, not exactly 1"},
	} {
		for text, want := range cases {
			mistake := mistakeIn(t, text, nil)
			assert.ErrorIs(t, mistake, kind, text)
			assert.ErrorContains(t, mistake, "revset, column "+want, text)
		}
	}
}

func TestSuggestions(t *testing.T) {
	aliases := map[string]string{"unlanded": "main..", "recent(n)": "latest(all(), n)"}
	for text, want := range map[string]string{
		"haeds(main)":         "heads",
		"signed-by(aider)":    "signed_by",
		"diff(x)":             "diff_lines",
		"author_date(x)":      "date",
		"recnt(1)":            "recent",
		"unlanded()":          "unlanded without parentheses",
		"unlnded":             "unlanded",
		"mian":                "main",
		"main@orign":          "main@origin",
		"agents/aider/s2":     "agents/aider/s1",
		"s-1":                 "agents/claude-code/s-1",
		"agents/*":            "bookmarks(agents/*)",
		"mine":                "mine()",
		"HEAD":                "latest(@)",
		"author(regexp:a)":    "regex",
		"author(substr-i:a)":  "substring-i",
		"files(rot:a)":        "root",
		"date(befor:today)":   "before",
		"nothing_like_a_name": "",
	} {
		assert.Equal(t, want, mistakeIn(t, text, aliases).Suggestion, text)
	}
}

func TestMistakesInAliases(t *testing.T) {
	for _, c := range []struct {
		text    string
		aliases map[string]string
		want    string
	}{
		{"a", map[string]string{"a": "main | b", "b": "~a"}, `alias "b", column 2: the alias a uses itself`},
		{"f(main)", map[string]string{"f(x)": "f(x-)"}, `alias "f(x)", column 1: the alias f(x) uses itself`},
		{"a", map[string]string{"a": "main |"}, `alias "a", column 7: expected an expression`},
		{"a", map[string]string{"a": "~mian"}, `alias "a", column 2: no bookmark`},
		{"f(mian)", map[string]string{"f(x)": "~x"}, "revset, column 3: no bookmark"},
		{"f()", map[string]string{"f(x)": "x"}, "revset, column 1: wrong number of arguments for the alias f(x)"},
		{"f(x=main)", map[string]string{"f(x)": "x"}, "column 3: an alias takes no named arguments"},
		{"main", map[string]string{"a|b": "main"}, `alias "a|b", column 1: an alias is declared as`},
		{"main", map[string]string{"f(": "main"}, `alias "f(", column 3: expected`},
		{"main", map[string]string{"f(x, x)": "x"}, "column 6: parameters must be plain names that differ"},
		{"main", map[string]string{"f(x)": "x", "f(y)": "y"}, `already declared as "f(x)"`},
	} {
		assert.ErrorContains(t, mistakeIn(t, c.text, c.aliases), c.want)
	}
}

func TestLimits(t *testing.T) {
	aliases := map[string]string{"twice(x)": "x | x", "drop(x)": "main"}
	for i := range 200 {
		aliases[fmt.Sprint("deep", i)] = fmt.Sprint("deep", i+1)
		aliases[fmt.Sprint("wide", i%60)] = fmt.Sprintf("drop(wide%d) | drop(wide%[1]d)", i%60+1)
	}
	nest := func(open string, depth int) string {
		return strings.Repeat(open, depth) + "main" + strings.Repeat(")", depth*strings.Count(open, "("))
	}
	for _, text := range []string{
		strings.Repeat("a", revset.MaxLength+1),
		nest("(", revset.MaxNesting+1), nest("heads(", 1000), nest("~", 1000), nest("p:", 1000),
		strings.Repeat("main|", revset.MaxTerms) + "main",
		"main" + strings.Repeat("-+", revset.MaxTerms),
		nest("twice(", 90), "deep0", "wide0",
		"tags('" + strings.Repeat("{a,a}", 40) + "')",
	} {
		assert.ErrorIs(t, mistakeIn(t, text, aliases), revset.ErrLimit, "%.40s", text)
	}
	assert.NotEmpty(t, selected(t, sample(), nest("heads(", revset.MaxNesting), revset.Options{}))
}

func TestCaret(t *testing.T) {
	assert.Equal(t, "'é' |  )\n       ^", mistakeIn(t, "'é'\t|\n )", nil).Caret())
	side := strings.Repeat("a|", 30)
	assert.Equal(t, "…"+side+")"+side[:59]+"…\n"+strings.Repeat(" ", 61)+"^", mistakeIn(t, side+side+")"+side+side, nil).Caret())
}
