//go:build unix

// Floor does the least that a status without a daemon must do: it starts, and
// asks every core for the times of the files that standard input lists.
package main

import (
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

func main() {
	list, err := io.ReadAll(os.Stdin)
	check(err)
	paths := strings.Split(string(list), "\x00")
	var cores sync.WaitGroup
	for share := range slices.Chunk(paths, len(paths)/runtime.NumCPU()+1) {
		cores.Go(func() { statAll(share) })
	}
	cores.Wait()
}

func statAll(paths []string) {
	open, fd := "/", -1
	for _, p := range paths {
		dir, name := path.Split(p)
		if dir != open {
			_ = unix.Close(fd) // at first there is none
			var err error
			fd, err = unix.Open("./"+dir, unix.O_RDONLY|unix.O_DIRECTORY, 0)
			check(err)
			open = dir
		}
		var st unix.Stat_t
		check(unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
