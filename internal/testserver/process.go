// Package testserver runs real PostgreSQL and S3 servers on loopback, for tests
// and benchmarks.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

const (
	host         = "127.0.0.1"
	startTimeout = 90 * time.Second
)

// ErrMissing says that a server's program is not installed.
var ErrMissing = errors.New("not installed")

var errExited = errors.New("it exited")

// A process is a server with its own temporary directory.
type process struct {
	dir    string
	port   string
	cmd    *exec.Cmd
	quit   os.Signal
	exited chan struct{}
}

// start runs a server until it is ready. Another program can take a free port
// before the server does, so it has three tries.
func (p *process) start(ctx context.Context, command func() (*exec.Cmd, error), ready func(context.Context) error) (err error) {
	for range 3 {
		if p.port, err = freePort(); err != nil {
			return err
		}
		if p.cmd, err = command(); err != nil {
			return err
		}
		if err = p.run(ctx, ready); !errors.Is(err, errExited) {
			break
		}
	}
	return err
}

func (p *process) run(ctx context.Context, ready func(context.Context) error) error {
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := p.cmd, make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.Env = append(cmd.Env, "HOME="+p.dir, "TMPDIR="+p.dir, "PATH="+os.Getenv("PATH"))
	EndWithParent(cmd, p.quit)
	if err := cmd.Start(); err != nil {
		return err
	}
	p.exited = exited
	go func() {
		_ = cmd.Wait() // the log says more
		close(exited)
	}()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if err = ready(ctx); err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
			err = errExited
		case <-ctx.Done():
		}
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("starting %s: %w\n%s", filepath.Base(cmd.Path), err, output[max(0, len(output)-4000):])
	}
}

// Stop ends the server and removes its files.
func (p *process) Stop() error {
	if p.exited != nil {
		if p.cmd.Process.Signal(p.quit) != nil {
			_ = p.cmd.Process.Kill() // it has exited, or the system has no signals
		}
		<-p.exited
	}
	return os.RemoveAll(p.dir)
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
