package vault_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

var pin = "#" + strings.Repeat("ab", 32) + "-" + strings.Repeat("cd", 32)

func TestAddresses(t *testing.T) {
	absolute := func(path string) string {
		path, err := filepath.Abs(path)
		require.NoError(t, err)
		return path
	}
	for text, want := range map[string]string{
		"vault" + pin: absolute("vault") + pin,
		" vault/" + strings.ToUpper(pin) + "\r\n": absolute("vault") + pin,
		"shared drive/c#":                         absolute("shared drive/c#"),
		"team#2" + pin:                            absolute("team#2") + pin,
		"HTTPS://Hub.example/Team/Repo/" + pin:    "https://hub.example/Team/Repo" + pin,
		"http://127.0.0.1:8080":                   "http://127.0.0.1:8080",
	} {
		address, err := vault.ParseAddress(text)
		require.NoError(t, err)
		require.Equal(t, want, address.String())
		require.Equal(t, strings.HasPrefix(want, "http"), address.IsURL())
		data, err := json.Marshal(address)
		require.NoError(t, err)
		var again vault.Address
		require.NoError(t, json.Unmarshal(data, &again))
		require.Equal(t, address, again)
	}
	for text, reason := range map[string]string{
		"":                             "a location is",
		pin:                            "a location is",
		"two\nlines":                   "a location is",
		"vault" + pin[:100]:            "cut short",
		"vault" + pin[:65]:             "cut short",
		"vault" + pin + ".":            "damaged",
		"vault#z" + pin[2:]:            "damaged",
		"https://hub.example/repo#top": "damaged",
		"ssh://hub.example/repo":       "unknown scheme",
		"https:///repo":                "has a host",
		"https://me:pw@hub.example":    "no user name",
	} {
		_, err := vault.ParseAddress(text)
		require.ErrorIs(t, err, vault.ErrInvalid, text)
		require.ErrorContains(t, err, reason, text)
	}
}

func TestARequestSurvivesCopyAndPaste(t *testing.T) {
	m := newTeam(t)
	request, err := vault.NewRequest(m.address, vault.RequestOptions{Device: key("phone"), Owner: key("teammate"), Label: "phone", Data: []byte("records")})
	require.NoError(t, err)
	require.Regexp(t, `^([A-Z2-7]{4}-){5}[A-Z2-7]{4}$`, request.Fingerprint)
	text := request.String()
	var wrapped strings.Builder
	for line := range slices.Chunk([]byte(text), 72) {
		wrapped.WriteString("    " + string(line) + " \r\n")
	}
	for _, pasted := range []string{text, "\ufeff\n\n" + text + "\u00a0\n", wrapped.String()} {
		parsed, err := vault.ParseRequest(pasted)
		require.NoError(t, err)
		require.Equal(t, request, parsed)
	}
	require.Equal(t, []identity.KeyID{request.Person, request.OwnerKey, request.Key}, ids("teammate", "teammate", "phone"))
	require.Equal(t, m.address, request.Address)
	require.Equal(t, "records", string(request.Data))

	for at := 0; at < len(text); at += 211 {
		other := "A"
		if text[at] == 'A' {
			other = "B"
		}
		for _, damaged := range []string{text[:at], text[:at] + other + text[at+1:]} {
			_, err := vault.ParseRequest(damaged)
			require.ErrorIs(t, err, vault.ErrInvalid, at)
		}
	}
	other := newTeam(t)
	require.ErrorContains(t, other.tryEdit(other.owner, "owner", vault.Edit{Admit: request}), "another vault")
	var badName *identity.NameError
	_, err = vault.NewRequest(m.address, vault.RequestOptions{Device: key("phone"), Label: "two\nlines"})
	require.ErrorAs(t, err, &badName)
}

func TestParseRole(t *testing.T) {
	role, err := vault.ParseRole(" Writer\n")
	require.NoError(t, err)
	require.Equal(t, vault.RoleWriter, role)
	_, err = vault.ParseRole("recovery")
	require.ErrorIs(t, err, vault.ErrInvalid)
}
