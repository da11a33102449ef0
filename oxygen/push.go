package oxygen

import (
	"context"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/gitbridge"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/replica"
)

// PushOptions say what to push, and where.
type PushOptions struct {
	// Remote is its name. The default is the only one, or else DefaultRemote.
	Remote string
	// Bookmarks names bookmarks, agents or tags. The default is the current bookmark.
	Bookmarks []string
	// All adds every bookmark, and Tags every tag.
	All, Tags bool
	// Delete deletes the named bookmarks from the remote, and leaves them here.
	Delete bool
	// Replace makes the remote's bookmarks what they are here, without merging. Like Delete, it takes a
	// rule that allows rewriting, and is refused if they have moved since the last fetch.
	Replace bool
	// Accept is as in [LandOptions].
	Accept string
}

// A PushResult says what a push did.
type PushResult struct {
	RemoteReport
	// Pushed is false if the remote lacked nothing.
	Pushed bool `json:"pushed"`
	// Sent counts the changes that it got.
	Sent int `json:"sent"`
	// Bookmarks says what became of each.
	Bookmarks []PushedBookmark `json:"bookmarks"`
}

// A PushedBookmark is what became of one bookmark or tag in the remote.
type PushedBookmark struct {
	// Name is the bookmark's.
	Name string `json:"name"`
	// Move is the ID of its last move there.
	Move NullString `json:"move"`
	// Added counts the changes that it gained there.
	Added int `json:"added"`
	// Removed counts those that it lost there.
	Removed int `json:"removed"`
	// Merged counts those that others had pushed meanwhile, and that the bookmark here gained.
	Merged int `json:"merged"`
	// Behind counts such changes if there was nothing to push. They are then left for a pull.
	Behind int `json:"behind"`
	// Waiting says that the remote has a move of it that lacks signatures.
	Waiting bool `json:"waiting"`
}

// Push sends what a remote lacks of some bookmarks, as one event: all of it or none. It
// signs the moves that they need with the weakest key that policy accepts. Where the
// remote has moved, it merges first, and a conflict is ErrBlocked. Identities, policies,
// seals, approvals, receipts and whatever waits for signatures go along.
func (w *Workspace) Push(ctx context.Context, options PushOptions) (PushResult, error) {
	if options.Delete && (options.All || options.Tags || options.Replace || len(options.Bookmarks) == 0) {
		return PushResult{}, errkind.New(ErrInvalid, "to delete bookmarks from a remote, name them, and ask for nothing else")
	}
	if err := gitbridge.Absorb(ctx, w.space, ""); err != nil {
		return PushResult{}, err
	}
	return replica.With(ctx, w.space, options.Remote, func(l *replica.Ledger) (PushResult, error) {
		sent, err := l.Send(replica.PushOptions{Bookmarks: options.Bookmarks, All: options.All, Tags: options.Tags, Delete: options.Delete, Replace: options.Replace, Accept: options.Accept})
		return PushResult{remoteReport(l.Report), sent.Pushed, sent.Changes, lists.Map(sent.Bookmarks, pushedBookmark)}, err
	})
}

func pushedBookmark(b replica.SentBookmark) PushedBookmark {
	return PushedBookmark{b.Name, nullID(b.Move), b.Added, b.Removed, b.Merged, b.Behind, b.Waiting}
}
