// Package hubload runs hub processes on loopback and pushes to them from many
// clients, for a test of failover and for the benchmark.
package hubload

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/oxygen-vcs/oxy/internal/blob/s3"
	"github.com/oxygen-vcs/oxy/internal/testserver"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

// Build compiles oxy-hub into a directory, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	output, err := exec.CommandContext(ctx, "go", "build", "-o", dir, "github.com/oxygen-vcs/oxy/cmd/oxy-hub").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building oxy-hub: %w\n%s", err, output)
	}
	return exec.LookPath(filepath.Join(dir, "oxy-hub"))
}

// Options say how to start a replica.
type Options struct {
	Program string
	// Dir gets the logs, and the hub's data unless Database and Blobs are set.
	Dir             string
	Database, Blobs string
	Credentials     s3.Credentials
}

// A Replica is one `oxy hub serve`, with its default settings.
type Replica struct {
	url, log string
	cmd      *exec.Cmd

	answered, failed atomic.Int64
}

// Start returns once a replica listens. It is killed when ctx ends.
func Start(ctx context.Context, o Options) (*Replica, error) {
	log, err := os.CreateTemp(o.Dir, "log-")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, o.Program, "hub", "serve", "--listen=127.0.0.1:0")
	cmd.Stderr, cmd.Env = log, append(os.Environ(), "OXY_HOME="+o.Dir, "OXY_HUB_DATABASE="+o.Database,
		"OXY_S3_ACCESS_KEY="+o.Credentials.AccessKey, "OXY_S3_SECRET_KEY="+o.Credentials.SecretKey)
	if o.Database == "" {
		cmd.Args = append(cmd.Args, "--data="+o.Dir)
	} else {
		cmd.Args = append(cmd.Args, "--blobs="+o.Blobs)
	}
	testserver.EndWithParent(cmd, os.Kill)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	r := &Replica{cmd: cmd, log: log.Name()}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if r.url = strings.TrimSpace(line); err != nil {
		r.Kill()
		said, _ := os.ReadFile(r.log)
		return nil, fmt.Errorf("the hub did not start: %s", said)
	}
	return r, nil
}

// Kill sends SIGKILL, waits, and returns the processor time that the replica has used.
func (r *Replica) Kill() time.Duration {
	if r.cmd.ProcessState == nil {
		_, _ = r.cmd.Process.Kill(), r.cmd.Wait() // both only say that it is dead
	}
	return r.cmd.ProcessState.UserTime() + r.cmd.ProcessState.SystemTime()
}

// Requests counts those that the replica has answered, and those that it has not.
func (r *Replica) Requests() (answered, failed int64) { return r.answered.Load(), r.failed.Load() }

// Errors returns what the replica has logged as an error.
func (r *Replica) Errors() (lines []string, _ error) {
	log, err := os.ReadFile(r.log)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, `"level":"ERROR"`) {
			lines = append(lines, line)
		}
	}
	return lines, err
}

// origin is the hub's one address for clients. Nothing is ever sent to it.
const origin = "http://localhost"

// A balancer gives requests to replicas in turn. Like a real one, it repeats
// none, and learns that a replica is down only when a request fails.
type balancer struct {
	post     hub.Transport
	replicas atomic.Pointer[[]*Replica]
	turn     atomic.Int32
}

func newBalancer(replicas []*Replica) (b *balancer, err error) {
	b = new(balancer)
	b.replicas.Store(&replicas)
	b.post, err = hubhttp.New(hubhttp.Options{})
	return b, err
}

func (b *balancer) send(ctx context.Context, url, token string, body []byte) ([]byte, error) {
	replicas, turn := *b.replicas.Load(), int(b.turn.Add(1))
	for i := range replicas {
		r := replicas[(turn+i)%len(replicas)]
		if r.failed.Load() > 0 {
			continue
		}
		answer, err := b.post(ctx, r.url+strings.TrimPrefix(url, origin), token, body)
		if errors.Is(err, hub.ErrUnavailable) {
			r.failed.Add(1)
		} else {
			r.answered.Add(1)
		}
		return answer, err
	}
	return nil, errors.New("every replica is down")
}
