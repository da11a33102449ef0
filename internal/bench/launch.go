package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"time"
)

// launchVariable makes this program run another, for at most the duration that it holds, and print what that used.
// Linux counts a parent's peak memory into its child's, so the parent has to be small.
const launchVariable = "OXY_BENCH_LAUNCH"

// A usage is what one program took, and how it ended.
type usage struct {
	Elapsed time.Duration
	Peak    int64
	Exit    int
	Stopped bool
	// Printed is the start of its output and errors.
	Printed string
}

func (u *usage) Write(data []byte) (int, error) {
	const kept = 4 * kilobyte
	u.Printed += string(data[:min(len(data), kept-len(u.Printed))])
	return len(data), nil
}

func launchIfAsked() {
	limit, err := time.ParseDuration(os.Getenv(launchVariable))
	if err != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	var used usage
	cmd := exec.CommandContext(ctx, os.Args[1], os.Args[2:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &used, &used, time.Second
	if limit > 0 {
		stopWithChildren(cmd)
		time.AfterFunc(limit, stop)
	}
	start := time.Now()
	if err := cmd.Run(); cmd.ProcessState == nil {
		log.Fatal(err)
	}
	used.Elapsed, used.Stopped = time.Since(start), ctx.Err() != nil
	used.Peak, used.Exit = peakMemory(cmd.ProcessState), cmd.ProcessState.ExitCode()
	stop()
	check(json.NewEncoder(os.Stdout).Encode(used))
	os.Exit(0)
}

// launch runs a command, and stops it at the limit, unless that is zero.
func (b *bench) launch(cmd *exec.Cmd, limit time.Duration) (used usage) {
	cmd.Path = must(os.Executable())
	cmd.Args = append([]string{cmd.Path}, cmd.Args...)
	cmd.Env = append([]string{launchVariable + "=" + limit.String()}, cmd.Env...)
	check(json.Unmarshal([]byte(output(cmd)), &used))
	return used
}
