package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/blob/s3"
	"github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/hub/portal"
	"github.com/oxygen-vcs/oxy/internal/hub/reader"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/postgres"
	"github.com/oxygen-vcs/oxy/internal/loopback"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

// openFile keeps others out of the directory, since a database holds secret
// keys, and keeps it out of any repository that the directory lies in.
func openFile(dir, name string) (*kv.DB, error) {
	if err := atomicfile.MakeDir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := ignore(dir, name); err != nil {
		return nil, err
	}
	return kv.OpenFile(filepath.Join(dir, name))
}

// ignore leaves out all of a new directory, and only the database of one that has other uses.
func ignore(dir, name string) error {
	path, rule := filepath.Join(dir, ".gitignore"), "/"+name
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	} else if len(entries) == 0 {
		rule = "*"
	} else if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
		return nil
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if len(old) > 0 && old[len(old)-1] != '\n' {
		old = append(old, '\n')
	}
	return atomicfile.Write(path, append(old, rule+"\n"...))
}

const databaseFile = "hub.db"

func openDatabase(ctx context.Context, c launch.Storage) (*kv.DB, error) {
	if c.Database != "" {
		return postgres.Open(ctx, c.Database)
	}
	return openFile(c.Data, databaseFile)
}

func plaintextDir(c launch.Storage) string { return filepath.Join(c.Data, "plaintext") }

func blobDir(c launch.Storage) string { return cmp.Or(c.Blobs, filepath.Join(c.Data, "blobs")) }

const unknownRoom = math.MaxInt64

// leastFree returns the room on the fullest disk of this machine that the hub writes to.
func leastFree(c launch.Storage) (least int64, err error) {
	least = unknownRoom
	if c.Database == "" {
		least, err = freeBytes(c.Data)
	}
	if err != nil || s3.IsURL(c.Blobs) {
		return least, err
	}
	free, err := freeBytes(blobDir(c))
	return min(least, free), err
}

func checkShared(c launch.Storage) error {
	if c.Database != "" && c.Blobs == "" {
		return invalid("replicas must share their blobs as they do the database: give --blobs too")
	}
	return nil
}

func openBlobs(ctx context.Context, c launch.Storage) (blob.Store, error) {
	if !s3.IsURL(c.Blobs) {
		return blob.OpenDir(blobDir(c))
	}
	if c.AccessKey == "" || c.SecretKey == "" {
		return nil, invalid("S3 needs a key: set OXY_S3_ACCESS_KEY and OXY_S3_SECRET_KEY")
	}
	return s3.Open(ctx, c.Blobs, s3.Credentials{AccessKey: c.AccessKey, SecretKey: c.SecretKey})
}

// LogKey returns the key that a hub's witnesses need.
func LogKey(ctx context.Context, c launch.Storage) (string, error) {
	db, err := openDatabase(ctx, c)
	if err != nil {
		return "", err
	}
	key, err := hub.LogKey(ctx, db)
	return key, errors.Join(err, db.Close())
}

func externalWitnesses(c launch.Serve) (witnesses []hub.Witness, _ error) {
	client, err := hubhttp.NewClient(hubhttp.Options{CA: c.CA, Proxy: http.ProxyFromEnvironment})
	if err != nil {
		return nil, err
	}
	for _, text := range c.Witnesses {
		at := strings.LastIndex(text, "@http")
		if at < 0 {
			return nil, invalid("a witness is given as KEY@URL, and %q is not", text)
		}
		cosigner, err := witness.NewClient(strings.TrimSpace(text[at+1:]), client)
		if err != nil {
			return nil, invalid("%v", err)
		}
		witnesses = append(witnesses, hub.Witness{Key: strings.TrimSpace(text[:at]), Cosigner: cosigner})
	}
	return witnesses, nil
}

// Serve runs a hub until ctx ends. It calls ready once it takes requests.
func Serve(ctx context.Context, c launch.Serve, ready func(launch.Serving)) (err error) {
	options := hub.Options{
		Signup: hub.Signup(strings.ToLower(c.Signup)), Quorum: c.Quorum, MaxAge: c.MaxAge, ChangeWitnesses: c.ChangeWitnesses,
		BehindProxy: c.BehindProxy, Logger: newLogger(c.Verbose),
		Quota: c.Quota, Capacity: c.Capacity, Free: func() (int64, error) { return leastFree(c.Storage) },
	}
	switch options.Signup {
	case "", hub.SignupOpen, hub.SignupInvite, hub.SignupClosed:
	default:
		return invalid("--signup is open, invite or closed, not %q", c.Signup)
	}
	if err := checkShared(c.Storage); err != nil {
		return err
	}
	if options.Witnesses, err = externalWitnesses(c); err != nil {
		return err
	}
	public, err := listen(c.Listener)
	if err != nil {
		return err
	}
	defer public.Close()
	if options.Signup == "" && public.private {
		options.Signup = hub.SignupOpen
	}
	if options.DB, err = openDatabase(ctx, c.Storage); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, options.DB.Close()) }()
	if options.Blobs, err = openBlobs(ctx, c.Storage); err != nil {
		return err
	}
	server, err := hub.New(ctx, options)
	if err != nil {
		return err
	}
	defer server.Close()
	var mirrors *reader.Reader
	if dir := plaintextDir(c.Storage); !c.NoReader {
		if mirrors, err = reader.New(server, reader.Options{Dir: dir, Memory: c.ReaderMemory, Free: func() (int64, error) { return freeBytes(dir) }}); err == nil {
			defer mirrors.Close()
		}
	} else if c.Data != "" {
		err = reader.Purge(dir)
	}
	if err != nil {
		return fmt.Errorf("the directory for plaintext: %w; give another --data, or --no-reader", err)
	}
	return serveHub(ctx, c, server, portal.New(server, mirrors), public, ready)
}

func serveHub(ctx context.Context, c launch.Serve, server *hub.Server, site http.Handler, public *port, ready func(launch.Serving)) (err error) {
	serving := launch.Serving{URL: public.url, Fingerprint: server.Trust().Fingerprint(), LogKey: server.Trust().LogKey(), Signup: string(server.Signup)}
	if serving.Invitation, err = server.FirstInvitation(ctx); err != nil {
		return err
	}
	ports, ctx := errgroup.WithContext(ctx)
	if c.Metrics != "" {
		inner, err := listen(launch.Listener{Address: c.Metrics, BehindProxy: true})
		if err != nil {
			return err
		}
		serving.Metrics = inner.url + "/metrics"
		ports.Go(func() error { return inner.serve(ctx, server.Metrics(), server.Logger) })
	}
	metrics := server.Metrics()
	ports.Go(func() error {
		return public.serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case public.private && r.TLS == nil && r.Host != "" && !loopback.Host((&url.URL{Host: r.Host}).Hostname()):
				// A web page whose name now leads here, or a proxy, would get the open sign-up of a hub for one machine.
				http.Error(w, "this hub answers only as localhost: behind a proxy, start it with --behind-proxy", http.StatusMisdirectedRequest)
			case r.URL.Path == "/metrics" && !c.BehindProxy && fromThisMachine(r):
				metrics.ServeHTTP(w, r)
			default:
				site.ServeHTTP(w, r)
			}
		}), server.Logger)
	})
	ready(serving)
	return ports.Wait()
}

func fromThisMachine(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().IsLoopback()
}
