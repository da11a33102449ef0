package oxygen

import (
	"github.com/oxygen-vcs/oxy/internal/gate"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/policy"
)

// A Requirement is one thing that policy asks, met or unmet.
type Requirement struct {
	policy.Requirement
	// Command would meet it, if it is unmet and a command can.
	Command string `json:"command,omitempty"`
}

// requirementsOf adds to a decision the commands that would meet it.
func requirementsOf(p *gate.Motion, d policy.Decision) []Requirement {
	return lists.Map(d.Requirements, func(r policy.Requirement) Requirement { return Requirement{r, p.Command(r)} })
}
