// Command oxy-qr turns a handover's ticket into a PNG image, and back. "oxy role"
// runs it, so that oxy itself starts without the codec. See docs/roles.md.
package main

import (
	"os"

	"github.com/oxygen-vcs/oxy/internal/cli"
	"github.com/oxygen-vcs/oxy/vault/role/qr"
)

func main() { os.Exit(cli.MainQR(os.Args[1:], qr.Encode, qr.Decode)) }
