package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/secretenv"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault/role"
)

const (
	qrProgram    = "oxy-qr"
	pngSignature = "\x89PNG"
)

// MainQR is Main for oxy-qr, a filter from standard input to standard output.
func MainQR(args []string, encode func(role.Ticket) ([]byte, error), decode func([]byte) (role.Ticket, error)) int {
	if len(args) != 1 || args[0] != "encode" && args[0] != "decode" {
		fmt.Fprintf(os.Stderr, "Usage: %s encode <TICKET >PNG, or %[1]s decode <PNG\n", qrProgram)
		return exitUsage
	}
	var ticket role.Ticket
	data, err := io.ReadAll(io.LimitReader(os.Stdin, oxygen.MaxIdentityText))
	if err == nil && args[0] == "decode" {
		ticket, err = decode(data)
		data = []byte(ticket.String() + "\n")
	} else if err == nil {
		if ticket, err = role.ParseTicket(string(data)); err == nil {
			data, err = encode(ticket)
		}
	}
	if err == nil {
		_, err = os.Stdout.Write(data)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return exitFailed
	}
	return exitDone
}

// filterQR has oxy-qr encode or decode.
func (a *app) filterQR(action string, input []byte) ([]byte, error) {
	path, err := findSibling(qrProgram)
	if err != nil {
		return nil, err
	}
	var complaint strings.Builder
	cmd := exec.CommandContext(a.ctx, path, action)
	cmd.Env, cmd.Stdin, cmd.Stderr = secretenv.Without(os.Environ()), bytes.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, failf(codeInvalid, "%s", cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return output, nil
}
