package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog"
	"github.com/oxygen-vcs/oxy/vault"
)

// A call is one request while it is served.
type call struct {
	*Server
	wire.Request
	ctx     context.Context
	method  string
	needs   access
	address string
	now     identity.Time

	// bearer is the SecretID of the request's token, and credential its row, if it has one.
	bearer     identity.ID
	credential *credential
	// key is who asks, and member what it is in repo. All are unset until admit.
	key    identity.KeyID
	repo   *repository
	member vault.Member
	// kind and object are for the audit log.
	kind   vault.Kind
	object string

	// logged says that the update under way has appended to the log.
	logged bool
	// ended is the hub's own key, if this append removes it.
	ended *readerKey

	request, answer room
	response        wire.Response
}

// A failure is an answer. Any other error is the hub's own, and the client is not told its text.
type failure struct {
	code    wire.Code
	message string
	// audited, if it is set, stands in the audit log for a message that quotes plaintext.
	audited string
}

func (f *failure) Error() string { return f.message }

func fail(code wire.Code, format string, args ...any) error {
	return &failure{code: code, message: fmt.Sprintf(format, args...)}
}

func codeOf(err error) wire.Code {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.code
	}
	return ""
}

func status(code wire.Code) int {
	switch code {
	case "":
		return http.StatusOK
	case wire.Behind, wire.Exists, wire.OtherHub:
		return http.StatusConflict
	case wire.NoChunk, wire.NotMember:
		return http.StatusNotFound
	case wire.NeedsLogin:
		return http.StatusUnauthorized
	case wire.Refused:
		return http.StatusForbidden
	case wire.TooLarge:
		return http.StatusRequestEntityTooLarge
	case wire.TooOften:
		return http.StatusTooManyRequests
	case wire.Full:
		return http.StatusInsufficientStorage
	case wire.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func handle[In, Out any](s *Server, method wire.Method[In, Out], needs access, serve func(*call, In) (Out, error)) {
	s.mux.HandleFunc("POST "+wire.Path+string(method), func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		c := &call{Server: s, ctx: r.Context(), method: string(method), needs: needs, address: s.addressOf(r)}
		c.request.pools, c.answer.pools = s.limits.received, s.limits.sent
		defer c.request.leave()
		defer c.answer.leave()
		err := s.limits.admit(c.address, began, func() error {
			var in In
			if err := c.receive(w, r); err != nil {
				return err
			}
			if err := wire.Decode(c.Body, &in); err != nil {
				return fail(wire.Invalid, "the request's body does not parse: %v", err)
			}
			if err := c.authorize(); err != nil {
				return err
			}
			return c.makeAnswer(func() ([]byte, error) {
				out, err := serve(c, in)
				if err != nil {
					return nil, err
				}
				return codec.Encode(&out), nil
			})
		})
		c.respond(w, c.complete(err), began)
	})
}

// makeAnswer drops a large answer for which there is no room, and makes it again once there is.
func (c *call) makeAnswer(serve func() ([]byte, error)) error {
	for {
		body, err := serve()
		size := int64(len(body))
		if err != nil || c.answer.try(c, size) {
			c.response.Body = body
			return err
		}
		if err := c.answer.wait(c, size); err != nil {
			return err
		}
	}
}

// receive reads the request, of which only a known caller may send much.
func (c *call) receive(w http.ResponseWriter, r *http.Request) error {
	// No page in a browser can send this type without asking first.
	if r.Header.Get("Content-Type") != wire.ContentType {
		return fail(wire.Invalid, "a request's Content-Type is %s", wire.ContentType)
	}
	c.now = identity.At(c.Now())
	c.bearer = wire.SecretID(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	limit, err := c.sizeLimit(r.ContentLength)
	if err != nil {
		return err
	}
	if expected := r.ContentLength; expected <= limit {
		if expected < 0 {
			expected = limit
		}
		if err := c.request.wait(c, expected); err != nil {
			return err
		}
	}
	// Memory follows the bytes that have come, and not the length that is claimed.
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), wire.Overhead)+bytes.MinRead))
	if r.ContentLength <= limit {
		_, err = body.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large || r.ContentLength > limit {
		return fail(wire.TooLarge, "this request has at most %d bytes", limit)
	} else if err != nil {
		return fail(wire.Unavailable, "the request was cut short")
	}
	if err := cmp.Or(codec.CheckVersion("the request", body.Bytes(), wire.Version), wire.Decode(body.Bytes(), &c.Request)); err != nil {
		return fail(wire.Invalid, "%v", err)
	}
	if c.Hub != c.id && c.method != string(wire.Hello) {
		return fail(wire.OtherHub, "the request is for another hub")
	}
	c.now = identity.At(c.Now())
	return nil
}

// recoveryEvent has room for the wraps of a full keyring.
const recoveryEvent = 2 << 20

func (c *call) sizeLimit(claimed int64) (int64, error) {
	largest := int64(0)
	switch c.method {
	case string(wire.Append), string(wire.Create):
		largest = vault.MaxEvent
	case string(wire.PutChunk):
		largest = vault.MaxChunk
	}
	if claimed >= 0 && claimed <= wire.Overhead || largest == 0 {
		return wire.Overhead, nil
	}
	if c.bearer == (identity.ID{}) {
		return wire.Overhead + min(largest, recoveryEvent), nil
	}
	return wire.Overhead + largest, c.DB.View(c.ctx, func(r kv.Reader) (err error) {
		c.credential, err = c.findCredential(r)
		return err
	})
}

// complete adds what goes with a failure: its proof, or its entry in the audit log.
func (c *call) complete(err error) error {
	switch codeOf(err) {
	case wire.NotMember:
		listing, proofErr := c.proveDocument(wire.ListingSubject(c.key))
		if c.response.Body = listing; proofErr == nil && lists(listing, c.Vault) {
			proofErr = fail(wire.Unavailable, "the key was admitted just now")
		}
		return cmp.Or(proofErr, err)
	case wire.Behind, wire.NoChunk:
		return cmp.Or(c.proveHead(nil), err)
	case wire.Refused:
		f, _ := errors.AsType[*failure](err)
		if auditErr := c.auditRefusal(cmp.Or(f.audited, err.Error())); auditErr != nil {
			c.Logger.Error("cannot record a refusal", "error", auditErr)
		}
	}
	return err
}

func (c *call) respond(w http.ResponseWriter, err error, began time.Time) {
	level := slog.LevelInfo
	f, known := errors.AsType[*failure](err)
	switch {
	case err == nil:
		if f = new(failure); c.needs&signing == 0 && c.needs&members != 0 {
			level = slog.LevelDebug
		}
	case errors.Is(err, translog.ErrBadRequest):
		f = &failure{code: wire.Invalid, message: err.Error()}
	case !known:
		if f = (&failure{code: wire.Unavailable, message: "its storage or its witnesses have failed, and its operator's log says how"}); c.ctx.Err() == nil {
			level = slog.LevelError
		}
	}
	c.response.Version, c.response.Code, c.response.Message = wire.Version, f.code, f.message
	data := codec.Encode(&c.response)
	w.Header().Set("Content-Type", wire.ContentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	w.WriteHeader(status(f.code))
	_, _ = w.Write(data) // a client that has gone will ask again

	outcome, took := string(cmp.Or(f.code, "ok")), time.Since(began)
	c.metrics.observe(c.method, outcome, took, len(c.Body), len(data))
	if !c.Logger.Enabled(c.ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("method", c.method), slog.String("outcome", outcome), slog.String("address", c.address), slog.Duration("took", took)}
	if c.credential != nil {
		attrs = append(attrs, slog.String("account", c.credential.Account))
	}
	if c.repo != nil {
		attrs = append(attrs, slog.String("vault", c.Vault.Short()), slog.String("key", c.key.Short()))
	}
	if err != nil && !known {
		attrs = append(attrs, slog.String("error", err.Error()))
	}
	c.Logger.LogAttrs(c.ctx, level, "request", attrs...)
}
