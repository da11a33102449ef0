package oxygen

import (
	"os"

	"github.com/oxygen-vcs/oxy/internal/confine"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/layout"
	"github.com/oxygen-vcs/oxy/internal/sandbox"
)

// SupervisorCommand is the first argument of the oxy that a supervisor runs for a confined command.
// A [WorkspaceRef]'s root and name follow, and then the command line.
const SupervisorCommand = confine.Command

// A WorkspaceRef names a workspace by what nothing inside it can change.
type WorkspaceRef struct {
	// Root is as from [Repo.Root], and Name as from [Workspace.Name].
	Root, Name string
}

func (p WorkspaceRef) admit(at layout.Location) error {
	if p != (WorkspaceRef{}) && p != (WorkspaceRef{at.Root, at.Name}) {
		return errkind.New(ErrRefused, "agent %q may work only in its own workspace, and %s is not that", p.Name, at.Dir)
	}
	return nil
}

// ForwardOptions say where a forwarded command reads and writes.
type ForwardOptions struct {
	// Stdin, Stdout and Stderr are handed to the supervisor. All three are required.
	Stdin, Stdout, Stderr *os.File
}

// A ForwardResult says whether a supervisor ran a command line, and how that ended.
type ForwardResult struct {
	// Forwarded is false if this process is not confined. The caller then runs the command itself.
	Forwarded bool `json:"forwarded"`
	// ExitCode is the command's.
	ExitCode int `json:"exit_code"`
}

// ForwardToSupervisor has a supervisor run an oxy command line, if this process is confined
// by [Session.Run] in the repository around dir. The arguments must not depend
// on the current directory. Elsewhere it does nothing, in one system call.
func ForwardToSupervisor(dir string, args []string, options ForwardOptions) (result ForwardResult, err error) {
	result.ExitCode, result.Forwarded, err = confine.Forward(dir, sandbox.Request{Args: args, Streams: [3]*os.File{options.Stdin, options.Stdout, options.Stderr}})
	return result, err
}
