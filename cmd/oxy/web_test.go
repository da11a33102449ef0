//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testserver"
)

func TestWebServesUntilInterrupted(t *testing.T) {
	require.NoError(t, buildHub())
	home, dir := t.TempDir(), t.TempDir()
	below := filepath.Join(dir, "below")
	require.NoError(t, os.Mkdir(below, 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "greeting"), []byte("Hello\n"), 0o666))
	require.NoError(t, oxy(home, dir, "init").Run())

	server := oxy(home, below, "--json", "web", "--listen", "127.0.0.1:0")
	out, err := server.StdoutPipe()
	require.NoError(t, err)
	testserver.EndWithParent(server, os.Kill)
	require.NoError(t, server.Start())
	defer func() {
		assert.NoError(t, server.Process.Signal(os.Interrupt))
		assert.NoError(t, server.Wait())
	}()
	var serving struct{ URL string }
	require.NoError(t, json.NewDecoder(out).Decode(&serving))
	response, err := http.Get(serving.URL + "&q=files(greeting)")
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(page), `class="subject"`, "a revset's paths start at the root")
}
