package vrf

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	require.NoError(t, err)
	return data
}

// Examples 16 and 17 of RFC 9381.
func TestVectors(t *testing.T) {
	for _, v := range []struct{ seed, public, input, proof, output string }{{
		"9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60",
		"d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
		"",
		"8657106690b5526245a92b003bb079ccd1a92130477671f6fc01ad16f26f723f26f8a57ccaed74ee1b190bed1f479d9727d2d0f9b005a6e456a35d4fb0daab1268a1b0db10836d9826a528ca76567805",
		"90cf1df3b703cce59e2a35b925d411164068269d7b2d29f3301c03dd757876ff66b71dda49d2de59d03450451af026798e8f81cd2e333de5cdf4f3e140fdd8ae",
	}, {
		"4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb",
		"3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c",
		"72",
		"f3141cd382dc42909d19ec5110469e4feae18300e94f304590abdced48aed5933bf0864a62558b3ed7f2fea45c92a465301b3bbf5e3e54ddf2d935be3b67926da3ef39226bbc355bdc9850112c8f4b02",
		"eb4440665d3891d668e7e0fcaf587f1b4bd7fbfe99d0eb2211ccec90496310eb5e33821bc613efb94db5e5b54c70a848a0bef4553a41befc57663b56373a5031",
	}} {
		private, input := NewPrivateKey([32]byte(unhex(t, v.seed))), unhex(t, v.input)
		require.Equal(t, unhex(t, v.public), private.Bytes())
		output, proof := private.Prove(input)
		require.Equal(t, unhex(t, v.proof), proof)
		require.Equal(t, unhex(t, v.output), output[:])

		public, err := ParsePublicKey(private.Bytes())
		require.NoError(t, err)
		verified, ok := public.Verify(input, proof)
		require.True(t, ok)
		require.Equal(t, output, verified)
		_, ok = public.Verify([]byte("another"), proof)
		require.False(t, ok)
		for i := range proof {
			altered := slices.Clone(proof)
			altered[i] ^= 0x80
			_, flipped := public.Verify(input, altered)
			_, cut := public.Verify(input, proof[:i])
			require.False(t, flipped || cut, "byte %d", i)
		}
	}
}

func TestWeakKeysAreRefused(t *testing.T) {
	for name, key := range map[string]string{
		"identity":      "01" + strings.Repeat("00", 31),
		"order 2":       "ec" + strings.Repeat("ff", 30) + "7f",
		"order 4":       strings.Repeat("00", 32),
		"not canonical": "f0" + strings.Repeat("ff", 30) + "7f",
		"short":         "d75a",
	} {
		_, err := ParsePublicKey(unhex(t, key))
		require.Error(t, err, name)
	}
}
