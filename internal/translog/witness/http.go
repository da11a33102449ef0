package witness

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/stored"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

const (
	addPath       = "/add-checkpoint"
	sizeType      = "text/x.tlog.size"
	textType      = "text/plain; charset=utf-8"
	maxProofLines = 63
)

func refusals() map[int]error {
	return map[int]error{
		http.StatusBadRequest:          ErrMalformed,
		http.StatusNotFound:            ErrUnknownLog,
		http.StatusForbidden:           ErrNotSigned,
		http.StatusUnprocessableEntity: ErrInconsistent,
	}
}

// ServeHTTP serves POST /add-checkpoint and GET /ORIGINHASH/checkpoint.
func (w *Witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var body []byte
	var err error
	origin, monitoring := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/"), "/checkpoint")
	switch {
	case r.URL.Path == addPath && r.Method == http.MethodPost:
		body, err = w.add(r.Context(), http.MaxBytesReader(out, r.Body, wire.MaxNote))
	case r.URL.Path == addPath:
		out.Header().Set("Allow", http.MethodPost)
		http.Error(out, "use POST", http.StatusMethodNotAllowed)
		return
	case monitoring && r.Method == http.MethodGet:
		body, err = w.checkpoint(r.Context(), origin)
	default:
		http.NotFound(out, r)
		return
	}
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		out.Header().Set("Content-Type", sizeType)
		out.WriteHeader(http.StatusConflict)
		fmt.Fprintf(out, "%d\n", conflict.Size)
		return
	}
	if err == nil {
		out.Header().Set("Content-Type", textType)
		_, _ = out.Write(body) // the log asks again if this is lost
		return
	}
	for status, refusal := range refusals() {
		if errors.Is(err, refusal) {
			http.Error(out, refusal.Error(), status)
			return
		}
	}
	http.Error(out, "the witness cannot use its storage", http.StatusInternalServerError)
}

func (w *Witness) add(ctx context.Context, request io.Reader) ([]byte, error) {
	body, err := io.ReadAll(request)
	header, checkpoint, complete := bytes.Cut(body, []byte("\n\n"))
	lines := strings.Split(string(header), "\n")
	number, named := strings.CutPrefix(lines[0], "old ")
	old, numeric := parseSize(number)
	if err != nil || !complete || !named || !numeric || len(lines) > 1+maxProofLines {
		return nil, ErrMalformed
	}
	proof := make(tlog.TreeProof, len(lines)-1)
	for i, line := range lines[1:] {
		if proof[i], err = tlog.ParseHash(line); err != nil {
			return nil, ErrMalformed
		}
	}
	return w.Cosign(ctx, old, proof, checkpoint)
}

func (w *Witness) checkpoint(ctx context.Context, originHex string) ([]byte, error) {
	origin, err := hex.DecodeString(originHex)
	if err != nil || len(origin) != len(originHash{}) {
		return nil, ErrUnknownLog
	}
	var last latest
	err = w.db.View(ctx, func(r kv.Reader) error {
		found, err := stored.Load(r, w.stateKey(originHash(origin)), &last)
		if err == nil && !found {
			return ErrUnknownLog
		}
		return err
	})
	return last.Checkpoint, err
}

func parseSize(text string) (int64, bool) {
	size, err := strconv.ParseInt(text, 10, 64)
	return size, err == nil && size >= 0 && strconv.FormatInt(size, 10) == text
}

// A Client is a Cosigner at a URL. Its answers are signed, so plain HTTP will do.
type Client struct {
	prefix *url.URL
	http   http.Client
}

// NewClient returns a client for the witness with this submission prefix. It
// follows no redirects. A nil client stands for http.DefaultClient.
func NewClient(prefix string, client *http.Client) (*Client, error) {
	u, err := url.Parse(prefix)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("a witness's URL must begin with https:// or http://, and a host")
	}
	c := &Client{prefix: u}
	if client != nil {
		c.http = *client
	}
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// Cosign implements Cosigner.
func (c *Client) Cosign(ctx context.Context, old int64, proof tlog.TreeProof, checkpoint []byte) ([]byte, error) {
	lines, err := c.post(ctx, old, proof, checkpoint)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.prefix.Redacted(), err)
	}
	return lines, nil
}

func (c *Client) post(ctx context.Context, old int64, proof tlog.TreeProof, checkpoint []byte) ([]byte, error) {
	body := fmt.Appendf(nil, "old %d\n", old)
	for _, hash := range proof {
		body = fmt.Appendf(body, "%s\n", hash)
	}
	body = fmt.Appendf(body, "\n%s", checkpoint)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.prefix.JoinPath(addPath).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// A repeat is harmless, so net/http may send one when a kept connection has died.
	request.Header["Idempotency-Key"] = nil
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, wire.MaxNote))
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return answer, nil
	}
	if size, ok := parseSize(strings.TrimSuffix(string(answer), "\n")); ok && response.StatusCode == http.StatusConflict {
		return nil, &ConflictError{size}
	}
	if response.StatusCode == http.StatusConflict {
		return nil, ErrInconsistent // how witnesses once answered another root at the same size
	}
	if refusal, ok := refusals()[response.StatusCode]; ok {
		return nil, refusal
	}
	return nil, fmt.Errorf("the witness answered with status %d", response.StatusCode)
}
