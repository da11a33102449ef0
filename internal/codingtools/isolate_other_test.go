//go:build !linux

package codingtools

import "testing"

func runIsolated(m *testing.M) int { return m.Run() }

func needIsolation(t *testing.T) {
	t.Helper()
	t.Skip("only Linux has network namespaces, which keep the tools from every other host")
}
