package hub_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/vault/hub"
)

func TestWhichURLsAreContacted(t *testing.T) {
	for typed, want := range map[string]string{
		"https://hub.example":            "https://hub.example",
		"HTTPS://Hub.Example:443/a/b/\r": "https://hub.example",
		"http://localhost:7420/":         "http://localhost:7420",
		"http://[::1]:7420":              "http://[::1]:7420",
		"http://hub.example":             "",
		"http://localhost.example":       "",
		"http://127.0.0.1.example":       "",
		"http://127.0.0.1@hub.example":   "",
		"https://hub.example:port":       "",
		"https://hub.example#":           "",
		"ftp://localhost":                "",
		"localhost:7420":                 "",
	} {
		client := hub.New(hub.Options{Transport: func(_ context.Context, url, _ string, _ []byte) ([]byte, error) { return nil, errors.New(url) }})
		if _, err := client.Trust(t.Context(), typed); want == "" {
			require.ErrorIs(t, err, hub.ErrInvalid, typed)
		} else {
			require.EqualError(t, err, want+"/api/v1/hello")
		}
	}
}
