package gate

import (
	"strings"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
)

// Command returns what would meet a requirement, or "" if it is met or no command can.
func (p *Motion) Command(r policy.Requirement) string {
	bookmark, source := shellword.Quote(p.Move.Bookmark), "SOURCE"
	if p.Source != "" {
		source = shellword.Quote(p.Source)
	}
	if p.Move.Bookmark != p.Meta.Trunk {
		source += " --into " + bookmark
	}
	land := "oxy land " + source
	if tag, ok := strings.CutPrefix(p.Move.Bookmark, policy.TagPrefix); ok {
		land = "oxy tag " + shellword.Quote(tag)
		if p.Source != "" && p.Source != p.Record.Bookmark {
			land += " --at " + shellword.Quote(p.Source)
		}
	}
	switch {
	case r.Met:
	case r.Kind == policy.KindThreshold && len(p.Signed.Signatures) > 0:
		return "oxy cosign " + bookmark
	case r.Kind == policy.KindThreshold:
		return land
	case r.Kind == policy.KindApprovals:
		return "oxy approve " + source
	case r.Kind == policy.KindReceipt:
		return "oxy receipt " + shellword.Quote(r.Receipt) + " " + source + " -- COMMAND"
	case r.Kind == policy.KindChanges && !work.IsTag(p.Move.Bookmark) && !p.addsInvalid():
		return land + " --fold"
	case r.Kind == policy.KindAccepted:
		return land + " --accept " + shellword.Quote(strings.Join(p.doubtedChanges(), "|"))
	case r.Kind == policy.KindRule || r.Kind == policy.KindRewrite:
		return "oxy policy set FILE"
	}
	return ""
}

func (j *Judge) doubtedChanges() (ids []string) {
	for _, v := range j.Verdicts {
		if Doubted(v.Status) {
			ids = append(ids, v.ID.Short())
		}
	}
	return lists.Set(ids)
}
