//go:build !unix

package main

import (
	"io/fs"
	"os"
	"os/exec"
)

func flushDisks() {}

func peakMemory(*os.ProcessState) int64 { return 0 }

func allocated(info fs.FileInfo) int64 { return info.Size() }

func stopWithChildren(*exec.Cmd) {}
