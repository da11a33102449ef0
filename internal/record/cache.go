package record

import "sync"

// generationSize is the most bytes that each of a cache's two generations holds.
const generationSize = 16 << 20

// A Cache keeps recently used values. They never change, so it is never
// stale. The zero value is ready, and safe for concurrent use.
type Cache struct {
	mu           sync.Mutex
	young, older map[Source]value
	size         int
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
	if c.young == nil || c.size > generationSize {
		c.older, c.young, c.size = c.young, map[Source]value{}, 0
	}
	c.young[source] = v
	c.size += len(v.data) + overhead
	if v.parsed != nil {
		c.size += 2 * len(v.data) // an estimate
	}
}
