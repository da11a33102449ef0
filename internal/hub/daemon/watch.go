package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"time"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/translog/monitor"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// watcherFormat covers all that a witness or a monitor keeps in its database.
const watcherFormat = 1

type formatRow struct {
	Version uint `cbor:"0,keyasint"`
}

// openWatcher opens a witness's or a monitor's database, unless a newer program wrote it.
func openWatcher(ctx context.Context, dir, kind string) (*kv.DB, error) {
	db, err := openFile(dir, kind+".db")
	if err != nil {
		return nil, err
	}
	err = db.Update(ctx, func(w kv.Writer) error {
		const key = "format"
		data, err := w.Get(key)
		if data != nil {
			return codec.CheckVersion("the "+kind+"'s database", data, watcherFormat)
		} else if err == nil {
			w.Put(key, codec.Encode(&formatRow{watcherFormat}))
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Witness cosigns logs until ctx ends. It calls ready once it takes requests.
func Witness(ctx context.Context, c launch.Witness, ready func(launch.Witnessing)) (err error) {
	public, err := listen(c.Listener)
	if err != nil {
		return err
	}
	defer public.Close()
	db, err := openWatcher(ctx, c.Data, "witness")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	var seed [32]byte
	err = db.Update(ctx, func(w kv.Writer) error {
		const key = "seed"
		stored, err := w.Get(key)
		if copy(seed[:], stored); stored == nil && err == nil {
			rand.Read(seed[:])
			w.Put(key, seed[:])
		}
		return err
	})
	if err != nil {
		return err
	}
	w, err := witness.New(c.Name, seed, db, c.LogKeys...)
	if err != nil {
		return invalid("%v", err)
	}
	ready(launch.Witnessing{URL: public.url, Key: w.Key()})
	return public.serve(ctx, w, newLogger(false))
}

// A source is a hub's log, for a monitor.
type source struct{ *conn.Conn }

func (s source) Prove(ctx context.Context, sizes []int64) ([]byte, error) {
	return s.Bundle(ctx, sizes)
}

func (s source) Leaves(ctx context.Context, from, size int64) ([]byte, error) {
	return conn.Call(ctx, s.Conn, wire.Leaves, conn.Caller{}, wire.LeafRange{From: from, Size: size}, nil)
}

// Monitor replays a hub's log, and compares it with what the client has been
// shown. It calls checked whenever the log has grown. With an interval, it ends
// only with ctx or with a hub that is proved dishonest.
func Monitor(ctx context.Context, client *hub.Client, c launch.Monitor, checked func(launch.Monitored)) (err error) {
	log, err := conn.Of(client).Dial(c.URL)
	if err != nil {
		return err
	}
	trust, err := log.Trust(ctx)
	if err != nil {
		return err
	}
	dir := filepath.Join(c.Data, wire.HubID(trust.LogKey()).Short())
	db, err := openWatcher(ctx, dir, "monitor")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	m, err := monitor.New(trust, db, source{log}, monitor.Options{EvidenceDir: dir})
	if err != nil {
		return err
	}
	logger := newLogger(false)
	for last := int64(-1); ; {
		size, err := poll(ctx, m, log)
		_, back := errors.AsType[*transparency.RollbackError](err)
		if err == nil && size != last {
			last = size
			checked(launch.Monitored{Fingerprint: trust.Fingerprint(), Size: size})
		}
		if c.Interval == 0 || back || transparency.EvidenceOf(err) != nil {
			return err
		} else if err != nil && ctx.Err() == nil {
			logger.Error("cannot check the log", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(c.Interval):
		}
	}
}

func poll(ctx context.Context, m *monitor.Monitor, log *conn.Conn) (int64, error) {
	pin, err := log.Pin()
	if err != nil {
		return 0, err
	}
	size, err := m.Poll(ctx)
	if err == nil && pin.Size() > 0 {
		err = m.Compare(ctx, pin.Checkpoint())
	}
	return size, err
}
