package s3

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Nothing here connects.
func TestURLs(t *testing.T) {
	key := Credentials{"access", "secret"}
	for text, want := range map[string][3]string{
		"https://s3.example/hub":                     {"https://s3.example", "hub", ""},
		"HTTPS://s3.example:9000/hub/a/b/?region=eu": {"https://s3.example:9000", "hub", "a/b"},
		"http://[::1]:9000/hub/":                     {"http://[::1]:9000", "hub", ""},
		"http://localhost:9000/hub":                  {"http://localhost:9000", "hub", ""},
	} {
		s, err := newStore(text, key)
		require.NoError(t, err, text)
		require.Equal(t, want, [3]string{s.client.EndpointURL().String(), s.bucket, s.prefix})
	}
	for _, text := range []string{
		"s3://hub/prefix", "https://s3.example", "https:///hub", "https://s3.example/hub/../other", "https://s3.example/hub//a",
		"https://s3.example/hub?Region=eu", "https://s3.example/hub?region=a&region=b", "https://access:12/3@s3.example/hub",
	} {
		_, err := newStore(text, key)
		require.Equal(t, errURL, err, text)
	}
	for _, text := range []string{"http://s3.example/hub", "http://127.0.0.1.example/hub", "http://localhost.example/hub"} {
		_, err := newStore(text, key)
		require.ErrorContains(t, err, "needs https", text)
	}
}
