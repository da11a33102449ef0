package policy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/policy"
)

func parseRoles(roles string) (policy.Policy, error) {
	return policy.ParseTOML([]byte(strings.ReplaceAll("roots = [KEY]\n"+roles, "KEY", `"`+identity.KeyID{1}.String()+`"`)))
}

func TestRoleRules(t *testing.T) {
	t.Parallel()
	p, err := parseRoles("[[roles]]\npattern = 'keeper'\nowners = [KEY]\n[[roles]]\npattern = 'deploy-*'\nreplace = 'keys'\nkeys = [KEY]\n[[roles]]\npattern = 'd*'\nreplace = 'writers'\n")
	require.NoError(t, err)
	require.Equal(t, []identity.KeyID{{1}}, p.MatchRole("keeper").Owners)
	require.Equal(t, policy.ReplaceKeys, p.MatchRole("deploy-site").Replace)
	require.Equal(t, policy.ReplaceWriters, p.MatchRole("desk").Replace)
	require.Zero(t, p.MatchRole("other"))

	again, err := policy.ParseTOML(p.TOML())
	require.NoError(t, err)
	require.Equal(t, p, again)
	proposed, err := new(policy.Revision).Propose(p, 1)
	require.NoError(t, err)
	revision, err := policy.ParseRevision(proposed.Body)
	require.NoError(t, err)
	require.Equal(t, p.Roles, revision.Roles)
}

func TestRoleRuleMistakes(t *testing.T) {
	t.Parallel()
	for roles, want := range map[string]string{
		"[[roles]]\nreplace = 'writers'":                                   "line 2, role rule 1: pattern is missing",
		"[[roles]]\npattern = 'Keeper'":                                    "line 3, role rule 1: pattern can match no role",
		"[[roles]]\npattern = 'keeper '":                                   "line 3, role rule 1: pattern can match no role",
		"[[roles]]\npattern = '[a'":                                        "line 3, role rule 1: pattern is not a glob",
		"[[roles]]\npattern = 'a'\nreplace = 'anyone'":                     `line 4, role rule 1: replace is "anyone"`,
		"[[roles]]\npattern = 'a'\nkeys = [KEY]":                           "line 4, role rule 1: keys counts only with",
		"[[roles]]\npattern = 'a'\nreplace = 'keys'":                       "line 2, role rule 1: keys is empty",
		"[[roles]]\npattern = 'a'\nreplace = 'writers'\nowners = [KEY]":    "line 5, role rule 1: owners counts only with",
		"[[roles]]\npattern = 'a'\nowners = [KEY, KEY]":                    "line 4, role rule 1: owners lists",
		"[[roles]]\npattern = 'a'\nOwners = []":                            `line 4, role rule 1: unknown field "Owners"`,
		"[[roles]]\npattern = '*'\n[[roles]]\npattern = 'a'":               "line 5, role rule 2: pattern never applies",
		"roles = [\n{pattern = 'a'},\n{pattern = 'b', owners = ['x']},\n]": "line 4, role rule 2: owners has a bad entry",
	} {
		_, err := parseRoles(roles)
		require.ErrorContains(t, err, want)
	}
}
