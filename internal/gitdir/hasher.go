package gitdir

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/git"
)

// A Hasher tells which blobs working files would become. It is safe for concurrent use.
type Hasher struct {
	repo     git.Repo
	settings []string
	mu       sync.Mutex
	process  *git.Process
}

// Hasher returns one for the files in dir, with their attributes and the checkout's settings.
// It starts git when it is first asked. The caller must close it.
func (c *Checkout) Hasher(dir string) *Hasher {
	h := &Hasher{repo: *c.Repo, settings: []string{"-c", "core.safecrlf=false"}}
	if filepath.Clean(dir) == filepath.Clean(c.Dirs.Root) {
		return h
	}
	// An agent wrote these files, so no program starts among them. One that has a filter gets no ID.
	h.repo.WorkTree, h.settings = dir, append(h.settings, amongForeignFiles()...)
	for key := range c.config {
		if strings.HasPrefix(key, "filter.") && strings.Count(key, ".") > 1 {
			name := key[:strings.LastIndexByte(key, '.')]
			h.settings = append(h.settings, "-c", name+".clean=", "-c", name+".process=", "-c", name+".required=true")
		}
	}
	return h
}

// Blob returns the ID that a regular file would get, or none if git cannot read or convert it.
func (h *Hasher) Blob(ctx context.Context, path string) (id git.ID, err error) {
	for _, file := range attributeFiles(path) {
		// Git would wait on a FIFO for ever.
		if info, err := os.Lstat(filepath.Join(h.repo.WorkTree, file)); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			return "", nil
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process == nil {
		if h.process, err = h.repo.Start(ctx, git.Command{Args: append(slices.Clip(h.settings), "hash-object", "--stdin-paths")}); err != nil {
			return "", err
		}
	}
	line := ""
	if _, err = io.WriteString(h.process.In, git.Quote(path)+"\n"); err == nil {
		line, err = h.process.Out.ReadString('\n')
	}
	if err != nil {
		h.Close()
		return "", ctx.Err()
	}
	return git.ParseID(strings.TrimSpace(line))
}

// Close ends git, if it was started.
func (h *Hasher) Close() {
	if h.process != nil {
		h.process.Stop()
		h.process = nil
	}
}
