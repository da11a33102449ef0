//go:build unix

package main

import (
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

func flushDisks() { syscall.Sync() }

func peakMemory(process *os.ProcessState) int64 {
	peak := int64(process.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // it is narrower on some systems
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak * kilobyte
}

func allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

// stopWithChildren makes cancelling a command end all that it has started.
func stopWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
