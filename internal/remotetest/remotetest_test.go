package remotetest_test

import (
	"testing"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/remotetest"
	"github.com/oxygen-vcs/oxy/vault"
)

func TestDirectory(t *testing.T) {
	remotetest.Run(t, func(t *testing.T, _ identity.Home, _ identity.RepoID) vault.Store {
		t.Helper()
		return vault.Dir(t.TempDir())
	})
}
