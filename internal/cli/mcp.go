package cli

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/oxygen-vcs/oxy/internal/secretenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// A SessionServer serves one session on the process's streams.
type SessionServer func(ctx context.Context, session *oxygen.Session, version string) error

// MainMCP is Main for oxy-mcp: it is `oxy mcp`, with the server linked in.
func MainMCP(args []string, serve SessionServer) int {
	a := &app{serveMCP: serve}
	return a.main(append([]string{"mcp"}, a.serve(args)...))
}

type mcpCmd struct {
	Name string `arg:"" optional:"" complete:"agent" help:"The session. In an agent's workspace, the default is its own."`
}

func (c *mcpCmd) run(a *app) error {
	if a.serveMCP == nil {
		args := []string{"-C", a.dir}
		if a.JSON {
			args = append(args, "--json")
		}
		if c.Name != "" {
			args = append(args, "--", c.Name)
		}
		return a.runSibling("oxy-mcp", args, secretenv.Without(os.Environ()))
	}
	if err := a.open(); err != nil {
		return err
	}
	defer a.repo.Close()
	session, err := a.repo.Agent(a.ctx, cmp.Or(c.Name, a.repo.Name()))
	if errors.Is(err, oxygen.ErrNotFound) && c.Name == "" {
		return failf(codeRefused, "the MCP server acts only for an agent, and this is a person's workspace: start it in an agent's, or name one with `oxy mcp NAME`; `oxy agent start NAME` makes one")
	} else if err != nil {
		return err
	}
	return a.serveMCP(a.ctx, session, programVersion())
}
