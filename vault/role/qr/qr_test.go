package qr_test

import (
	"bytes"
	"image"
	"image/draw"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/vault/role"
	"github.com/oxygen-vcs/oxy/vault/role/qr"
)

func sample(t *testing.T, seed byte) (role.Ticket, []byte) {
	t.Helper()
	ticket := role.Ticket{Handover: identity.ID(identity.KeyFromSeed([64]byte{seed}).Public().ID())}
	data, err := qr.Encode(ticket)
	require.NoError(t, err)
	return ticket, data
}

func encode(t *testing.T, picture image.Image) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, png.Encode(&out, picture))
	return out.Bytes()
}

func TestZbarReadsTheImage(t *testing.T) {
	zbar, path := testenv.Program(t, "zbarimg"), filepath.Join(t.TempDir(), "ticket.png")
	for seed := range byte(8) {
		ticket, data := sample(t, seed)
		require.NoError(t, os.WriteFile(path, data, 0o600))
		text, err := exec.Command(zbar, "--quiet", "--raw", "--nodbus", path).Output()
		require.NoError(t, err)
		require.Equal(t, ticket.String()+"\n", string(text))
		read, err := qr.Decode(data)
		require.NoError(t, err)
		require.Equal(t, ticket, read)
	}
}

func TestAScreenshotReads(t *testing.T) {
	ticket, data := sample(t, 0)
	code, err := png.Decode(bytes.NewReader(data))
	require.NoError(t, err)
	screen := image.NewGray(image.Rect(0, 0, 1000, 700))
	draw.Draw(screen, screen.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(screen, image.Rect(0, 0, 1000, 30), image.Black, image.Point{}, draw.Src)
	draw.Draw(screen, code.Bounds().Add(image.Pt(333, 101)), code, image.Point{}, draw.Src)
	read, err := qr.Decode(encode(t, screen))
	require.NoError(t, err)
	require.Equal(t, ticket, read)
}

func TestBadImages(t *testing.T) {
	_, data := sample(t, 0)
	for want, bad := range map[string][]byte{
		"does not open":  data[:len(data)/2],
		"has no QR code": encode(t, image.NewGray(image.Rect(0, 0, 1, 1))),
		"pixels: crop":   encode(t, image.NewGray(image.Rect(0, 0, 1<<13, 1<<12+1))),
	} {
		_, err := qr.Decode(bad)
		require.ErrorContains(t, err, want)
		require.ErrorIs(t, err, role.ErrInvalid)
	}
}
