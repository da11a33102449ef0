package record

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDeltasOfLargeValuesHaveFewPieces(t *testing.T) {
	text := func(edit func(line int) string) (data []byte) {
		for i := range 60_000 {
			data = fmt.Appendf(data, "%sa line with the number %d, or so\n", edit(i), i*7919)
		}
		return data
	}
	base := text(func(int) string { return "" })
	reformatted := text(func(int) string { return "\t" })
	for name, c := range map[string]struct {
		data []byte
		most int // bytes
	}{
		"reformatted":    {reformatted, len(reformatted) + 10},
		"edits":          {text(func(i int) string { return "//"[:2*(1-min(i%100, 1))] }), 10_000},
		"after new text": {slices.Concat(reformatted, base, []byte("end")), len(reformatted) + 100},
	} {
		delta := appendDelta(nil, base, c.data)
		pieces, _ := parseDelta(delta)
		data, _ := assemble(pieces, base)
		require.True(t, bytes.Equal(c.data, data), name)
		require.LessOrEqual(t, len(delta), c.most, name)
		require.Less(t, len(pieces), 2000, name)
	}
}
