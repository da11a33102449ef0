package oxygen

import (
	"context"
	"io"

	"github.com/oxygen-vcs/oxy/internal/selection"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// CatOptions say which version of a file to read.
type CatOptions struct {
	// At is a bookmark, an agent, or a change. For a change, it is the file in
	// the bookmark's history up to and including that change, with each
	// conflict shown as the change's side; for an imported commit, it is that
	// commit's file. The default is the current bookmark.
	At string
}

// Cat writes a committed file's content, or a link's text, to out.
func (w *Workspace) Cat(ctx context.Context, out io.Writer, path string, options CatOptions) error {
	path, err := w.cleanPath(path)
	if err != nil {
		return err
	}
	// Writing is not part of the attempt, which may be repeated.
	var failure error
	err = w.space.Try(ctx, func(k *work.Attempt) error {
		if err := k.PreviewGit(); err != nil {
			return err
		}
		_, e, err := selection.FileAt(k, path, options.At)
		if err == nil {
			k.Yield()
			failure = k.Copy(out, e)
		}
		return err
	})
	if err != nil {
		return err
	}
	return failure
}
