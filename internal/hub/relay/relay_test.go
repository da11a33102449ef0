package relay_test

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/hub/relay"
	"github.com/oxygen-vcs/oxy/vault/hub"
)

func TestAnErrorKeepsItsKind(t *testing.T) {
	kinds := map[string]error{"busy": hub.ErrUnavailable, "far": hub.ErrUnreachable, "other": hub.ErrNotHub, "bad": hub.ErrInvalid, "plain": io.ErrNoProgress}
	requests, toServer := io.Pipe()
	answers, toClient := io.Pipe()
	go func() {
		toClient.CloseWithError(relay.Serve(t.Context(), requests, toClient, func(_ context.Context, url, _ string, _ []byte) ([]byte, error) {
			return nil, errkind.New(kinds[url], "%s failed", url)
		}))
	}()
	defer toServer.Close()
	post := relay.Dial(toServer, answers)
	for url := range kinds {
		_, err := post(t.Context(), url, "", nil)
		require.EqualError(t, err, url+" failed")
		for name, kind := range kinds {
			require.Equal(t, name == url && url != "plain", errors.Is(err, kind), "%s is %s", url, name)
		}
	}
}
