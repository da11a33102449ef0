// Package hub is the server that a team runs. It stores ciphertext, checks who
// writes it, and logs every change. All of its state is in a database and a
// blob store, so any number of replicas can serve together.
//
// docs/hub.md is the manual, and docs/hub-protocol.md the protocol.
package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/opaque"
	"github.com/oxygen-vcs/oxy/internal/translog"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// DataFormat is the version of what a hub stores.
const DataFormat = 1

const (
	defaultMaxAge   = 10 * time.Minute
	cachedVerifiers = 4096
	sweepInterval   = 10 * time.Minute
)

// A Signup says who may make an account.
type Signup string

// The choices.
const (
	SignupOpen   Signup = "open"
	SignupInvite Signup = "invite"
	SignupClosed Signup = "closed"
)

// A Witness cosigns the hub's log.
type Witness struct {
	Key      string
	Cosigner witness.Cosigner
}

// Options describe a server. Replicas need the same ones.
type Options struct {
	// DB and Blobs stay the caller's to close.
	DB    *kv.DB
	Blobs blob.Store
	// Signup defaults to SignupInvite.
	Signup Signup
	// Witnesses replace the built-in one. Quorum defaults to a majority, and MaxAge to ten minutes.
	Witnesses []Witness
	Quorum    int
	MaxAge    time.Duration
	// ChangeWitnesses accepts other witnesses, quorum or age than the stored ones.
	ChangeWitnesses bool
	// Quota is the bytes that the repositories which one account has created may
	// take, by default 100 GB. Capacity, unless it is zero, is the same for the whole hub.
	Quota, Capacity int64
	// Free, if it is set, returns the bytes that are left on the hub's disks.
	Free func() (int64, error)
	// BehindProxy takes a client's address from the last entry of X-Forwarded-For.
	BehindProxy bool
	Logger      *slog.Logger
	Now         func() time.Time
}

// A Server is an [http.Handler].
type Server struct {
	Options
	mux     *http.ServeMux
	metrics *metrics
	limits  *limits

	id        identity.ID
	trust     *transparency.Trust
	log       *translog.Log
	publisher *translog.Publisher
	passwords *opaque.Server
	verifiers *lru.Cache[identity.ID, cachedVerifier]
	reader    Reader

	stop    context.CancelFunc
	running sync.WaitGroup
}

// secrets are made at a hub's first start.
type secrets struct {
	Format   uint     `cbor:"0,keyasint"`
	Log      [32]byte `cbor:"1,keyasint"`
	Witness  [32]byte `cbor:"2,keyasint"`
	Password []byte   `cbor:"3,keyasint"`
}

func loadSecrets(ctx context.Context, db *kv.DB) (s secrets, err error) {
	return s, db.Update(ctx, func(w kv.Writer) error {
		data, err := w.Get(secretsKey)
		if err != nil {
			return err
		} else if data == nil {
			s = secrets{Format: DataFormat, Password: opaque.NewServerSecret()}
			rand.Read(s.Log[:])
			rand.Read(s.Witness[:])
			store(w, secretsKey, &s)
			return nil
		}
		if err := codec.CheckVersion("the hub's database", data, DataFormat); err != nil {
			return err
		}
		return codec.DecodeStored("the hub's database", data, &s)
	})
}

func (s secrets) log() (*translog.Log, error) { return translog.New("oxy-hub", s.Log) }

// LogKey returns the public key of a hub's log, which its witnesses need. It
// makes the hub's keys if the database is new.
func LogKey(ctx context.Context, db *kv.DB) (string, error) {
	keys, err := loadSecrets(ctx, db)
	if err != nil {
		return "", err
	}
	log, err := keys.log()
	if err != nil {
		return "", err
	}
	return log.Key(), nil
}

// New returns a server that is ready, or will be once its witnesses answer. Close it.
func New(ctx context.Context, options Options) (*Server, error) {
	s := &Server{Options: options, mux: http.NewServeMux(), metrics: newMetrics(), limits: newLimits()}
	s.Signup, s.Logger = cmp.Or(s.Signup, SignupInvite), cmp.Or(s.Logger, slog.New(slog.DiscardHandler))
	if s.Now == nil {
		s.Now = time.Now
	}
	keys, err := loadSecrets(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	if s.passwords, err = opaque.NewServer(keys.Password); err != nil {
		return nil, err
	}
	if s.verifiers, err = lru.New[identity.ID, cachedVerifier](cachedVerifiers); err != nil {
		return nil, err
	}
	if err := s.openLog(ctx, keys); err != nil {
		return nil, err
	}
	if err := s.publisher.Publish(ctx); err != nil {
		s.Logger.Warn("the log is not cosigned yet", "error", err)
	}
	s.route()
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.running.Go(func() {
		s.publisher.Run(ctx, func(err error) { s.Logger.Error("cannot have the log cosigned", "error", err) })
	})
	s.running.Go(func() { s.keepSweeping(ctx) })
	return s, nil
}

func (s *Server) openLog(ctx context.Context, keys secrets) (err error) {
	if s.log, err = keys.log(); err != nil {
		return err
	}
	witnesses := s.Witnesses
	var own *witness.Witness
	if len(witnesses) == 0 {
		if own, err = witness.New("built-in-witness", keys.Witness, s.DB, s.log.Key()); err != nil {
			return err
		}
		witnesses = []Witness{{own.Key(), own}}
	}
	var witnessKeys []string
	var cosigners []witness.Cosigner
	for _, w := range witnesses {
		witnessKeys, cosigners = append(witnessKeys, w.Key), append(cosigners, w.Cosigner)
	}
	s.trust, err = transparency.NewTrust(s.log.Key(), transparency.TrustOptions{WitnessKeys: witnessKeys, Quorum: cmp.Or(s.Quorum, len(witnesses)/2+1), MaxAge: cmp.Or(s.MaxAge, defaultMaxAge)})
	if err != nil {
		return err
	}
	if own != nil {
		s.publisher, err = translog.NewOwnPublisher(s.log, s.DB, s.trust, own)
	} else {
		s.publisher, err = translog.NewPublisher(s.log, s.DB, s.trust, cosigners...)
	}
	if err != nil {
		return err
	}
	s.id = wire.HubID(s.log.Key())
	return s.DB.Update(ctx, s.recordTrust)
}

// recordTrust keeps a forgotten flag from locking out every client that has pinned the witnesses.
func (s *Server) recordTrust(w kv.Writer) error {
	old, err := w.Get(trustKey)
	switch {
	case err != nil || string(old) == s.trust.String():
		return err
	case old != nil && !s.ChangeWitnesses:
		return errors.New("the witnesses, quorum or maximum age are not those of the last start, which clients have pinned: give the same, or add --change-witnesses")
	}
	w.Put(trustKey, []byte(s.trust.String()))
	_, err = s.log.Append(w, translog.Change{Subject: transparency.Subject{Kind: "trust"}, State: []byte(s.trust.Fingerprint())})
	return err
}

// Trust returns what clients pin.
func (s *Server) Trust() *transparency.Trust { return s.trust }

// Close ends the server's own work. End its requests first.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
}

// ServeHTTP serves the protocol and /healthz.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.mux.ServeHTTP(w, r)
}

// health passes if a client would accept the hub's proofs.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	var bundle []byte
	err := s.DB.View(r.Context(), func(db kv.Reader) (err error) {
		bundle, err = s.log.Prove(db, nil)
		return err
	})
	if err == nil {
		_, err = s.trust.Verify(bundle, transparency.Pin{}, time.Now())
	}
	if err != nil {
		s.Logger.Warn("unhealthy", "error", err)
		http.Error(w, "unavailable", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *Server) route() {
	s.mux.HandleFunc("GET /healthz", s.health)

	handle(s, wire.Hello, anyone, (*call).hello)
	handle(s, wire.Prove, anyone, (*call).proveNothing)
	handle(s, wire.Leaves, anyone, (*call).leaves)
	handle(s, wire.Register, anyone, (*call).register)
	handle(s, wire.Signup, anyone, (*call).signup)
	handle(s, wire.Recover, anyone, (*call).recoverAccount)
	handle(s, wire.StartLogin, anyone, (*call).startLogin)
	handle(s, wire.FinishLogin, anyone, (*call).finishLogin)

	handle(s, wire.Enrol, sessions, (*call).enrol)
	handle(s, wire.ShowAccount, sessions, (*call).showAccount)
	handle(s, wire.List, sessions, (*call).list)
	handle(s, wire.Invite, sessions, (*call).invite)
	handle(s, wire.Logout, sessions, (*call).logout)
	handle(s, wire.Create, sessions, (*call).create)

	handle(s, wire.Events, members|agents|recovering, (*call).events)
	handle(s, wire.GetChunk, members|agents|recovering, (*call).getChunk)
	handle(s, wire.HasChunk, members|agents, (*call).hasChunk)
	handle(s, wire.ListChunks, members, (*call).listChunks)
	handle(s, wire.Audit, members|agents, (*call).audit)
	handle(s, wire.ListTokens, members, (*call).listTokens)
	handle(s, wire.Append, members|agents|recovering|signing, (*call).append)
	handle(s, wire.PutChunk, members|agents|signing, (*call).putChunk)
	handle(s, wire.DeleteChunk, members|signing, (*call).deleteChunk)
	handle(s, wire.Report, members|agents|signing, (*call).report)
	handle(s, wire.CreateToken, members|signing, (*call).createToken)
	handle(s, wire.RevokeToken, members|signing, (*call).revokeToken)
	handle(s, wire.OfferReader, members|signing, (*call).offerReader)

	handle(s, wire.Post, anyone, (*call).post)
	handle(s, wire.Collect, members, (*call).collect)
	handle(s, wire.Discard, members|signing, (*call).discard)
}
