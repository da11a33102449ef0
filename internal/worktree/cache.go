package worktree

import (
	"os"
	"path/filepath"
)

// A cost is an amount of time, in the bytes that could be hashed in it.
type cost int64

const (
	openCost    cost = 12 << 10  // to open, check and close a file or directory
	entryCost   cost = 512       // to list one name
	updateCost  cost = 4 << 10   // for the baseline to report one update
	rewriteCost cost = 256 << 10 // to replace the smallest cache
)

func hashCost(size int64) cost { return openCost + cost(size) }

// rescanCost estimates a warm scan from the size of its cache.
func rescanCost(cacheSize int64) cost { return cost(cacheSize) * 16 }

// pays reports whether to rewrite a cache that would save each later scan this
// much. The next few scans must win the time back.
func pays(saving cost, cacheSize int64) bool { return saving >= rewriteCost+cost(cacheSize)/2 }

func (t *Tree) cacheSize() int64 {
	info, err := os.Stat(t.options.CacheFile)
	if err != nil {
		return 0
	}
	return info.Size()
}

// loadCache returns nil if the cache is missing or of no use.
func (t *Tree) loadCache() (_ *index, size int64) {
	if t.options.CacheFile == "" {
		return nil, 0
	}
	d, err := openRoot(filepath.Dir(t.options.CacheFile))
	if err != nil {
		return nil, 0
	}
	defer d.close()
	data := d.readRegular(filepath.Base(t.options.CacheFile))
	return decodeIndex(data), int64(len(data))
}

// readRegular returns the content of a regular file, and nil for anything else.
func (d dir) readRegular(name string) []byte {
	st, err := d.lstat(name)
	if err != nil || st.kind != kindRegular || st.size > 1<<31-1 {
		return nil
	}
	f, err := d.open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	data := make([]byte, st.size)
	for filled := 0; filled < len(data); {
		n, _ := f.readAt(data[filled:], int64(filled))
		if n == 0 {
			return data[:filled]
		}
		filled += n
	}
	return data
}

// saveCache replaces the cache if it can. Every version of the cache is true by
// itself, so racing processes need no lock, and its checksum stands in for a sync.
func (t *Tree) saveCache(x *index) {
	dirPath := filepath.Dir(t.options.CacheFile)
	d, err := openRoot(dirPath)
	if err != nil {
		return
	}
	defer d.close()
	entries, _ := d.entries()
	for _, entry := range entries {
		if isTemporary(entry.name) {
			d.removeStray(entry.name)
		}
	}
	d.lockShared()
	temporary := temporaryName()
	f, err := d.create(temporary, 0o666)
	if err != nil {
		return
	}
	_, err = f.Write(x.encode())
	if f.Close() != nil || err != nil || d.rename(temporary, filepath.Base(t.options.CacheFile)) != nil {
		_ = d.unlink(temporary)
		return
	}
	t.recent.forget()
}

// loadIndex returns the index of baseline, from the cache as far as it can.
func (s *scan) loadIndex() (err error) {
	id := s.baseline.ID()
	cached, size := s.tree.loadCache()
	s.cacheSize = size
	if cached != nil {
		updates, ok := []Entry(nil), true
		if cached.baselineID != id {
			if updates, ok, err = s.baseline.Since(cached.baselineID); err != nil {
				return err
			}
		}
		if ok {
			s.index, cached.baselineID = cached, id
			s.save(cost(len(updates)) * updateCost)
			return cached.root.update(updates)
		}
	}
	s.index, s.rebuilt = &index{baselineID: id}, true
	if s.index.root, err = buildNodes(s.baseline, ""); err == nil && cached != nil {
		s.index.root.borrowStamps(cached.root)
		s.index.edits = cached.edits
	}
	return err
}
