package oxygen

import (
	"strings"

	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Requirement is one thing that policy asks, met or unmet.
type Requirement struct {
	policy.Requirement
	// Command would meet it, if it is unmet and a command can.
	Command string `json:"command,omitempty"`
}

// requirements adds to a decision the commands that would meet it.
func (p *motion) requirements(d policy.Decision) []Requirement {
	bookmark, source := shellword.Quote(p.move.Bookmark), "SOURCE"
	if p.source != "" {
		source = shellword.Quote(p.source)
	}
	if p.move.Bookmark != p.meta.Trunk {
		source += " --into " + bookmark
	}
	land := "oxy land " + source
	if tag, ok := strings.CutPrefix(p.move.Bookmark, policy.TagPrefix); ok {
		land = "oxy tag " + shellword.Quote(tag)
		if p.source != "" && p.source != p.record.Bookmark {
			land += " --at " + shellword.Quote(p.source)
		}
	}
	return convert(d.Requirements, func(r policy.Requirement) Requirement {
		out := Requirement{Requirement: r}
		switch {
		case r.Met:
		case r.Kind == policy.KindThreshold && len(p.envelope.Signatures) > 0:
			out.Command = "oxy cosign " + bookmark
		case r.Kind == policy.KindThreshold:
			out.Command = land
		case r.Kind == policy.KindApprovals:
			out.Command = "oxy approve " + source
		case r.Kind == policy.KindReceipt:
			out.Command = "oxy receipt " + shellword.Quote(r.Receipt) + " " + source + " -- COMMAND"
		case r.Kind == policy.KindChanges && !isTag(p.move.Bookmark) && !p.addsInvalid():
			out.Command = land + " --fold"
		case r.Kind == policy.KindAccepted:
			out.Command = land + " --accept " + shellword.Quote(strings.Join(p.doubtedChanges(), "|"))
		case r.Kind == policy.KindRule || r.Kind == policy.KindRewrite:
			out.Command = "oxy policy set FILE"
		}
		return out
	})
}

func (j *judge) doubtedChanges() (ids []string) {
	for _, v := range j.verdicts {
		if doubted(v.Status) {
			ids = append(ids, changeID(v.id).Short())
		}
	}
	return sortedSet(ids)
}
