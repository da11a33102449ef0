package gitdir

import (
	"context"
	"io"
	"strings"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/git"
)

// Converted returns those of the paths whose files may differ from their blobs:
// by line ends, an encoding, keywords or a filter such as LFS.
func (c *Checkout) Converted(ctx context.Context, paths []string) (map[string]bool, error) {
	converted := map[string]bool{}
	if len(paths) == 0 {
		return converted, nil
	}
	if c.Enabled("core.autocrlf", false) {
		for _, path := range paths {
			converted[path] = true
		}
		return converted, nil
	}
	out, err := c.Run(ctx, git.Command{
		Args: []string{"check-attr", "--stdin", "-z", "--all"}, Stdin: strings.NewReader(strings.Join(paths, "\x00") + "\x00"),
	})
	for rest := fields(out); len(rest) >= 3; rest = rest[3:] {
		switch path, attribute, value := rest[0], rest[1], rest[2]; attribute {
		case "text", "crlf", "eol", "ident", "filter", "working-tree-encoding":
			if value != "unset" {
				converted[path] = true
			}
		}
	}
	return converted, err
}

// Smudged passes to use what git would write for a file. An LFS file that is
// not in the checkout stays a pointer, since nothing here may download.
func (c *Checkout) Smudged(ctx context.Context, e git.Entry, use func(io.Reader) error) error {
	p, err := c.Start(ctx, git.Command{
		Args: []string{"cat-file", "--filters", "--path=" + e.Path, e.ID.String()}, Env: []string{"GIT_LFS_SKIP_SMUDGE=1"},
	})
	if err != nil {
		return err
	}
	defer p.Stop()
	if err := use(p.Out); err != nil {
		return err
	}
	return p.Wait()
}

// A Hasher tells which blobs working files would become. It is safe for concurrent use.
type Hasher struct {
	checkout *Checkout
	mu       sync.Mutex
	process  *git.Process
}

// Hasher returns a Hasher, which starts git when it is first asked. The caller must close it.
func (c *Checkout) Hasher() *Hasher { return &Hasher{checkout: c} }

// Blob returns the ID that a regular file would get, or none if git cannot read or convert it.
func (h *Hasher) Blob(ctx context.Context, path string) (id git.ID, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process == nil {
		if h.process, err = h.checkout.Start(ctx, git.Command{Args: []string{"-c", "core.safecrlf=false", "hash-object", "--stdin-paths"}}); err != nil {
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
