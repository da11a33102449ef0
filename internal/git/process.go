package git

import (
	"bufio"
	"context"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// end asks git to stop, where the system can. Killed outright, it would leave its locks in the user's repository.
func end(p *os.Process) error {
	if p.Signal(syscall.SIGTERM) != nil {
		return p.Kill()
	}
	const patience = 5 * time.Second
	time.AfterFunc(patience, func() { _ = p.Kill() }) // it has most likely ended
	return nil
}

// A Process is a command that is still running.
type Process struct {
	// In is nil when the command has a Stdin.
	In  io.WriteCloser
	Out *bufio.Reader

	wait func() error
	kill context.CancelFunc
}

// Start begins a command whose input or output is a stream. End it with Wait or Stop.
func (r *Repo) Start(ctx context.Context, c Command) (_ *Process, err error) {
	running, kill := context.WithCancel(ctx)
	cmd, stderr := r.command(running, c)
	p := &Process{kill: kill}
	if c.Stdin == nil {
		p.In, err = cmd.StdinPipe()
	}
	var out io.Reader
	if err == nil {
		out, err = cmd.StdoutPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, explain(ctx, c, stderr, err)
	}
	p.Out = bufio.NewReaderSize(out, 64<<10)
	p.wait = sync.OnceValue(func() error {
		defer kill()
		return explain(ctx, c, stderr, cmd.Wait())
	})
	return p, nil
}

// Wait ends the command's input, and returns how it ended. Read all of its output first.
func (p *Process) Wait() error {
	if p.In != nil {
		_ = p.In.Close() // it may be closed already
	}
	return p.wait()
}

// Stop ends the command, unless it has ended.
func (p *Process) Stop() {
	p.kill()
	_ = p.Wait() // it was killed
}

// Cause explains a failure to read or write: git has ended, and has likely said why.
func (p *Process) Cause(err error) error {
	if ended := p.Wait(); ended != nil {
		return ended
	}
	return err
}
