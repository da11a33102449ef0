package worktree

import (
	"path/filepath"
	"sync/atomic"
	"time"
)

// coarsestTick bounds the resolution of times on any file system.
const coarsestTick = 3 * time.Second

// A moment is a reading of a file system's clock.
//
// That clock moves in ticks, and two writes within a tick can leave the same
// stamp. So a stamp vouches for what was read only if it is settled: older than
// a moment taken before the reading began. Any later write must then change it.
type moment struct {
	nanos  int64
	device uint64
}

func (m moment) settles(st stat) bool {
	changed := max(st.mtime, st.ctime)
	if st.device != m.device {
		changed += int64(coarsestTick)
	}
	return changed < m.nanos
}

// A clock tells the time by touching the cache's directory. The process's own
// clock may run ahead of the file system's.
type clock struct {
	cacheFile string
	latest    atomic.Pointer[moment]
}

// now returns the zero moment, which settles nothing, if it cannot tell.
func (c *clock) now() moment {
	if c.cacheFile == "" {
		return moment{}
	}
	d, err := openRoot(filepath.Dir(c.cacheFile))
	if err != nil {
		return moment{}
	}
	defer d.close()
	// Twice, because Linux gives a finer time to a file whose last change was
	// within this tick and has been looked at.
	var st stat
	for range 2 {
		if d.touch() != nil {
			return moment{}
		}
		if st, err = d.stat(); err != nil {
			return moment{}
		}
	}
	m := moment{st.mtime, st.device}
	c.latest.Store(&m)
	return m
}

// settles reports whether st vouches for whatever is read from now on.
func (c *clock) settles(st stat) bool {
	if m := c.latest.Load(); m != nil && m.settles(st) {
		return true
	}
	return c.now().settles(st)
}
