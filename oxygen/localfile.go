package oxygen

import (
	"context"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// AddLocalFileOptions describe a file that belongs to this machine.
type AddLocalFileOptions struct {
	// Content, if there is any, is put in each workspace that is made or brought
	// back from now on, unless the file is there already or would not be ignored.
	Content []byte
}

// AddLocalFile has every workspace ignore a path, such as a tool's private
// settings, and git too. It changes no working file, and a tracked one stays tracked.
func (r *Repo) AddLocalFile(ctx context.Context, name string, options AddLocalFileOptions) error {
	return r.setLocal(ctx, name, true, options.Content)
}

// RemoveLocalFileOptions adjust [Repo.RemoveLocalFile]. There are none yet.
type RemoveLocalFileOptions struct{}

// RemoveLocalFile takes back [Repo.AddLocalFile]. It changes no working file.
func (r *Repo) RemoveLocalFile(ctx context.Context, name string, _ RemoveLocalFileOptions) error {
	return r.setLocal(ctx, name, false, nil)
}

func (r *Repo) setLocal(ctx context.Context, name string, ignored bool, seed []byte) error {
	if err := r.space.PersonOnly("change which files are local"); err != nil {
		return err
	}
	name, err := r.cleanPath(name)
	if err != nil {
		return err
	}
	if name == "" || strings.ContainsAny(name, "\r\n") {
		return errkind.New(ErrInvalid, "an ignore rule cannot name the file %q", name)
	}
	return r.space.Repo.SetLocalFile(ctx, name, ignored, seed)
}

// RestoreLocalFilesOptions adjust [Session.RestoreLocalFiles]. There are none yet.
type RestoreLocalFilesOptions struct{}

// RestoreLocalFiles puts back the content from [Repo.AddLocalFile] where a file is missing, as after `git clean -x`.
func (s *Session) RestoreLocalFiles(ctx context.Context, _ RestoreLocalFilesOptions) error {
	files, onDisk := s.space.Files.(*worktree.Tree)
	if !onDisk {
		return nil
	}
	_, err := work.Inspect(ctx, s.space, func(k *work.Attempt) (struct{}, error) { return struct{}{}, k.SeedLocal(k.Record, files) })
	return s.space.CheckDir(err)
}
