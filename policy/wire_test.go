package policy

import (
	"testing"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec/codectest"
)

func FuzzReadMove(f *testing.F) {
	codectest.Fuzz(f, &moveWire{1, Move{
		Repo: identity.RepoID{1}, Bookmark: "b", Previous: identity.ID{2}, Added: []identity.ID{{3}, {4}}, Removed: []identity.ID{{5}},
		Tree: identity.ID{6}, Policy: identity.ID{7}, Time: 8, Accepted: []identity.ID{}, Base: identity.ID{9},
	}}, readMove)
}

func FuzzReadSeal(f *testing.F) {
	codectest.Fuzz(f, &sealWire{1, Seal{Repo: identity.RepoID{1}, Changes: []identity.ID{{2}}, Time: 3}}, readSeal)
}
