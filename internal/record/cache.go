package record

import "sync"

// The most bytes that each of a cache's two generations holds.
const (
	generationSize     = 16 << 20
	wideGenerationSize = 64 << 20
)

// A Cache keeps recently used values. They never change, so it is never
// stale. The zero value is ready, and safe for concurrent use.
type Cache struct {
	mu           sync.Mutex
	young, older map[Source]value
	size         int
	// wide counts those who have asked for more room.
	wide int
}

// Widen gives the cache more room for work on a whole history, until the returned function is called.
func (c *Cache) Widen() (narrow func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wide++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.wide--; c.wide == 0 && c.size > generationSize {
			c.young, c.older, c.size = nil, nil, 0
		}
	}
}

// peek is get for a value that need not be kept any longer for it.
func (c *Cache) peek(source Source) (v value, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if v, ok = c.young[source]; !ok {
		v, ok = c.older[source]
	}
	return v, ok
}

func (c *Cache) get(source Source) (value, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, ok := c.young[source]
	if !ok {
		if v, ok = c.older[source]; ok {
			c.add(source, v)
		}
	}
	return v, ok
}

func (c *Cache) put(source Source, v value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(source, v)
}

func (c *Cache) add(source Source, v value) {
	const overhead = 256 // of a map entry, slack included
	if c.young == nil || c.size > generationSize && (c.wide == 0 || c.size > wideGenerationSize) {
		c.older, c.young, c.size = c.young, map[Source]value{}, 0
	}
	c.young[source] = v
	c.size += len(v.data) + overhead
	if v.parsed != nil {
		c.size += 2 * len(v.data) // an estimate
	}
}
