// Package hubtest runs a hub for the examples of its clients.
package hubtest

import (
	"context"
	"os"

	"github.com/oxygen-vcs/oxy/internal/hub/daemon"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
)

// Start serves a new hub on a free port of this machine, as `oxy hub serve` does. It panics if it cannot.
func Start() (url string, stop func()) {
	dir, err := os.MkdirTemp("", "hub")
	if err != nil {
		panic(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan string, 1), make(chan error, 1)
	go func() {
		defer cancel()
		serve := launch.Serve{Storage: launch.Storage{Data: dir}, Listener: launch.Listener{Address: "127.0.0.1:0"}, NoReader: true}
		err := daemon.Serve(ctx, serve, func(s launch.Serving) { ready <- s.URL })
		_ = os.RemoveAll(dir) // it is only temporary
		ended <- err
	}()
	select {
	case url = <-ready:
		return url, func() { cancel(); <-ended } //nolint:errcheck // it ends because it is told to
	case err := <-ended:
		panic(err)
	}
}
