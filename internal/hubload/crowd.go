package hubload

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/conn"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
)

// SmallPush is about the size of a one-line change and its move, which are mostly signatures.
const SmallPush = 8 << 10

// A Crowd is many clients of one account. Each has its own pin, in memory, and
// signs, encrypts and checks proofs as `oxy push` does.
type Crowd struct {
	balancer     *balancer
	device       *identity.PrivateKey
	session      *conn.Session
	repositories []*repository
	pushers      []*pusher
}

type repository struct {
	address vault.Address

	mu           sync.Mutex
	acknowledged map[uint64][sha256.Size]byte // by sequence number
}

type pusher struct {
	*repository
	client *hub.Client
	vault  *vault.Vault
}

// NewCrowd signs up, creates repositories, and spreads the pushers over them.
func NewCrowd(ctx context.Context, pushers, repositories int, replicas ...*Replica) (_ *Crowd, err error) {
	c := &Crowd{device: identity.GenerateKey(), repositories: make([]*repository, repositories), pushers: make([]*pusher, pushers)}
	if c.balancer, err = newBalancer(replicas); err != nil {
		return nil, err
	}
	if c.session, err = c.signUp(ctx); err != nil {
		return nil, err
	}
	owner := identity.GenerateKey()
	err = each(ctx, repositories, func(ctx context.Context, i int) (err error) {
		c.repositories[i], err = c.create(ctx, owner, fmt.Sprint(origin, "/load-", i))
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, each(ctx, pushers, func(ctx context.Context, i int) (err error) {
		p := &pusher{repository: c.repositories[i%repositories]}
		if p.client, err = c.newClient(); err != nil {
			return err
		}
		if p.vault, err = c.open(ctx, p.client, p.address); err != nil {
			return err
		}
		c.pushers[i] = p
		return p.vault.Replay(ctx, nil)
	})
}

func each(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func (c *Crowd) signUp(ctx context.Context) (*conn.Session, error) {
	client := hub.New(hub.Options{Transport: c.balancer.send})
	if _, err := hubaccount.Signup(ctx, client, origin, hub.LoginOptions{Name: "owner", Password: rand.Text(), Device: c.device}); err != nil {
		return nil, err
	}
	link, err := conn.Of(client).Dial(origin)
	if err != nil {
		return nil, err
	}
	return link.Session()
}

// newClient shares the one session, which saves a costly login for each pusher.
func (c *Crowd) newClient() (*hub.Client, error) {
	client := hub.New(hub.Options{Transport: c.balancer.send})
	link, err := conn.Of(client).Dial(origin)
	if err != nil {
		return nil, err
	}
	return client, link.SaveSession(c.session)
}

func (c *Crowd) create(ctx context.Context, owner identity.Signer, location string) (*repository, error) {
	client, err := c.newClient()
	if err != nil {
		return nil, err
	}
	store, err := client.Store(vault.Address{Location: location})
	if err != nil {
		return nil, err
	}
	v, err := vault.Create(ctx, store, location, vault.CreateOptions{Device: c.device, Owner: owner})
	if err != nil {
		return nil, err
	}
	return &repository{address: v.Address(), acknowledged: map[uint64][sha256.Size]byte{}}, nil
}

func (c *Crowd) open(ctx context.Context, client *hub.Client, address vault.Address) (*vault.Vault, error) {
	store, err := client.Store(address)
	if err != nil {
		return nil, err
	}
	return vault.Open(ctx, store, address, vault.Options{Device: c.device})
}

// Use sends further requests to these replicas.
func (c *Crowd) Use(replicas ...*Replica) { c.balancer.replicas.Store(&replicas) }

// Push has all pushers make so many pushes at once, and returns how long each
// took, in ascending order. Before each it calls size, with a number that no
// other push of this call has.
func (c *Crowd) Push(ctx context.Context, rounds int, size func(push int) int) ([]time.Duration, error) {
	took := make([]time.Duration, rounds*len(c.pushers))
	err := each(ctx, len(c.pushers), func(ctx context.Context, i int) error {
		for n := i; n < len(took); n += len(c.pushers) {
			data := make([]byte, size(n))
			rand.Read(data)
			began := time.Now()
			if err := c.pushers[i].push(ctx, data); err != nil {
				return err
			}
			took[n] = time.Since(began)
		}
		return nil
	})
	slices.Sort(took)
	return took, err
}

func (p *pusher) push(ctx context.Context, data []byte) error {
	w := p.vault.NewWriter(ctx, vault.WriterOptions{})
	_, writeErr := w.Write(data)
	stream, err := w.Finish()
	if err = errors.Join(writeErr, err); err != nil {
		return err
	}
	event, err := p.vault.Publish(ctx, nil, func() (*vault.Draft, error) {
		return &vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{stream}}, nil
	})
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, taken := p.acknowledged[event.Sequence]; taken {
		return fmt.Errorf("two pushes to %s were acknowledged as event %d", p.address.Location, event.Sequence)
	}
	p.acknowledged[event.Sequence] = sha256.Sum256(data)
	return nil
}

// Verify checks that the log extends every pusher's pin, and that each ledger,
// read from its start, holds just the acknowledged pushes. It returns their number.
func (c *Crowd) Verify(ctx context.Context) (pushes int, _ error) {
	for _, r := range c.repositories {
		pushes += len(r.acknowledged)
	}
	return pushes, each(ctx, len(c.pushers), func(ctx context.Context, i int) error {
		if err := c.pushers[i].vault.Replay(ctx, nil); err != nil || i >= len(c.repositories) {
			return err
		}
		return c.verify(ctx, c.repositories[i])
	})
}

func (c *Crowd) verify(ctx context.Context, r *repository) error {
	client, err := c.newClient()
	if err != nil {
		return err
	}
	v, err := c.open(ctx, client, r.address)
	if err != nil {
		return err
	}
	found := map[uint64][sha256.Size]byte{}
	err = v.Replay(ctx, func(event *vault.Event) error {
		for _, stream := range event.Streams {
			reader := v.NewReader(ctx, stream, vault.ReaderOptions{})
			data, err := io.ReadAll(reader)
			if err := errors.Join(err, reader.Close()); err != nil {
				return err
			}
			found[event.Sequence] = sha256.Sum256(data)
		}
		return event.Void
	})
	if err == nil && !maps.Equal(found, r.acknowledged) {
		return fmt.Errorf("the %d pushes in %s are not the %d that were acknowledged", len(found), r.address.Location, len(r.acknowledged))
	}
	return err
}
