package policy

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/tomlerr"
)

const (
	maxTOML       = 4 << 20
	byteOrderMark = "\uFEFF"
	requireSigned = "signed"
)

type policyTOML struct {
	Roots         []string   `toml:"roots"`
	RootThreshold *int       `toml:"root_threshold"`
	Rules         []ruleTOML `toml:"rules"`
	Roles         []roleTOML `toml:"roles"`
}

type roleTOML struct {
	Pattern string   `toml:"pattern"`
	Replace *string  `toml:"replace"`
	Owners  []string `toml:"owners"`
	Keys    []string `toml:"keys"`
}

type ruleTOML struct {
	Pattern          string   `toml:"pattern"`
	Keys             []string `toml:"keys"`
	Threshold        *int     `toml:"threshold"`
	Require          *string  `toml:"require"`
	Delegates        *string  `toml:"delegates"`
	Approvals        int      `toml:"approvals"`
	Receipts         []string `toml:"receipts"`
	AgentWork        Checks   `toml:"agent_work"`
	AgentResolutions Checks   `toml:"agent_resolutions"`
	Runners          []string `toml:"runners"`
	Rewrite          bool     `toml:"rewrite"`
}

// ParseTOML reads and validates a policy. A mistake is an [*InvalidError] that
// names its line. A threshold that is left out is 1.
func ParseTOML(text []byte) (Policy, error) {
	if len(text) > maxTOML {
		return Policy{}, &InvalidError{Reason: fmt.Sprintf("is longer than %d bytes", maxTOML)}
	}
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	lines := locateFields(text)
	if lines.unknown != nil {
		return Policy{}, lines.unknown
	}
	var doc policyTOML
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&doc); err != nil {
		line, reason := tomlerr.Explain(text, err)
		return Policy{}, &InvalidError{Line: line, Reason: reason}
	}
	p, err := doc.policy()
	if err = cmp.Or(err, p.firstMistake(), p.unreachableRule(), p.unreachableRole()); err != nil {
		err.Line = lines.find(fieldAt{err.Rule, err.Role, err.Field})
		return Policy{}, err
	}
	return p, nil
}

// unreachableRule catches a gate that was added at the end of the file, where
// it would protect nothing.
func (p Policy) unreachableRule() *InvalidError {
	i := slices.IndexFunc(p.Rules, func(r Rule) bool { return r.Pattern == "**" })
	if i < 0 || i == len(p.Rules)-1 {
		return nil
	}
	return &InvalidError{Rule: i + 2, Field: "pattern", Reason: `never applies, since the first match wins: move the rule above "**"`}
}

func (p Policy) unreachableRole() *InvalidError {
	i := slices.IndexFunc(p.Roles, func(r RoleRule) bool { return strings.Trim(r.Pattern, "*") == "" })
	if i < 0 || i == len(p.Roles)-1 {
		return nil
	}
	return &InvalidError{Role: i + 2, Field: "pattern", Reason: fmt.Sprintf("never applies, since the first match wins: move the rule above %q", p.Roles[i].Pattern)}
}

func (doc policyTOML) policy() (Policy, *InvalidError) {
	roots, err := parseKeys("roots", doc.Roots)
	if err != nil {
		return Policy{}, err
	}
	p := Policy{Roots: roots, RootThreshold: orOne(doc.RootThreshold)}
	for i, written := range doc.Rules {
		rule, err := written.rule()
		if err != nil {
			err.Rule = i + 1
			return Policy{}, err
		}
		p.Rules = append(p.Rules, rule)
	}
	for i, written := range doc.Roles {
		rule, err := written.rule()
		if err != nil {
			err.Role = i + 1
			return Policy{}, err
		}
		p.Roles = append(p.Roles, rule)
	}
	return p, nil
}

func (doc roleTOML) rule() (RoleRule, *InvalidError) {
	owners, ownersErr := parseKeys("owners", doc.Owners)
	keys, keysErr := parseKeys("keys", doc.Keys)
	rule := RoleRule{Pattern: doc.Pattern, Owners: owners, Keys: keys}
	if doc.Replace != nil {
		if err := rule.Replace.UnmarshalText([]byte(*doc.Replace)); err != nil {
			return rule, mistake("replace", err.Error())
		}
	}
	return rule, cmp.Or(ownersErr, keysErr)
}

func (doc ruleTOML) rule() (Rule, *InvalidError) {
	keys, keysErr := parseKeys("keys", doc.Keys)
	runners, runnersErr := parseKeys("runners", doc.Runners)
	rule := Rule{
		Pattern: doc.Pattern, Keys: keys, Threshold: orOne(doc.Threshold), RequireSigned: doc.Require != nil,
		Checks: Checks{doc.Approvals, doc.Receipts}, AgentWork: doc.AgentWork, AgentResolutions: doc.AgentResolutions,
		Runners: runners, Rewrite: doc.Rewrite,
	}
	if doc.Require != nil && *doc.Require != requireSigned {
		return rule, mistake("require", fmt.Sprintf("is %.40q: write %q, or leave it out", *doc.Require, requireSigned))
	}
	if doc.Delegates != nil {
		if err := rule.Delegates.UnmarshalText([]byte(*doc.Delegates)); err != nil {
			return rule, mistake("delegates", err.Error())
		}
	}
	return rule, cmp.Or(keysErr, runnersErr)
}

func parseKeys(field string, texts []string) ([]identity.KeyID, *InvalidError) {
	var keys []identity.KeyID
	for _, text := range texts {
		key, err := identity.ParseKeyID(text)
		if err != nil {
			return nil, mistake(field, "has a bad entry: "+err.Error())
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func orOne(n *int) int {
	if n == nil {
		return 1
	}
	return *n
}

// TOML returns a valid policy as [ParseTOML] reads it.
func (p Policy) TOML() []byte {
	var out bytes.Buffer
	writeKeys(&out, "roots", p.Roots)
	fmt.Fprintf(&out, "root_threshold = %d\n", p.RootThreshold)
	for _, rule := range p.Rules {
		fmt.Fprintf(&out, "\n[[rules]]\npattern = %s\n", quote(rule.Pattern))
		writeKeys(&out, "keys", rule.Keys)
		fmt.Fprintf(&out, "threshold = %d\n", rule.Threshold)
		if rule.RequireSigned {
			fmt.Fprintf(&out, "require = %q\n", requireSigned)
		}
		fmt.Fprintf(&out, "delegates = %q\n", rule.Delegates)
		writeChecks(&out, "", rule.Checks)
		writeChecks(&out, "agent_work.", rule.AgentWork)
		writeChecks(&out, "agent_resolutions.", rule.AgentResolutions)
		writeKeys(&out, "runners", rule.Runners)
		if rule.Rewrite {
			out.WriteString("rewrite = true\n")
		}
	}
	for _, rule := range p.Roles {
		fmt.Fprintf(&out, "\n[[roles]]\npattern = %s\nreplace = %q\n", quote(rule.Pattern), rule.Replace)
		writeKeys(&out, "owners", rule.Owners)
		writeKeys(&out, "keys", rule.Keys)
	}
	return out.Bytes()
}

func writeKeys(out *bytes.Buffer, field string, keys []identity.KeyID) {
	var texts []string
	for _, key := range keys {
		texts = append(texts, key.String())
	}
	writeList(out, field, texts)
}

func writeChecks(out *bytes.Buffer, prefix string, checks Checks) {
	if checks.Approvals > 0 {
		fmt.Fprintf(out, "%sapprovals = %d\n", prefix, checks.Approvals)
	}
	writeList(out, prefix+"receipts", checks.Receipts)
}

func writeList(out *bytes.Buffer, field string, texts []string) {
	switch len(texts) {
	case 0:
	case 1:
		fmt.Fprintf(out, "%s = [%s]\n", field, quote(texts[0]))
	default:
		fmt.Fprintf(out, "%s = [\n", field)
		for _, text := range texts {
			fmt.Fprintf(out, "  %s,\n", quote(text))
		}
		out.WriteString("]\n")
	}
}

// quote needs no other escapes, since validation admits no control characters.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
