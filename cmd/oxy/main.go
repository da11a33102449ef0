// Command oxy is version control for people who work with many AI coding
// agents. See docs/cli.md, or run "oxy help".
package main

import (
	"os"

	"github.com/oxygen-vcs/oxy/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
