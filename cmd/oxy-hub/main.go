// Command oxy-hub is a hub, a witness and a monitor, serves the web pages, and carries oxy's requests
// to hubs. oxy runs it, and so starts without HTTP itself. See docs/hub.md.
package main

import (
	"net/http"
	"os"

	"github.com/oxygen-vcs/oxy/internal/cli"
	"github.com/oxygen-vcs/oxy/internal/hub/daemon"
	"github.com/oxygen-vcs/oxy/internal/web"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

func main() {
	os.Exit(cli.MainHub(os.Args[1:], &cli.HubProgram{
		Transport: func(ca []byte) (hub.Transport, error) {
			return hubhttp.New(hubhttp.Options{CA: ca, Proxy: http.ProxyFromEnvironment})
		},
		Signup: hubaccount.Signup, Login: hubaccount.Login, Recover: hubaccount.Recover,
		Serve: daemon.Serve, LogKey: daemon.LogKey, Witness: daemon.Witness, Monitor: daemon.Monitor,
		List: daemon.List, RemoveAccount: daemon.RemoveAccount, RemoveRepository: daemon.RemoveRepository,
		Web: web.Serve,
	}))
}
