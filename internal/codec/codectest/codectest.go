// Package codectest checks code that uses a codec.Reader against the general decoder.
package codectest

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// Fuzz requires that read accepts exactly what codec.DecodeCanonical does, with the same result.
// Besides the fuzzer's input, it tries the sample cut short, and with each byte changed, dropped and lengthened.
func Fuzz[T any](f *testing.F, sample *T, read func([]byte) (T, error)) {
	f.Helper()
	compare := func(tb testing.TB, data []byte) {
		tb.Helper()
		var want T
		refused := codec.DecodeCanonical(data, &want)
		got, err := read(data)
		if (refused == nil) != (err == nil) || err == nil && !bytes.Equal(codec.Encode(&got), data) {
			require.Failf(tb, "the readers disagree", "%x: %v, against %v", data, err, refused)
		}
	}
	data := codec.Encode(sample)
	got, err := read(data)
	require.NoError(f, err)
	require.Equal(f, *sample, got)
	for i, b := range data {
		compare(f, data[:i])
		for _, other := range [][]byte{
			nil, {0}, {0x40}, {0x80}, {0xa0}, {0xf4}, {0xf6}, {b + 1}, {b - 1}, {b ^ 0x20}, {b | 31}, {b, 0},
			{b&^31 | 24, b & 31}, {b&^31 | 25, 1, 0}, {b&^31 | 25, 0x80, 0}, {b&^31 | 27, 0x80, 0, 0, 0, 0, 0, 0, 0},
		} {
			compare(f, slices.Concat(data[:i], other, data[i+1:]))
		}
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) { compare(t, data) })
}
