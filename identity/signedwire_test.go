package identity

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

func TestAnEnvelopeIsWrittenAsItsTagsSay(t *testing.T) {
	type wire struct {
		Version uint `cbor:"0,keyasint"`
		Signed
	}
	for _, size := range []int{0, 23, 24, 255, 256, 1<<16 - 1, 1 << 16} {
		s := Signed{Body: make([]byte, size), Signer: KeyID{1}, Signature: make([]byte, size%SignatureSize)}
		require.Equal(t, codec.Encode(&wire{1, s}), s.Encode())
		parsed, err := ParseSigned(s.Encode())
		require.NoError(t, err)
		require.Equal(t, s, parsed)
	}
}
