package hub

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// The database's keys. Package translog's begin with "log/" and "witness/".
const (
	secretsKey       = "hub/secrets"
	trustKey         = "hub/trust"
	passwordPrefix   = "password/"
	readerPrefix     = "reader/"
	keyringPrefix    = "keyring/"
	removedPrefix    = "removed/"
	temporaryPrefix  = "until/"
	invitationPrefix = temporaryPrefix + "invitation/"
)

func passwordKey(name string) string      { return passwordPrefix + name }
func deviceKey(key identity.KeyID) string { return "device/" + string(key[:]) }

func documentKey(subject transparency.Subject) string {
	return "document/" + subject.Kind + "/" + subject.Name
}

func credentialKey(id identity.ID) string { return temporaryKey("credential", id) }

func temporaryKey(kind string, id identity.ID) string {
	return temporaryPrefix + kind + "/" + string(id[:])
}

// eventKey goes by the log's size after the append, so that the keys of one
// commit lie together whatever their repositories.
func eventKey(logSize int64) string {
	return string(binary.BigEndian.AppendUint64([]byte("event/"), uint64(logSize)))
}

// A repository's keys. The small rows that an append writes are adjacent, as far
// as they can be, so that it touches few pages.
type repoKeys identity.ID

func (k repoKeys) all() string { return "repo/" + string(k[:]) }

func (k repoKeys) prefix(table byte) string { return k.all() + string(table) }

func (k repoKeys) numbered(table byte, n uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(k.prefix(table)), n))
}

func (k repoKeys) entry(n uint64) string         { return k.numbered('a', n) }
func (k repoKeys) chunks() string                { return k.prefix('c') }
func (k repoKeys) chunk(name identity.ID) string { return k.chunks() + string(name[:]) }
func (k repoKeys) keyring() string               { return keyringPrefix + string(k[:]) }
func (k repoKeys) reader() string                { return readerPrefix + string(k[:]) }
func (k repoKeys) removed() string               { return removedPrefix + string(k[:]) }
func (k repoKeys) allHashes() string             { return k.prefix('p') }
func (k repoKeys) hashes(n uint64) string        { return k.numbered('p', n) }
func (k repoKeys) head() string                  { return k.prefix('r') }

// load returns nil for a key that is not there.
func load[T any](r kv.Reader, key string) (*T, error) {
	data, err := r.Get(key)
	if data == nil || err != nil {
		return nil, err
	}
	v := new(T)
	return v, codec.DecodeStored("the hub's database", data, v)
}

func store[T any](w kv.Writer, key string, v *T) { w.Put(key, codec.Encode(v)) }

// A temporary row counts until a time, and is then swept away.
type temporary struct {
	Until identity.Time `cbor:"1,keyasint"`
	Value []byte        `cbor:"2,keyasint"`
}

func loadUntil[T any](r kv.Reader, key string, now identity.Time) (*T, error) {
	row, err := load[temporary](r, key)
	if row == nil || err != nil || row.Until <= now {
		return nil, err
	}
	v := new(T)
	return v, codec.Decode(row.Value, v)
}

func storeUntil[T any](w kv.Writer, key string, v *T, until identity.Time) {
	store(w, key, &temporary{until, codec.Encode(v)})
}

func (s *Server) keepSweeping(ctx context.Context) {
	for ticks := time.Tick(sweepInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			s.Logger.Error("cannot delete what has expired", "error", err)
		}
	}
}

func (s *Server) sweep(ctx context.Context) error {
	page := kv.Range{Prefix: temporaryPrefix, Limit: 512}
	for more := true; more; {
		err := s.DB.Update(ctx, func(w kv.Writer) error {
			entries, err := w.Scan(page)
			for _, entry := range entries {
				var row temporary
				if err := codec.Decode(entry.Value, &row); err != nil {
					return err
				} else if row.Until <= identity.At(s.Now()) {
					w.Delete(entry.Key)
				}
				page.From = entry.Key + "\x00"
			}
			more = len(entries) == page.Limit
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
