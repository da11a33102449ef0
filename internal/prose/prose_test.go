package prose_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oxygen-vcs/oxy/internal/prose"
)

func TestSubject(t *testing.T) {
	assert.Equal(t, "Fix it", prose.Subject("\r\n Fix it \r\n\r\nIt was broken.\r\n"))
	assert.Empty(t, prose.Subject(" \n"))
}

func TestSize(t *testing.T) {
	for bytes, want := range map[int64]string{
		0: "0 B", 999: "999 B", 1000: "1.0 kB", 999_949: "999.9 kB", 999_999: "1.0 MB", 1_234_567_890: "1.2 GB", 5e12: "5000.0 GB",
	} {
		assert.Equal(t, want, prose.Size(bytes))
	}
}

func TestBlank(t *testing.T) {
	assert.Equal(t, "a b c d e é", prose.Blank("a\x1bb\u0085c\u202ed\u2028e\né"))
}
