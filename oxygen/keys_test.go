package oxygen_test

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// A flakySigner signs with another key while it is broken.
type flakySigner struct {
	identity.Signer
	broken atomic.Bool
}

func (s *flakySigner) Sign(context string, message []byte) ([]byte, error) {
	if s.broken.Load() {
		return identity.GenerateKey().Sign(context, message)
	}
	return s.Signer.Sign(context, message)
}

func TestBadSignatureOfACallersSignerIsNotStored(t *testing.T) {
	owner := &flakySigner{Signer: identity.GenerateKey()}
	f := &fixture{t: t, ctx: t.Context()}
	f.Repo = must(oxygen.Init(f.ctx, t.TempDir(), oxygen.InitOptions{Options: oxygen.Options{Owner: owner}, Name: "Owner"}))(f)
	defer f.Close()
	f.commit(f.agent("s"), files{"a": "1\n"})
	f.write(f, files{"b": "1\n"})
	before := f.logOf(f.Workspace)()
	stricter := must(f.Policy(f.ctx))(f).Policy
	stricter.Rules[0].Checks.Approvals = 1

	owner.broken.Store(true)
	for name, err := range map[string]error{
		"commit":  errOf(f.Commit(f.ctx, oxygen.CommitOptions{})),
		"start":   errOf(f.StartAgent(f.ctx, "next", oxygen.AgentOptions{})),
		"approve": errOf(f.Approve(f.ctx, "s", oxygen.ApproveOptions{})),
		"seal":    errOf(f.Seal(f.ctx, "s", oxygen.SealOptions{})),
		"land":    errOf(f.Land(f.ctx, "s", oxygen.LandOptions{})),
		"policy":  errOf(f.SetPolicy(f.ctx, stricter, oxygen.SetPolicyOptions{})),
	} {
		require.ErrorIs(t, err, identity.ErrBadSignature, name)
	}
	require.Equal(t, before, f.logOf(f.Workspace)())

	owner.broken.Store(false)
	f.land("s")
	f.sound()
}

func TestKeysAmongTheWorkingFilesAreNotCommitted(t *testing.T) {
	g := newCheckout(t, files{".gitignore": "!*.key\n"})
	g.options.Home = identity.Home(filepath.Join(g.root, "keys"))
	g.init().agent("s")
	must(g.RotateOwnerKey(g.ctx, oxygen.RotateOwnerKeyOptions{}))(g.fixture)
	require.FileExists(t, g.path("keys/person/owner.key"))
	g.clean()
}

func TestRelativeHomeStaysWhereItWasOpened(t *testing.T) {
	f := newFixture(t, nil)
	options := f.options
	t.Chdir(filepath.Dir(string(options.Home)))
	options.Home = identity.Home(filepath.Base(string(options.Home)))
	repo := must(oxygen.Open(f.ctx, f.Dir(), options))(f)
	defer repo.Close()

	t.Chdir(t.TempDir())
	s := must(repo.StartAgent(f.ctx, "s", oxygen.AgentOptions{}))(f)
	require.DirExists(t, f.options.Home.AgentDir(s.Key()))
	require.Empty(t, must(os.ReadDir("."))(f))
}
