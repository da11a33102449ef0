//go:build !linux && !darwin && !freebsd && !windows

package daemon

func freeBytes(string) (int64, error) { return unknownRoom, nil }
