package oxygen_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
)

// elsewhere copies the repository and the keys, as if to another machine.
func (f *fixture) elsewhere() *fixture {
	f.t.Helper()
	dir, home := tempDir(f.t), tempDir(f.t)
	require.NoError(f.t, os.CopyFS(dir, os.DirFS(f.Dir())))
	require.NoError(f.t, os.CopyFS(home, os.DirFS(string(f.options.Home))))
	return f.openAs(dir, identity.Home(home))
}

func (f *fixture) importFrom(other *fixture) {
	f.t.Helper()
	f.importText(other.exportText(oxygen.ExportIdentityOptions{}))
}

func (f *fixture) rotate() identity.KeyID {
	f.t.Helper()
	return must(f.RotateOwnerKey(f.ctx, oxygen.RotateOwnerKeyOptions{}))(f).OwnerKey
}

// adopt makes another machine's device key a delegate, and returns that key.
func (f *fixture) adopt(machine *fixture, kind identity.Kind, scope identity.Scope) string {
	f.t.Helper()
	offer := must(machine.ExportIdentity(f.ctx, oxygen.ExportIdentityOptions{For: f.me().ID, Kind: kind, Name: string(kind) + "2"}))(f)
	f.importText([]byte(offer.Text))
	must(f.AddDelegate(f.ctx, offer.ID.String(), oxygen.AddDelegateOptions{Scope: scope}))(f)
	return offer.ID.String()
}

func TestImportTakesOnlyWholeIdentitiesOfThisRepository(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	reviewer := f.stranger()
	text := reviewer.exportText(oxygen.ExportIdentityOptions{Name: "Reviewer"})
	refuses := func(text []byte, kind error) {
		require.ErrorIs(t, errOf(f.ImportIdentity(f.ctx, text, oxygen.ImportIdentityOptions{})), kind)
		require.Len(t, must(f.Identities(f.ctx))(f), 1)
	}
	refuses(nil, oxygen.ErrInvalid)
	refuses(text[:len(text)-100], oxygen.ErrInvalid)
	refuses(newFixture(t, nil).exportText(oxygen.ExportIdentityOptions{}), oxygen.ErrRefused)
	damaged := bytes.Clone(text)
	at := len(text) - 200 + bytes.IndexAny(text[len(text)-200:], "abcdefghijklmnopqrstuvwxy")
	damaged[at]++
	refuses(damaged, oxygen.ErrUnverified)

	require.Equal(t, 2, f.importText(bytes.ReplaceAll(bytes.Repeat(text, 2), []byte("\n"), []byte("\r\n"))).New)
	must(reviewer.RemoveDelegate(f.ctx, "device", oxygen.RemoveDelegateOptions{}))(f)
	require.Zero(t, f.importText(text).New)
	require.False(t, reviewer.me().Delegates[0].Live, "an older identity brings nothing back")
}

func TestSuccessorsFromTwoMachinesBothCount(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	must(f.AddDelegate(f.ctx, "trusted", oxygen.AddDelegateOptions{Scope: identity.ScopeChanges | identity.ScopeRefs}))(f)
	other := f.elsewhere()
	must(other.RemoveDelegate(f.ctx, "trusted", oxygen.RemoveDelegateOptions{}))(f)
	must(f.EditIdentity(f.ctx, oxygen.EditIdentityOptions{Email: "new@example.com"}))(f)
	a, _ := f.worker("trusted")
	require.True(t, must(a.Land(f.ctx, "trusted", oxygen.LandOptions{}))(f).Landed)

	f.importFrom(other)
	me := f.me()
	require.Len(t, me.Heads, 2)
	require.Equal(t, "new@example.com", me.Email)
	require.False(t, me.Delegates[1].Live)
	require.Equal(t, oxygen.NullString("trusted"), f.verification().Moves[0].Agent)
	f.sound()
	require.Len(t, must(f.EditIdentity(f.ctx, oxygen.EditIdentityOptions{}))(f).Heads, 1)
}

func TestPickSettlesRivalRotationsAndUnsignsNothing(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	reviewer := f.colleague()
	f.editPolicy(func(p *policy.Policy) { p.Roots = p.Rules[0].Keys })
	other, third := f.elsewhere(), f.elsewhere()
	winner := other.rotate()
	f.rotate()
	f.commit(f, files{"base": "2\n"})
	f.land("main")
	f.editTrunkRule(gateOnApproval)

	text, pick := other.exportText(oxygen.ExportIdentityOptions{}), oxygen.ImportIdentityOptions{Pick: winner.Short()}
	require.ErrorIs(t, errOf(reviewer.ImportIdentity(f.ctx, text, oxygen.ImportIdentityOptions{})), oxygen.ErrRefused)
	require.ErrorIs(t, errOf(f.ImportIdentity(f.ctx, text, pick)), oxygen.ErrRefused, "nobody picks their own key")
	must(reviewer.ImportIdentity(f.ctx, text, pick))(f)
	require.Equal(t, winner, f.me().OwnerKey)
	require.ErrorIs(t, errOf(f.SetPolicy(f.ctx, f.nextPolicy(func(*policy.Policy) {}), oxygen.SetPolicyOptions{})), oxygen.ErrRefused)
	f.sound()

	f.openAs(f.Dir(), other.options.Home).editTrunkRule(gateOnApproval)
	third.importFrom(f)
	require.Equal(t, winner, third.me().OwnerKey)
	third.sound()
	reviewer.collect()
}

func TestRotationKeepsWhatTheOldKeySigned(t *testing.T) {
	f, reviewer := twoSigners(t)
	second := f.openAs(must(oxygen.Init(f.ctx, tempDir(t), oxygen.InitOptions{Options: f.options}))(f).Dir(), f.options.Home)
	f.worker("a")
	reviewer.lacks("a", oxygen.LandOptions{})
	old := f.me().OwnerKey
	next := f.rotate()
	require.ErrorIs(t, errOf(f.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrBlocked)
	f.lacks("a", oxygen.LandOptions{})
	require.True(t, must(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{}))(f).Landed)
	must(f.Revoke(f.ctx, old.String(), oxygen.RevokeOptions{}))(f)
	f.editTrunkRule(gateOnApproval)

	second.editTrunkRule(gateOnApproval)
	require.Equal(t, next, second.rotate(), "one key directory rotates all its repositories to one key")
	require.NotEqual(t, next, second.rotate())
	second.sound()
	f.openAs(f.Dir(), f.options.Home).editTrunkRule(gateOnApproval)
}

func TestLockedKeyIsFollowedByALockedOne(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	says := func(word string) identity.PassphraseFunc { return func() (string, error) { return word, nil } }
	key := must(f.RotateOwnerKey(f.ctx, oxygen.RotateOwnerKeyOptions{Passphrase: says("secret")}))(f).OwnerKey
	require.ErrorIs(t, errOf(f.openAs(f.Dir(), f.options.Home).RotateOwnerKey(f.ctx, oxygen.RotateOwnerKeyOptions{})), oxygen.ErrRefused)
	f.options.Passphrase = says("secret")
	unlocked := f.openAs(f.Dir(), f.options.Home)
	require.ErrorIs(t, errOf(unlocked.RotateOwnerKey(f.ctx, oxygen.RotateOwnerKeyOptions{Passphrase: says("")})), oxygen.ErrInvalid)
	require.Equal(t, key, must(f.options.Home.Owner(nil))(f).Public().ID())
}

func TestOwnerOutlivesTheDeviceKey(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	require.NoError(t, os.Remove(filepath.Join(f.options.Home.PersonDir(), "device.key")))
	owner := f.openAs(f.Dir(), f.options.Home)
	owner.commit(owner, files{"base": "2\n"})
	require.False(t, must(owner.RemoveDelegate(f.ctx, "device", oxygen.RemoveDelegateOptions{}))(f).Live)
}

func TestDelegatesActWithinTheirScopeAndCannotDelegate(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	laptop, host := f.stranger(), f.stranger()
	f.adopt(laptop, identity.KindDevice, 0)
	hostKey := f.adopt(host, identity.KindHost, identity.ScopeRefs)
	laptop.commit(laptop, files{"base": "2\n"})
	require.Equal(t, []policy.Kind{policy.KindSigner}, laptop.lacks("main", oxygen.LandOptions{}))
	host.land("main")
	host.write(host, files{"base": "3\n"})
	require.ErrorIs(t, errOf(host.Commit(f.ctx, oxygen.CommitOptions{Message: "edit"})), oxygen.ErrRefused)
	for _, delegate := range []*fixture{laptop, host, f.openAs(f.agent("a").Dir(), f.options.Home)} {
		require.ErrorIs(t, errOf(delegate.AddDelegate(f.ctx, "helper", oxygen.AddDelegateOptions{})), oxygen.ErrRefused)
		require.ErrorIs(t, errOf(delegate.RotateOwnerKey(f.ctx, oxygen.RotateOwnerKeyOptions{})), oxygen.ErrRefused)
		require.ErrorIs(t, errOf(delegate.SetPolicy(f.ctx, f.nextPolicy(func(*policy.Policy) {}), oxygen.SetPolicyOptions{})), oxygen.ErrRefused)
	}
	must(f.AddDelegate(f.ctx, hostKey, oxygen.AddDelegateOptions{Expires: time.Hour}))(f)
	f.commit(f, nil)
	f.clock.Add(int64(2 * time.Hour))
	require.ErrorIs(t, errOf(host.Land(f.ctx, "main", oxygen.LandOptions{})), oxygen.ErrRefused)
}

func TestHostOfTwoPeopleCountsOnce(t *testing.T) {
	f, reviewer := twoSigners(t)
	host := f.stranger()
	f.adopt(host, identity.KindHost, identity.ScopeRefs)
	reviewer.adopt(host, identity.KindHost, identity.ScopeRefs)
	f.worker("a")
	require.Equal(t, lacksSignature, host.lacks("a", oxygen.LandOptions{}))
	require.ErrorIs(t, errOf(host.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrRefused)
	require.True(t, must(f.Cosign(f.ctx, "main", oxygen.CosignOptions{}))(f).Landed)

	// Lending one's device to someone else does not change who one is.
	mine, theirs := f.me().ID, reviewer.me().ID
	f.adopt(reviewer, identity.KindHost, 0)
	reviewer.adopt(f, identity.KindHost, 0)
	require.Equal(t, []identity.KeyID{mine, theirs}, []identity.KeyID{f.me().ID, reviewer.me().ID})
}

func TestRemovalStopsAKeyAndRevocationDoubtsItsWork(t *testing.T) {
	f := newFixture(t, files{"base": "1\n"})
	reviewer := f.colleague()
	for name, revoker := range map[string]func(*oxygen.Session) *oxygen.Workspace{
		"itself":    func(a *oxygen.Session) *oxygen.Workspace { return a.Workspace },
		"delegator": func(*oxygen.Session) *oxygen.Workspace { return reviewer.Workspace },
		"root":      func(*oxygen.Session) *oxygen.Workspace { return f.Workspace },
	} {
		a, landed := reviewer.worker(name)
		f.land(name)
		later := f.commit(a, files{name: "2\n"})
		must(reviewer.RemoveDelegate(f.ctx, name, oxygen.RemoveDelegateOptions{}))(f)
		f.write(a, files{name: "3\n"})
		require.ErrorIs(t, errOf(a.Commit(f.ctx, oxygen.CommitOptions{Message: "edit"})), oxygen.ErrRefused)
		require.Equal(t, identity.StatusValid, f.standing(later))

		must(revoker(a).Revoke(f.ctx, a.Key().String(), oxygen.RevokeOptions{}))(f)
		require.Equal(t, identity.StatusRevoked, f.standing(landed), name)
		require.ErrorIs(t, errOf(reviewer.AddDelegate(f.ctx, a.Key().String(), oxygen.AddDelegateOptions{})), oxygen.ErrRefused)
		for _, fold := range []bool{false, true} {
			require.Equal(t, []policy.Kind{policy.KindAccepted}, f.lacks(name, oxygen.LandOptions{Fold: fold}))
		}
		require.True(t, must(f.Land(f.ctx, name, oxygen.LandOptions{Accept: string(later)}))(f).Landed)
	}
	require.ErrorIs(t, errOf(reviewer.Revoke(f.ctx, f.agent("other").Key().String(), oxygen.RevokeOptions{})), oxygen.ErrRefused)
}

func TestRevocationDoesNotWedgeAWaitingMove(t *testing.T) {
	f, reviewer := twoSigners(t)
	_, id := f.worker("a")
	f.lacks("a", oxygen.LandOptions{})
	must(f.Revoke(f.ctx, "a", oxygen.RevokeOptions{}))(f)
	require.ErrorIs(t, errOf(reviewer.Cosign(f.ctx, "main", oxygen.CosignOptions{})), oxygen.ErrRefused)
	require.Equal(t, lacksSignature, reviewer.lacks("a", oxygen.LandOptions{Accept: string(id)}))
	require.True(t, must(f.Cosign(f.ctx, "main", oxygen.CosignOptions{}))(f).Landed)
}
