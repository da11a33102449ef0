// Package hubhttp carries a [hub.Client]'s requests over HTTP.
//
// Start with [New], and put its result in [hub.Options]. Later releases may add
// options, and the zero [Options] stay enough for a hub with a public certificate.
package hubhttp

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/loopback"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

const (
	connectTimeout = 10 * time.Second
	answerTimeout  = time.Minute
	requestTimeout = 10 * time.Minute
	idleTimeout    = time.Minute
	idleConns      = 256
)

// Options say whom a transport trusts, and how it connects.
type Options struct {
	// CA holds certificates in PEM form, which are trusted besides the system's.
	CA []byte
	// Proxy, such as [http.ProxyFromEnvironment], is for https only.
	Proxy func(*http.Request) (*url.URL, error)
}

// New returns a transport. It follows no redirect, and sends plain HTTP only to this machine.
func New(options Options) (hub.Transport, error) {
	client, err := NewClient(options)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, url, token string, body []byte) ([]byte, error) {
		return post(ctx, client, url, token, body)
	}, nil
}

// NewClient returns the HTTP client that [New] uses.
func NewClient(options Options) (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if options.CA != nil {
		var err error
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		// An editor's byte order mark would hide the first certificate.
		if !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(options.CA, []byte("\ufeff"))) {
			return nil, errkind.New(hub.ErrInvalid, "the CA file holds no certificate in PEM form")
		}
	}
	secure := &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, Proxy: options.Proxy,
		TLSClientConfig: config, TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: answerTimeout,
		MaxIdleConnsPerHost: idleConns, IdleConnTimeout: idleTimeout, DisableCompression: true,
		WriteBufferSize: wire.Overhead, ReadBufferSize: wire.Overhead,
	}
	plain := secure.Clone()
	plain.Proxy, plain.DialContext = nil, (&net.Dialer{Timeout: connectTimeout, Control: onlyLoopback}).DialContext
	return &http.Client{
		Transport: byScheme{secure, plain}, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

type byScheme struct{ secure, plain *http.Transport }

func (t byScheme) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "https" {
		return t.secure.RoundTrip(r)
	}
	return t.plain.RoundTrip(r)
}

var errPlain = errors.New("plain HTTP is only for this machine: use https")

// onlyLoopback goes by the address, whatever name led to it.
func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); !loopback.Host(host) {
		return errPlain
	}
	return nil
}

func post(ctx context.Context, client *http.Client, target, token string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, errkind.New(hub.ErrInvalid, "%v", err)
	}
	origin := request.URL.Scheme + "://" + request.URL.Host
	if request.Header.Set("Content-Type", wire.ContentType); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, unreachable(origin, err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= 300 && status < 400:
		return nil, errkind.New(hub.ErrNotHub, "%s redirects to %.200q, which is not followed: use the hub's own URL", origin, response.Header.Get("Location"))
	case response.Header.Get("Content-Type") == wire.ContentType:
	case status == http.StatusMisdirectedRequest:
		return nil, errkind.New(hub.ErrNotHub, "%s does not answer under that name: if it is a hub behind a proxy, its operator must give --behind-proxy", origin)
	case status >= 500:
		return nil, errkind.New(hub.ErrUnavailable, "%s answers with HTTP status %d", origin, status)
	default:
		return nil, errkind.New(hub.ErrNotHub, "%s does not answer as a hub does (HTTP status %d): check the URL, and whether it needs https", origin, status)
	}
	answer := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), wire.MaxResponse)+bytes.MinRead))
	if _, err := answer.ReadFrom(io.LimitReader(response.Body, wire.MaxResponse+1)); err != nil {
		return nil, unreachable(origin, err)
	} else if answer.Len() > wire.MaxResponse {
		return nil, errkind.New(hub.ErrNotHub, "the answer of %s has more than %d bytes", origin, wire.MaxResponse)
	}
	return answer.Bytes(), nil
}

func unreachable(origin string, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	name, _ := errors.AsType[*net.DNSError](err)
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case untrusted:
		return errkind.New(hub.ErrUnreachable, "cannot trust %s: %w; if a private CA signs its certificate, name that CA's file in OXY_CA_FILE", origin, err)
	case errors.Is(err, errPlain), errors.Is(err, http.ErrSchemeMismatch), name != nil && name.IsNotFound, timeout != nil && timeout.Timeout():
		return errkind.New(hub.ErrUnreachable, "cannot reach %s: %w", origin, err)
	}
	return errkind.New(hub.ErrUnavailable, "cannot reach %s: %v", origin, err)
}
