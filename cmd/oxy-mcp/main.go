// Command oxy-mcp serves one agent's session over the Model Context Protocol.
// "oxy mcp" runs it, so that oxy itself starts without the SDK. See docs/mcp.md.
package main

import (
	"os"

	"github.com/oxygen-vcs/oxy/internal/cli"
	"github.com/oxygen-vcs/oxy/internal/mcp"
)

func main() { os.Exit(cli.MainMCP(os.Args[1:], mcp.Serve)) }
