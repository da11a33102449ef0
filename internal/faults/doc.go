// Package faults holds the tests that run the real oxy program through crashes,
// power losses, failed syncs and full disks, and many at once. The faults are
// injected at its system calls, so the product has no hooks for them.
//
// By default each command meets a seeded sample of its faults. For all of them:
//
//	go test ./internal/faults -timeout 0 -every
package faults
