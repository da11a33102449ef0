// Package daemon runs a hub, a witness or a monitor as a process: it opens
// storage and ports, and logs to standard error.
package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
)

const (
	headerTimeout   = 10 * time.Second
	requestTimeout  = 10 * time.Minute
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 25 * time.Second
	maxHeader       = 16 << 10
)

func newLogger(verbose bool) *slog.Logger {
	level := slog.LevelInfo
	if verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

func invalid(format string, args ...any) error { return errkind.New(conn.ErrInvalid, format, args...) }

// A port is open, and not yet served.
type port struct {
	net.Listener
	url string
	// private says that only this machine can reach it.
	private bool
}

func listen(c launch.Listener) (*port, error) {
	if (c.CertFile == "") != (c.KeyFile == "") {
		return nil, invalid("TLS takes both --tls-cert and --tls-key")
	}
	address, err := net.ResolveTCPAddr("tcp", c.Address)
	if err != nil {
		return nil, invalid("%q is not an address such as 127.0.0.1:7420: %v", c.Address, err)
	}
	if !address.IP.IsLoopback() && c.CertFile == "" && !c.BehindProxy {
		return nil, invalid("%s is open to other machines, so it needs --tls-cert and --tls-key, or else --behind-proxy", c.Address)
	}
	var secure *tls.Config
	if c.CertFile != "" {
		pair := &keyPair{Listener: c}
		if _, err := pair.current(nil); err != nil {
			return nil, invalid("cannot use the TLS certificate: %v", err)
		}
		secure = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.current}
	}
	tcp, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(c.Address) // it has been resolved
	if address.IP == nil || address.IP.IsUnspecified() {
		host = "localhost"
	}
	host = net.JoinHostPort(host, strconv.Itoa(tcp.Addr().(*net.TCPAddr).Port))
	p := &port{tcp, "http://" + host, address.IP.IsLoopback() && !c.BehindProxy}
	if secure != nil {
		p.Listener, p.url = tls.NewListener(tcp, secure), "https://"+host
	}
	return p, nil
}

// A keyPair follows its files, so that a renewed certificate needs no restart.
type keyPair struct {
	launch.Listener
	mu          sync.Mutex
	certificate *tls.Certificate
	read        time.Time
}

func (k *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.read) < time.Minute {
		return k.certificate, nil
	}
	certificate, err := tls.LoadX509KeyPair(k.CertFile, k.KeyFile)
	if err == nil {
		k.certificate = &certificate
	} else if k.certificate == nil {
		return nil, err
	}
	k.read = time.Now()
	return k.certificate, nil
}

// serve runs until ctx ends, and then until its requests have.
func (p *port) serve(ctx context.Context, handler http.Handler, logger *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn), MaxHeaderBytes: maxHeader,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(p) }()
	logger.Info("listening", "url", p.url)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	logger.Info("stopping", "url", p.url)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		return errors.Join(fmt.Errorf("requests were still running after %s, and were cut off", shutdownTimeout), server.Close())
	}
	return nil
}
