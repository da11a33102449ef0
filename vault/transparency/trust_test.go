package transparency_test

import (
	"crypto/ed25519"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

const origin = "hub.test/oxy1/11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"

func key(name string, seed byte) string {
	_, public, _ := wire.NewKeyPair(name, [32]byte{seed})
	return public
}

var (
	logKey, first, second = key(origin, 1), key("first.test", 2), key("second.test", 3)
	clean                 = "log " + logKey + "\nwitness " + first + "\nwitness " + second + "\nquorum 2\nmax-age 10m\n"
)

func parse(t *testing.T, text string) *transparency.Trust {
	t.Helper()
	trust, err := transparency.ParseTrust(text)
	require.NoError(t, err)
	return trust
}

func TestTrustAsPeopleTypeIt(t *testing.T) {
	want := parse(t, clean)
	require.Equal(t, logKey, want.LogKey())
	require.Equal(t, 2, want.Quorum())
	require.Equal(t, 10*time.Minute, want.MaxAge())
	require.Equal(t, "ddv56dcotbf75f2hcfhzcbl6aei3iaju", want.Fingerprint(), "it is in URLs, so it must never change")
	for _, text := range []string{
		want.String(),
		strings.TrimSpace(clean),
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, " ", "\u00a0"),
		"# the hub\n\n" + strings.ReplaceAll(clean, "\n", "  # why\n\n\t"),
		"Max-Age\t600S\nQUORUM 2\nWitness " + second + "\nwitness " + first + "\nLog " + logKey,
	} {
		require.Equal(t, want.Fingerprint(), parse(t, text).Fingerprint(), text)
	}
	for old, other := range map[string]string{"quorum 2": "quorum 1", "10m": "11m", first: key("first.test", 4), second: key("renamed", 3), logKey: key(origin, 5)} {
		require.NotEqual(t, want.Fingerprint(), parse(t, strings.Replace(clean, old, other, 1)).Fingerprint(), other)
	}
}

func TestTrustThatDoesNotParse(t *testing.T) {
	private, _, _ := wire.NewKeyPair("first.test", [32]byte{2})
	weak, _ := note.NewEd25519VerifierKey("weak.test", make(ed25519.PublicKey, 32))
	typed, _ := wire.ParseWitnessKey(first)
	for _, c := range []struct{ old, other, want string }{
		{"quorum 2", "quorum 0", "the quorum must be from 1"},
		{"quorum 2", "quorum -1", "the quorum must be from 1"},
		{"quorum 2", "quorum 3", "number of witnesses (2), not 3"},
		{"quorum 2", "quorum two", "must be a number"},
		{"quorum 2", "", "no quorum line"},
		{"quorum 2", "quorum = 2", "line 4: quorum takes one value"},
		{"quorum 2", "quorum 2\nquorum 1", "line 5: quorum is given twice"},
		{"quorum 2", "quorom 2", "line 4: it must begin with"},
		{"quorum 2", "quorum 2\nversion 0", "line 5: the version must be 1"},
		{"quorum 2", "version 1\nversion 1", "line 5: version is given twice"},
		{"quorum 2", "quorum 2 of 3\nmirror x\nVersion 2", "has format version 2, and this program reads version 1: upgrade oxy"},
		{"10m", "10", "a time such as"},
		{"10m", "0s", "max-age must be whole seconds"},
		{"10m", "9999h", "max-age must be whole seconds"},
		{second, first, "repeats the key of first.test"},
		{second, key("alias.test", 2), "repeats the key of first.test"},
		{second, typed.String(), "repeats the key of first.test"},
		{second, key("alias.test", 1), "repeats the key of hub.test"},
		{second, second[:len(second)-4], "cut short"},
		{second, "x" + second, "does not match its ID"},
		{second, weak, "not a usable"},
		{second, "\x1b" + second, "printable ASCII"},
		{second, private, "this is a private key"},
		{logKey, second, "not the key of a hub's log"},
		{"log", "l\x00o\x00g\x00", "not UTF-8"},
		{"log", strings.Repeat("\n", 1<<16), "longer than"},
	} {
		_, err := transparency.ParseTrust(strings.Replace(clean, c.old, c.other, 1))
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), private[len(private)-20:])
	}
}

func FuzzParseTrust(f *testing.F) {
	f.Add(clean)
	f.Fuzz(func(t *testing.T, text string) {
		if trust, err := transparency.ParseTrust(text); err == nil {
			require.Equal(t, trust.String(), parse(t, trust.String()).String())
		}
	})
}
