package cli

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/secretenv"
)

// A pager starts at the first write, so that a failure or an empty result shows none.
type pager struct {
	command string
	process *exec.Cmd
	input   io.WriteCloser
}

// page sends what follows through the user's pager, if the stream is a terminal.
func (p *printer) page() {
	if !p.terminal || dumbTerminal() {
		return
	}
	for _, name := range []string{"OXY_PAGER", "PAGER"} {
		if command, set := os.LookupEnv(name); set {
			p.pageWith(command)
			return
		}
	}
	p.pageWith("less")
}

func (p *printer) pageWith(command string) {
	if command = strings.TrimSpace(command); command != "" && command != "cat" {
		p.pager = &pager{command: command}
		p.buffer.Reset(p.pager)
	}
}

func (p *pager) Write(data []byte) (int, error) {
	if p.input == nil {
		p.start()
	}
	return p.input.Write(data)
}

// start falls back to the terminal itself if the pager cannot run.
func (p *pager) start() {
	p.input = os.Stdout
	words := strings.Fields(p.command)
	if strings.ContainsAny(p.command, "|&;<>()$`\\\"'*?[#~=") {
		words = []string{"sh", "-c", p.command}
	}
	process := exec.Command(words[0], words[1:]...)
	process.Stdout, process.Stderr = os.Stdout, os.Stderr
	process.Env = secretenv.Without(os.Environ())
	// Quit if it fits on the screen, pass colour through, and leave the text there.
	process.Env = append(process.Env, "LESS="+cmp.Or(os.Getenv("LESS"), "FX")+" -R")
	if input, err := process.StdinPipe(); err == nil && process.Start() == nil {
		p.process, p.input = process, input
		// Ctrl-C is now the pager's. Ending first would leave it to fight the shell for the terminal.
		signal.Ignore(os.Interrupt)
	}
}

func (p *pager) wait() {
	if p.process != nil {
		_ = p.input.Close()
		_ = p.process.Wait() // how the reader left is their affair
	}
}
