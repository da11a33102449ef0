package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

func showRequirements(p *printer, requirements []oxygen.Requirement) {
	var rows [][]span
	for _, r := range requirements {
		verdict := green.of("met")
		if !r.Met {
			verdict = red.of("unmet")
		}
		rows = append(rows, []span{verdict, plain.of(strings.TrimSpace(string(r.Kind) + " " + r.Receipt)), plain.of(r.Reason)})
		if r.Command != "" {
			rows = append(rows, []span{{}, {}, bold.of("$ " + r.Command)})
		}
	}
	p.table("  ", rows)
}

// reportMove is report for a call that signs a move.
func (a *app) reportMove(result oxygen.LandResult, err error, show func(oxygen.LandResult)) error {
	return report(a, result, withRequirements(result, err), show)
}

// withRequirements has policy's refusal list every requirement. It passes any other error on.
func withRequirements(result oxygen.LandResult, err error) error {
	if refusal, ok := errors.AsType[*policy.RefusedError](err); ok {
		if len(result.Requirements) == 0 { // the key may not move the bookmark, so nothing else was judged
			result.Requirements = lists.Map(refusal.Decision.Requirements, func(r policy.Requirement) oxygen.Requirement { return oxygen.Requirement{Requirement: r} })
		}
		// The reasons are in the list. What the library adds to them, such as that a signature is kept, stays.
		message := strings.Replace(oneLine(err), refusal.Error(), refusalHeadline(refusal), 1)
		err = &failure{code: classify(err), message: message, requirements: result.Requirements}
	}
	return err
}

func refusalHeadline(refusal *policy.RefusedError) string {
	if refusal.Decision.Bookmark == "" {
		return "policy refuses that"
	}
	return fmt.Sprintf("policy refuses to move %q", refusal.Decision.Bookmark)
}
