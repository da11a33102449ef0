package oxygen_test

import (
	"bytes"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

// newShared returns a repository that has pushed to a new remote.
func newShared(t testingT, start files) *fixture {
	f := newFixture(t, start)
	must(f.InitVault(f.ctx, f.newLocation(), oxygen.InitVaultOptions{}))(f)
	f.push()
	return f
}

func (f *fixture) url() string { return must(f.Remotes(f.ctx))(f)[0].URL }

// cloneOf clones with the fixture's keys and clock. The clone is checked when its test ends.
func (f *fixture) cloneOf(url string) *fixture {
	f.t.Helper()
	other := *f
	other.Repo = must(oxygen.Clone(f.ctx, url, filepath.Join(tempDir(f.t), "clone"), oxygen.CloneOptions{Options: f.options}))(f)
	f.t.Cleanup(func() {
		if !f.t.Failed() {
			other.sound()
		}
		require.NoError(f.t, other.Close())
	})
	return &other
}

func (f *fixture) clone() *fixture { return f.cloneOf(f.url()) }

func (f *fixture) push(bookmarks ...string) oxygen.PushResult {
	f.t.Helper()
	result := must(f.Push(f.ctx, oxygen.PushOptions{Bookmarks: bookmarks}))(f)
	require.Empty(f.t, result.Void)
	return result
}

func (f *fixture) tryPush() error { return errOf(f.Push(f.ctx, oxygen.PushOptions{})) }

func (f *fixture) fetch() oxygen.FetchResult {
	f.t.Helper()
	return must(f.Fetch(f.ctx, oxygen.FetchOptions{}))(f)
}

func (f *fixture) pull() oxygen.PullResult {
	f.t.Helper()
	result := must(f.Pull(f.ctx, oxygen.PullOptions{}))(f)
	require.Empty(f.t, result.Void)
	return result
}

func (f *fixture) pass(d time.Duration) { f.clock.Add(int64(d)) }

// ledgerAs opens the remote past the repository, as a program of a member's own might.
func (f *fixture) ledgerAs(key vault.Key) *vault.Vault {
	address := must(vault.ParseAddress(f.url()))(f)
	v := must(vault.Open(f.ctx, f.storeAt(address), address, vault.Options{Device: key}))(f)
	require.NoError(f.t, v.Replay(f.ctx, nil))
	return v
}

func (f *fixture) deviceLedger() *vault.Vault { return f.ledgerAs(must(f.options.Home.Device())(f)) }

func (f *fixture) admitKey(options vault.RequestOptions, role vault.Role) {
	v := f.deviceLedger()
	options.Label = "machine"
	edit := &vault.Edit{Owner: f.ownerKey(), Admit: must(vault.NewRequest(v.Address(), options))(f), Role: role}
	must(v.Append(f.ctx, vault.Draft{Edit: edit, Data: transfer.Header{Time: f.now()}.Encode()}))(f)
}

// memberClone returns the clone of someone new, who has no identity in the repository.
func (f *fixture) memberClone(role vault.Role) *fixture {
	other := *f
	other.options.Home = identity.Home(tempDir(f.t))
	require.NoError(f.t, other.options.Home.Init(identity.Profile{Name: "Teammate"}, nil))
	other.options.Hub = hubClient(f.t, other.options.Home)
	other.signUp()
	f.admitKey(vault.RequestOptions{Device: must(other.options.Home.Device())(f), Owner: must(other.options.Home.Owner(nil))(f)}, role)
	return other.cloneOf(f.url())
}

// listedClone is memberClone for a writer whom every rule lists, and who is a root.
func (f *fixture) listedClone() *fixture {
	other := f.memberClone(vault.RoleWriter)
	id := f.importText(other.exportText(oxygen.ExportIdentityOptions{})).People[0].ID
	f.editPolicy(func(p *policy.Policy) {
		p.Roots = append(p.Roots, id)
		for i := range p.Rules {
			p.Rules[i].Keys = append(p.Rules[i].Keys, id)
		}
	})
	f.push()
	other.pull()
	return other
}

// selfPusher starts an agent whose key is a member, and pushes its identity.
func (f *fixture) selfPusher(name string) *oxygen.Session {
	a := f.agent(name)
	f.push()
	for _, d := range f.me().Delegates {
		if d.Name == name {
			f.admitKey(vault.RequestOptions{Device: must(f.options.Home.Agent(d.Key))(f)}, vault.RoleAgent)
		}
	}
	return a
}

// A rawPush is an event's streams, taken apart.
type rawPush struct {
	blobs   []byte
	changes []*transfer.Change
	steps   []*transfer.Step
}

// lastPush returns the latest event, which must be small.
func (f *fixture) lastPush() (p rawPush) {
	address := must(vault.ParseAddress(f.url()))(f)
	v := must(vault.Open(f.ctx, f.storeAt(address), address, vault.Options{Device: must(f.options.Home.Device())(f)}))(f)
	var streams []vault.Stream
	require.NoError(f.t, v.Replay(f.ctx, func(e *vault.Event) error {
		streams = e.Streams
		return nil
	}))
	p.blobs = streams[transfer.BlobStream].Inline
	require.NoError(f.t, transfer.EachChange(bytes.NewReader(streams[transfer.ChangeStream].Inline), func(c *transfer.Change) error {
		p.changes = append(p.changes, c)
		return nil
	}))
	require.NoError(f.t, transfer.EachStep(bytes.NewReader(streams[transfer.StepStream].Inline), func(s *transfer.Step) error {
		p.steps = append(p.steps, s)
		return nil
	}))
	return p
}

// rehearse returns what a push would send, by pushing to a second remote that has what was pushed so far.
func (f *fixture) rehearse(work func(*fixture), bookmarks ...string) rawPush {
	other := f.clone()
	require.NoError(f.t, other.RemoveRemote(f.ctx, oxygen.DefaultRemote, oxygen.RemoveRemoteOptions{}))
	must(other.InitVault(f.ctx, tempDir(f.t), oxygen.InitVaultOptions{}))(f)
	other.push()
	work(other)
	other.push(bookmarks...)
	return other.lastPush()
}

// publishRaw appends a push that no client has checked.
func (f *fixture) publishRaw(kind vault.Kind, p rawPush) { require.NoError(f.t, f.tryRaw(kind, p)) }

func (f *fixture) tryRaw(kind vault.Kind, p rawPush) error {
	var changes, steps bytes.Buffer
	for _, c := range p.changes {
		require.NoError(f.t, transfer.WriteChange(&changes, c.Seen, c.Envelope.Encode()))
	}
	for _, s := range p.steps {
		require.NoError(f.t, transfer.WriteStep(&steps, s))
	}
	v, draft := f.deviceLedger(), vault.Draft{Kind: kind, Data: transfer.Header{Time: f.now()}.Encode()}
	for _, data := range [][]byte{p.blobs, changes.Bytes(), steps.Bytes()} {
		w := v.NewWriter(f.ctx, vault.WriterOptions{})
		must(w.Write(data))(f)
		draft.Streams = append(draft.Streams, must(w.Finish())(f))
	}
	return errOf(v.Append(f.ctx, draft))
}
