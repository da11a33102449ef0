package githistory

import (
	"context"
	"io"
	"strings"
	"sync"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/gittree"
)

// Limits on reading ahead. What lies beyond them is read when it is needed.
const (
	commitsAhead = 32
	blobsAhead   = 512     // of one commit
	bytesAhead   = 2 << 20 // of one commit
)

// A step is one commit, with what it takes to import it.
type step struct {
	git.Node
	commit *git.Commit
	deltas []git.Delta
	blobs  map[git.ID]gittree.Blob
	// asked counts the blobs that were asked for after the commit.
	asked int
	err   error
}

// A feed has git work ahead of the import. One goroutine reads differences
// and asks for their objects, and another reads those.
type feed struct {
	steps chan *step
	stop  func()
}

func startFeed(ctx context.Context, repo *git.Repo, commits []git.Node) (*feed, error) {
	diffs, err := repo.Diffs(ctx, commits)
	if err != nil {
		return nil, err
	}
	objects, err := repo.Start(ctx, git.Command{Args: []string{"cat-file", "--batch"}})
	if err != nil {
		diffs.Stop()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	asked, f := make(chan *step, commitsAhead), &feed{steps: make(chan *step, commitsAhead)}
	f.stop = func() {
		cancel()
		diffs.Stop()
		objects.Stop()
		running.Wait()
	}
	running.Go(func() {
		defer close(asked)
		var seen gittree.Recent[struct{}]
		for _, node := range commits {
			s := &step{Node: node}
			s.deltas, s.err = diffs.Next(node.ID)
			// The step goes first, so that its answers are read while it is still being asked for.
			if failed, request := s.err != nil, s.request(&seen); !pass(ctx, asked, s) || failed {
				return
			} else if _, err := io.WriteString(objects.In, request); err != nil {
				return // whoever reads the answer says why
			}
		}
	})
	running.Go(func() {
		defer close(f.steps)
		for s := range asked {
			if s.err == nil {
				s.err = s.read(ctx, repo, objects)
			}
			if !pass(ctx, f.steps, s) || s.err != nil {
				return
			}
		}
	})
	return f, nil
}

func pass(ctx context.Context, to chan<- *step, s *step) bool {
	select {
	case to <- s:
		return true
	case <-ctx.Done():
		return false
	}
}

// request lists the commit and its new blobs. Most of those that a merge brings have been seen.
func (s *step) request(seen *gittree.Recent[struct{}]) string {
	var list strings.Builder
	list.WriteString(s.ID.String() + "\n")
	for _, d := range s.deltas {
		if _, old := seen.Get(d.New.ID); old && len(s.Parents) > 1 || d.New.ID == "" || d.New.Mode == content.Submodule {
			continue
		}
		if seen.Put(d.New.ID, struct{}{}); s.asked < blobsAhead {
			list.WriteString(d.New.ID.String() + "\n")
			s.asked++
		}
	}
	return list.String()
}

func (s *step) read(ctx context.Context, repo *git.Repo, objects *git.Process) error {
	err := objects.NextObject(func(o git.Object) error {
		data, err := o.Bytes()
		if err == nil {
			s.commit, err = git.ParseCommit(s.ID, data)
		}
		return err
	})
	s.blobs = make(map[git.ID]gittree.Blob, s.asked)
	for i, room := 0, int64(bytesAhead); i < s.asked && err == nil; i++ {
		err = objects.NextObject(func(o git.Object) error {
			if o.Size > room || o.Type != "blob" {
				return nil
			}
			data, err := o.Bytes()
			s.blobs[o.ID], room = gittree.Blob{Data: data, ID: content.Sum(data)}, room-o.Size
			return err
		})
	}
	if err != nil {
		return err
	}
	return repo.Recode(ctx, s.commit)
}
