package oxygen

import (
	"context"
	"errors"

	"github.com/oxygen-vcs/oxy/internal/upkeep"
)

// FsckOptions adjust a check of the store.
type FsckOptions struct {
	// Rebuild first throws every index away, and derives it again from the signed changes.
	Rebuild bool
	// Progress is as in [Options].
	Progress func(Progress)
}

// A FsckResult lists the damage that was found.
type FsckResult struct {
	// OK says that there is no problem.
	OK bool `json:"ok"`
	// Problems has a sentence for each.
	Problems []string `json:"problems"`
	// Repairs says what a rebuild had to give up.
	Repairs []string `json:"repairs"`
	// Changes counts those that were checked.
	Changes int `json:"changes"`
	// Blobs counts the stored contents that were checked.
	Blobs int `json:"blobs"`
}

// Fsck checks the store of the repository that dir lies in: every checksum and
// hash, every reference, and that the indexes are what the changes give. It
// needs no key, and works where Open does not. Signatures are for [Workspace.Verify].
func Fsck(ctx context.Context, dir string, options FsckOptions) (FsckResult, error) {
	result := FsckResult{Problems: []string{}, Repairs: []string{}}
	at, err := locate(dir)
	if err != nil {
		return result, err
	}
	c := repoAt(at.Root, Options{Progress: options.Progress})
	defer c.DB.Close()
	if options.Rebuild {
		result.Repairs, err = upkeep.Rebuild(ctx, c)
	} else {
		err = upkeep.UpgradeIndex(ctx, c)
	}
	if err != nil && !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrUnverified) {
		return result, err
	}
	// What stops a rebuild is damage that the check finds too.
	c = repoAt(at.Root, Options{Progress: options.Progress})
	defer c.DB.Close()
	found, err := upkeep.Check(ctx, c)
	if err != nil {
		return result, err
	}
	result.Problems = append(result.Problems, found.Problems...)
	result.OK, result.Changes, result.Blobs = len(found.Problems) == 0, found.ChangeCount, found.BlobCount
	return result, nil
}
