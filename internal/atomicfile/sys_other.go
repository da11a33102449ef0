//go:build !linux && !darwin

package atomicfile

import (
	"errors"
	"os"
)

func syncQuickly(file *os.File) error { return file.Sync() }

func syncFileSystem(string) error { return errors.ErrUnsupported }

func renameExclusive(_, _ string) error { return errors.ErrUnsupported }

func readBoot() string { return "" }
