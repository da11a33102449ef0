//go:build !linux

package worktree

import (
	"io/fs"
	"os"
)

func listAndClose(f *os.File) ([]dirEntry, error) {
	defer f.Close()
	listed, err := f.ReadDir(-1)
	entries := make([]dirEntry, len(listed))
	for i, entry := range listed {
		entries[i] = dirEntry{entry.Name(), kindOfType(entry.Type())}
	}
	return entries, err
}

func kindOfType(mode fs.FileMode) kind {
	switch mode.Type() {
	case 0:
		return kindRegular
	case fs.ModeSymlink:
		return kindSymlink
	case fs.ModeDir:
		return kindDirectory
	}
	return kindSpecial
}
