package hub

import (
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/internal/kv"
)

// A rate allows a burst, and then one more in each interval.
type rate struct {
	burst    int
	interval time.Duration
}

// take returns when the allowance will be whole again, or how long to wait for any of it.
func (r rate) take(whole, now time.Time) (_ time.Time, wait time.Duration) {
	if whole.Before(now) {
		whole = now
	}
	if wait = whole.Sub(now) - time.Duration(r.burst-1)*r.interval; wait > 0 {
		return whole, wait
	}
	return whole.Add(r.interval), 0
}

const (
	maxAtOnce   = 2048 // requests from one address
	trackedKeys = 1 << 16
)

// A limiter keeps one replica's count of a rate, for each key.
type limiter struct {
	rate
	mu    sync.Mutex
	whole *simplelru.LRU[string, time.Time]
}

func newLimiter(r rate) *limiter {
	whole, _ := simplelru.NewLRU[string, time.Time](trackedKeys, nil) // it fails only for no room
	return &limiter{rate: r, whole: whole}
}

func (l *limiter) allow(key string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	whole, _ := l.whole.Get(key)
	whole, wait := l.take(whole, now)
	l.whole.Add(key, whole)
	return wait == 0
}

type limits struct {
	requests, passwords, posts *limiter // by address
	refusals                   *limiter // by key
	received, sent             pools

	mu      sync.Mutex
	running map[string]int
}

func newLimits() *limits {
	return &limits{
		requests:  newLimiter(rate{50_000, time.Second / 20_000}),
		passwords: newLimiter(rate{2000, time.Second / 20}),
		posts:     newLimiter(rate{60, 10 * time.Second}),
		refusals:  newLimiter(rate{200, time.Second}),
		received:  newPools(),
		sent:      newPools(),
		running:   map[string]int{},
	}
}

// admit runs a request, unless its address has too many.
func (l *limits) admit(address string, now time.Time, serve func() error) error {
	count := func(change int) int {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.running[address] += change; l.running[address] == 0 {
			delete(l.running, address)
		}
		return l.running[address]
	}
	defer count(-1)
	if count(1) > maxAtOnce || !l.requests.allow(address, now) {
		return fail(wire.Unavailable, "this address sends too many requests")
	}
	return serve()
}

// addressOf counts an IPv6 network as one address.
func (s *Server) addressOf(r *http.Request) string {
	if r.RemoteAddr == "" {
		return "itself" // see Post
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	ip := peer.Addr()
	if lines := r.Header.Values("X-Forwarded-For"); s.BehindProxy && len(lines) > 0 {
		last := lines[len(lines)-1]
		if client, err := netip.ParseAddr(strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:])); err == nil {
			ip = client
		}
	}
	if ip = ip.Unmap(); ip.Is6() {
		return netip.PrefixFrom(ip.WithZone(""), 64).Masked().String()
	}
	return ip.String()
}

func (c *call) limitPasswords() error {
	if !c.limits.passwords.allow(c.address, time.Now()) {
		return fail(wire.TooOften, "this address logs in or signs up too often: wait a minute")
	}
	return nil
}

// A guessLimit counts, in the database and so for all replicas, the tries at one name's password.
type guessLimit struct {
	key string
	rate
}

// guessLimits are tighter for one address than for all, so that one stranger cannot lock an account.
func (c *call) guessLimits(name string) [2]guessLimit {
	key := func(address string) string {
		return temporaryKey("guesses", codec.Sum("oxy/hub/guesses/v1", []byte(name+" "+address)))
	}
	return [2]guessLimit{{key(c.address), rate{10, time.Minute}}, {key(""), rate{100, 10 * time.Second}}}
}

func (c *call) countGuess(w kv.Writer, name string) error {
	for _, limit := range c.guessLimits(name) {
		row, err := load[temporary](w, limit.key)
		if err != nil {
			return err
		} else if row == nil {
			row = new(temporary)
		}
		whole, wait := limit.take(row.Until.Time(), c.now.Time())
		if wait > 0 {
			return fail(wire.TooOften, "there have been too many tries for %q: wait %s", name, wait.Truncate(time.Second)+time.Second)
		}
		storeUntil(w, limit.key, &wire.None{}, identity.At(whole))
	}
	return nil
}

func (c *call) forgetGuesses(w kv.Writer, name string) {
	for _, limit := range c.guessLimits(name) {
		w.Delete(limit.key)
	}
}
