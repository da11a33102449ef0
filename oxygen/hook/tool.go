// Package hook has coding tools record their work: it puts hooks in their
// settings, and acts on the events that they send. It never prints, prompts or
// reads the environment.
//
// Start with [Install]. The hooks that it writes run `oxy hook run`, which is
// [Read] and then [Runner.Run]. docs/hooks.md says what each event leads to.
package hook

import (
	"time"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// KeyLife is how long the key that Install delegates may sign.
const KeyLife = 90 * 24 * time.Hour

const day = 24 * time.Hour

// A Tool is a program that runs hooks, by its name on the command line.
type Tool string

// The tools that are known.
const (
	Claude Tool = "claude"
	Codex  Tool = "codex"
)

func (t Tool) check() error {
	if t != Claude && t != Codex {
		return errkind.New(oxygen.ErrInvalid, "there are hooks for %s and %s, and not for %.40q", Claude, Codex, t)
	}
	return nil
}

// Agent returns the name of the agent key that signs the tool's work.
func (t Tool) Agent() string {
	if t == Claude {
		return "claude-code"
	}
	return string(t)
}

// Settings returns the file that holds a project's hooks. Codex has only one, which a team may share.
func (t Tool) Settings() string {
	if t == Claude {
		return ".claude/settings.local.json"
	}
	return ".codex/hooks.json"
}

// The events that mean something here.
const (
	sessionStart   = "SessionStart"
	sessionEnd     = "SessionEnd"
	toolUsed       = "PostToolUse"
	toolFailed     = "PostToolUseFailure"
	toolBatch      = "PostToolBatch"
	stop           = "Stop"
	subagentStop   = "SubagentStop"
	worktreeCreate = "WorktreeCreate"
	worktreeRemove = "WorktreeRemove"
)

// A subscription asks a tool for an event. Its timeout is in seconds; both tools default to 600.
type subscription struct {
	event, matcher string
	timeout        int
}

// subscriptions leave out PostToolBatch, which does not say for certain whether
// a call was allowed to run.
func (t Tool) subscriptions() []subscription {
	if t == Codex {
		return []subscription{{event: sessionStart}, {event: toolUsed}, {event: stop}}
	}
	const writers = "^(Write|Edit|MultiEdit|NotebookEdit|Bash|PowerShell|mcp__.*)$"
	return []subscription{
		{event: sessionStart},
		{event: toolUsed, matcher: writers},
		{event: toolFailed, matcher: writers},
		{event: stop},
		{event: subagentStop},
		{event: sessionEnd, timeout: 30}, // this one would get only 1.5 s
		{event: worktreeCreate},
		{event: worktreeRemove},
	}
}
