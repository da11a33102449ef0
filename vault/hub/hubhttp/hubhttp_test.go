package hubhttp_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

func post(t *testing.T, options hubhttp.Options, url string) (string, error) {
	t.Helper()
	transport, err := hubhttp.New(options)
	require.NoError(t, err)
	answer, err := transport(t.Context(), url, "secret", nil)
	return string(answer), err
}

func echo(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
	_, _ = w.Write([]byte(r.Header.Get("Authorization")))
}

func TestAPrivateCAIsTrustedOnlyIfItIsGiven(t *testing.T) {
	site := httptest.NewTLSServer(http.HandlerFunc(echo))
	defer site.Close()
	_, err := post(t, hubhttp.Options{}, site.URL)
	require.ErrorContains(t, err, "OXY_CA_FILE")
	require.ErrorIs(t, err, hub.ErrUnreachable)
	require.NotErrorIs(t, err, hub.ErrUnavailable)

	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}))
	for _, saved := range []string{ca, "\ufeff" + strings.ReplaceAll(ca, "\n", "\r\n"), "\n\n" + ca} {
		answer, err := post(t, hubhttp.Options{CA: []byte(saved)}, site.URL)
		require.NoError(t, err)
		require.Equal(t, "Bearer secret", answer)
	}
	_, err = hubhttp.New(hubhttp.Options{CA: []byte("no certificate")})
	require.ErrorIs(t, err, hub.ErrInvalid)
}

func TestNoRedirectIsFollowed(t *testing.T) {
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer target.Close()
	site := httptest.NewServer(http.RedirectHandler(target.URL, http.StatusTemporaryRedirect))
	defer site.Close()
	_, err := post(t, hubhttp.Options{}, site.URL)
	require.ErrorContains(t, err, "is not followed")
	require.ErrorIs(t, err, hub.ErrNotHub)
}

func TestOnlyWhatMayPassIsTriedAgain(t *testing.T) {
	for status, again := range map[int]bool{http.StatusOK: false, http.StatusNotFound: false, http.StatusBadGateway: true} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		_, err := post(t, hubhttp.Options{}, site.URL)
		site.Close()
		if require.Error(t, err); again {
			require.ErrorIs(t, err, hub.ErrUnavailable)
		} else {
			require.ErrorIs(t, err, hub.ErrNotHub)
			require.NotErrorIs(t, err, hub.ErrUnavailable)
		}
	}
}
