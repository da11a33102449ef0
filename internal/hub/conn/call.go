package conn

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// Every request can be repeated, so one that a replica did not answer is sent
// again, for about four seconds.
const (
	tries     = 8
	firstWait = 25 * time.Millisecond
)

// A Caller is who asks, and about which repository.
type Caller struct {
	Vault identity.ID
	// Token is a session, an agent token, or empty.
	Token string
	Key   identity.Signer
	// Sign has Key sign, and ShowKey sends its public half too.
	Sign, ShowKey bool
}

// A Check compares an answer with the state that is proven for Subject.
// Only if it passes does the pin move. Code is empty, Behind or NoChunk.
type Check[Out any] struct {
	Subject transparency.Subject
	Agrees  func(out Out, code wire.Code, state []byte) error
}

func encode[T any](v T) []byte { return codec.Encode(&v) }

// Call sends one request. Without a check, the answer must say nothing of the hub's state.
func Call[In, Out any](ctx context.Context, c *Conn, method wire.Method[In, Out], by Caller, in In, check *Check[Out]) (out Out, _ error) {
	var none Out
	x, err := c.exchange(ctx, string(method), by, encode(in))
	if err != nil {
		return none, err
	}
	switch proven := check != nil && by.Key != nil; {
	case x.Code == wire.NotMember && proven:
		return none, x.notMember(ctx, by)
	case (x.Code == wire.Behind || x.Code == wire.NoChunk) && proven:
	case x.Code == wire.NeedsLogin:
		// A hub that has gone back has lost sessions too, and a login must not cover that up.
		return none, cmp.Or(x.checkLog(ctx), c.failure(x.Response))
	case x.Code != "":
		return none, c.failure(x.Response)
	default:
		if err := wire.Decode(x.Body, &out); err != nil {
			return none, c.Unverified("%v", err)
		}
	}
	if check == nil {
		return out, nil
	}
	err = x.verify(ctx, check.Subject, func(state []byte) error { return check.Agrees(out, x.Code, state) })
	switch {
	case err != nil:
		return none, err
	case x.Code == wire.Behind:
		return none, vault.ErrBehind
	case x.Code == wire.NoChunk:
		return none, vault.ErrNoChunk
	}
	return out, nil
}

// Document checks a subject's document, decodes it into v, and asks agrees, which may be nil.
func Document[T any](subject transparency.Subject, v *T, agrees func() bool) *Check[wire.Document] {
	return &Check[wire.Document]{subject, func(d wire.Document, code wire.Code, state []byte) error {
		if err := openDocument(d, state, v); err != nil {
			return err
		}
		if code != "" || agrees != nil && !agrees() {
			return errors.New("its proven " + subject.Kind + " does not show what was asked for")
		}
		return nil
	}}
}

func openDocument[T any](d wire.Document, state []byte, v *T) error {
	if !bytes.Equal(d.State(), state) {
		return errors.New("it is not the state that is proven")
	} else if len(d) == 0 {
		return nil
	}
	return wire.Decode(d, v)
}

// An exchange is a response, and the pin that its request named.
type exchange struct {
	*wire.Response
	conn *Conn
	hub  *pinnedHub
	pin  transparency.Pin
}

func (c *Conn) exchange(ctx context.Context, method string, by Caller, body []byte) (x exchange, err error) {
	x.conn = c
	if x.hub, err = c.hub(ctx); err != nil {
		return x, err
	}
	if x.pin, err = c.Pin(); err != nil {
		return x, err
	}
	request := &wire.Request{Version: wire.Version, Hub: x.hub.id, Vault: by.Vault, Sizes: x.pin.Sizes(), Body: body}
	if by.Sign {
		s := &wire.Signature{Time: identity.At(c.client.Now())}
		rand.Read(s.Nonce[:])
		if request.Signature = s; by.ShowKey {
			s.Key = by.Key.Public().Bytes()
		}
		digest := request.Digest(method, wire.SecretID(by.Token))
		if s.Value, err = by.Key.Sign(wire.SignatureDomain, digest[:]); err != nil {
			return x, err
		}
	}
	x.Response, err = c.post(ctx, method, by.Token, request)
	return x, err
}

func (x exchange) verify(ctx context.Context, subject transparency.Subject, agrees func(state []byte) error) error {
	result, err := x.hub.Verify(x.Bundle, x.pin, x.conn.client.Now(), subject)
	if err != nil {
		return x.conn.refuse(err)
	}
	if err := agrees(result.States[0].Data); err != nil {
		return x.conn.Unverified("%v", err)
	}
	return x.conn.refuse(x.conn.advance(ctx, result))
}

func (x exchange) checkLog(ctx context.Context) error {
	bundle, err := x.conn.Bundle(ctx, x.pin.Sizes())
	if err == nil {
		_, err = x.hub.Verify(bundle, x.pin, x.conn.client.Now())
	}
	return x.conn.refuse(err)
}

// notMember checks that the hub has logged what it says: the key's own listing lacks the repository.
func (x exchange) notMember(ctx context.Context, by Caller) error {
	key := by.Key.Public().ID()
	err := x.verify(ctx, wire.ListingSubject(key), func(state []byte) error {
		var listing wire.Listing
		err := openDocument(x.Body, state, &listing)
		if slices.ContainsFunc(listing, func(r wire.Repository) bool { return r.Vault == by.Vault }) {
			return errors.New("it denies a repository that it lists for this key")
		}
		return err
	})
	if err != nil {
		return err
	}
	return errkind.New(vault.ErrNotMember, "%s has no such repository, or key %s is not a member of it", x.conn.Origin, key.Short())
}

func (c *Conn) post(ctx context.Context, method, token string, request *wire.Request) (*wire.Response, error) {
	if c.client.Transport == nil {
		return nil, errkind.New(ErrInvalid, "%s is a hub, and this program reaches none: set the hub client's Transport", c.Origin)
	}
	body := codec.Encode(request)
	for try, wait := 1, firstWait; ; try, wait = try+1, 2*wait {
		response, err := c.postOnce(ctx, method, token, body)
		if ctx.Err() != nil && err != nil {
			return nil, ctx.Err()
		} else if try == tries || !errors.Is(err, ErrUnavailable) {
			return response, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait + mathrand.N(wait/2)):
		}
	}
}

func (c *Conn) postOnce(ctx context.Context, method, token string, body []byte) (*wire.Response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	data, err := c.client.Transport(ctx, c.Origin+wire.Path+method, token, body)
	if err != nil {
		return nil, err
	}
	response := new(wire.Response)
	err = codec.CheckVersion("the hub's answer", data, wire.Version)
	if codec.IsNewer(err) {
		return nil, err
	}
	if err := wire.Decode(data, response); err != nil {
		return nil, c.Unverified("%v", err)
	}
	if response.Code == wire.Unavailable {
		return nil, c.failure(response)
	}
	return response, nil
}

// Bundle returns the hub's latest proof about no subject, unverified, for a monitor that has its own pin.
func (c *Conn) Bundle(ctx context.Context, sizes []int64) ([]byte, error) {
	hub, err := c.hub(ctx)
	if err != nil {
		return nil, err
	}
	response, err := c.post(ctx, string(wire.Prove), "", &wire.Request{Version: wire.Version, Hub: hub.id, Sizes: sizes, Body: encode(wire.None{})})
	if err != nil {
		return nil, err
	} else if response.Code != "" {
		return nil, c.failure(response)
	}
	return response.Bundle, nil
}
