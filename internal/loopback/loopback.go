// Package loopback decides where a connection may go without TLS.
package loopback

import (
	"net/netip"
	"strings"
)

// Host reports whether a host, without port or brackets, is this machine.
func Host(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}
