package oxygen_test

import (
	"crypto/rand"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/blob"
	server "github.com/oxygen-vcs/oxy/internal/hub"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

// hubs has, by the name of a test, the URL of the hub that holds its subtests' remotes.
var hubs sync.Map

func hubOf(t testingT) string {
	named, ok := t.(interface{ Name() string })
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(named.Name(), "/")
	url, _ := hubs.LoadOrStore(name, "")
	return url.(string)
}

func hubClient(t testingT, home identity.Home) *hub.Client {
	if hubOf(t) == "" {
		return nil
	}
	transport, err := hubhttp.New(hubhttp.Options{})
	require.NoError(t, err)
	return hub.New(hub.Options{Transport: transport, Home: home})
}

func (f *fixture) signUp() {
	if f.options.Hub != nil {
		must(hubaccount.Signup(f.ctx, f.options.Hub, hubOf(f.t), hub.LoginOptions{Name: rand.Text(), Password: rand.Text(), Device: must(f.options.Home.Device())(f)}))(f)
	}
}

func (f *fixture) newLocation() string {
	if f.signUp(); f.options.Hub != nil {
		return hubOf(f.t)
	}
	return tempDir(f.t)
}

func (f *fixture) storeAt(address vault.Address) vault.Store {
	if address.IsURL() {
		return must(f.options.Hub.Store(address))(f)
	}
	return vault.Dir(address.Location)
}

// startHub gives a test and its subtests their remotes.
func startHub(t *testing.T) *server.Server {
	t.Helper()
	blobs, err := blob.OpenDir(t.TempDir())
	require.NoError(t, err)
	s, err := server.New(t.Context(), server.Options{DB: kvtest.Memory(), Blobs: blobs, Signup: server.SignupOpen})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	site := httptest.NewServer(s)
	t.Cleanup(site.Close)
	hubs.Store(t.Name(), site.URL)
	return s
}

func TestRemotesOnAHub(t *testing.T) {
	startHub(t)
	for name, test := range map[string]func(*testing.T){
		"merging":            TestPushMergesWhatCommutesAndNamesAConflict,
		"undo":               TestUndoNeverRewindsWhatIsKnownOfTheRemote,
		"bookmarks":          TestRemoteBookmarksCanBeListedMergedLandedAndSwitchedTo,
		"delete and replace": TestDeleteAndReplaceNeedARuleAndAFetch,
		"dropped sessions":   TestANewSessionDoesNotInheritADroppedOnesPushedWork,
		"folds":              TestAFoldArrivesWithItsSourcesAndReplacesThem,
		"two remotes":        TestTwoRemotesServeOneRepository,
		"large files":        testLargeFilesTravel,
	} {
		t.Run(name, test)
	}
}

func testLargeFilesTravel(t *testing.T) { //nolint:thelper // it is a test
	data := make([]byte, 2*vault.MaxChunk)
	rand.Read(data)
	f := newShared(t, files{"large": string(data)})
	require.True(t, strings.HasPrefix(f.url(), hubOf(t)))
	g := f.clone()
	require.True(t, g.read(g)["large"] == string(data))
}

func TestOnlyAHubHasTokens(t *testing.T) {
	f := newShared(t, files{"a": "a"})
	f.agent("coder")
	v := must(f.Vault(f.ctx, ""))(f)
	require.ErrorIs(t, errOf(v.CreateToken(f.ctx, "coder", oxygen.CreateTokenOptions{})), oxygen.ErrInvalid)
	require.Len(t, must(v.Status(f.ctx, oxygen.VaultStatusOptions{}))(f).Members, 1)
}
