package policy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/policy"
)

const everyField = `roots = [OWNER]

[[rules]]
pattern = "main"
keys = [OWNER, REVIEWER]
threshold = 2
require = "signed"
delegates = "none"
approvals = 1
receipts = ["build"]
runners = [REVIEWER]
agent_work = { receipts = ["test"] }

[rules.agent_resolutions]
approvals = 1

[[rules]]
pattern = "**"
keys = [OWNER]
rewrite = true
`

func withKeys(text string) string {
	return strings.NewReplacer("OWNER", `"`+id("owner").String()+`"`, "REVIEWER", `"`+id("reviewer").String()+`"`).Replace(text)
}

func fromWindows(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestParseTOML(t *testing.T) {
	want := policy.Policy{Roots: ids("owner"), RootThreshold: 1, Rules: []policy.Rule{
		{
			Pattern: "main", Keys: ids("owner", "reviewer"), Threshold: 2, RequireSigned: true, Delegates: policy.DelegatesNone,
			Checks:           policy.Checks{Approvals: 1, Receipts: []string{"build"}},
			AgentWork:        policy.Checks{Receipts: []string{"test"}},
			AgentResolutions: policy.Checks{Approvals: 1},
			Runners:          ids("reviewer"),
		},
		{Pattern: "**", Keys: ids("owner"), Threshold: 1, Rewrite: true},
	}}
	for _, text := range []string{withKeys(everyField), fromWindows(withKeys(everyField)), string(want.TOML())} {
		got, err := policy.ParseTOML([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for _, test := range []struct {
		old, new string
		line     int
		says     string
	}{
		{"roots = [OWNER]", "roots = []", 1, "nobody could change"},
		{"roots = [OWNER]", "roots = [OWNER]\nroot_threshold = 2", 2, "root_threshold is 2"},
		{`"main"`, `"main`, 4, "string"},
		{`"main"`, `"ma[in"`, 4, "not a glob"},
		{`"main"`, `"release/"`, 4, "empty"},
		{`"main"`, `"**"`, 18, "never applies"},
		{`"main"`, "\u00a0'main'", 4, "U+00A0"},
		{`"main"`, "“main”", 4, "U+201C"},
		{"[OWNER, REVIEWER]", "[OWNER, OWNER]", 5, "twice"},
		{"[OWNER, REVIEWER]", `["owner"]`, 5, "64 hexadecimal digits"},
		{"threshold = 2", "threshold = 0", 6, "from 1 to 2"},
		{"threshold = 2", "threshold = 3", 6, "from 1 to 2"},
		{"threshold = 2", `threshold = "2"`, 6, "wrong type"},
		{"threshold = 2", "treshold = 2", 6, "unknown field"},
		{"threshold = 2", "threshold = 2\nThreshold = 1", 7, "unknown field"},
		{"threshold = 2", "threshold = 2\nthreshold = 1", 7, "already"},
		{`"signed"`, `""`, 7, "leave it out"},
		{`"none"`, `"all"`, 8, `"refs", "none" or "any"`},
		{"runners = [REVIEWER]", "", 10, "runners"},
		{"{ receipts", "{ reciepts", 12, "unknown field"},
		{"resolutions]\napprovals = 1", "resolutions]\napprovals = 2", 15, "from 0 to 1"},
		{"pattern = \"**\"\n", "", 17, "pattern is missing"},
		{everyField, "roots = [OWNER]\nrules = [\n{pattern = 'a', keys = [OWNER]},\n{pattern = 'b'},\n]", 4, "rule 2: keys is empty"},
		{everyField, "", 1, "roots is empty"},
	} {
		text := withKeys(strings.Replace(everyField, test.old, test.new, 1))
		for _, text := range []string{text, fromWindows(text)} {
			_, err := policy.ParseTOML([]byte(text))
			var invalid *policy.InvalidError
			require.ErrorAs(t, err, &invalid, test.new)
			assert.Equal(t, test.line, invalid.Line, err)
			assert.ErrorContains(t, err, test.says)
		}
	}
}

func TestFirstBookmarkIsNoPattern(t *testing.T) {
	names := rapid.StringMatching(`[ab*?\[\]{},!^"'\\é-]{1,4}(/[ab*]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		first, other := names.Draw(t, "first"), names.Draw(t, "other")
		p := must(policy.ParseTOML(policy.Default(id("owner"), first).TOML()))
		for _, name := range []string{first, other} {
			rule, ok := p.Match(name)
			require.True(t, ok)
			require.Equal(t, name == first, rule.RequireSigned, name)
		}
	})
}

func FuzzTOML(f *testing.F) {
	f.Add([]byte(withKeys(everyField)))
	f.Add([]byte(withKeys("roots = [OWNER]\nrules = [{pattern = 'a', keys = [OWNER], agent_work.approvals = 1}]")))
	f.Add([]byte("\uFEFF[rules]\r\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := policy.ParseTOML(text)
		if err == nil {
			assert.Equal(t, p.TOML(), must(policy.ParseTOML(p.TOML())).TOML())
			return
		}
		var invalid *policy.InvalidError
		require.ErrorAs(t, err, &invalid)
		assert.Positive(t, invalid.Line)
	})
}
