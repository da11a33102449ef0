// Command git-remote-oxy lets stock git clone, fetch and push through a vault.
// Git runs it for a URL that begins with "oxy::". See docs/git-remote.md.
package main

import (
	"os"

	"github.com/oxygen-vcs/oxy/internal/cli"
)

func main() { os.Exit(cli.MainGitRemote(os.Args[1:])) }
