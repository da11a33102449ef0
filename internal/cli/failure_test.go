package cli

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestInterruptionSaysWhatHasBeenDone(t *testing.T) {
	t.Parallel()
	var a app
	require.Equal(t, "interrupted", a.describe(fmt.Errorf("read an event: %w", context.Canceled)).message)
	halfway := a.describe(errkind.New(oxygen.ErrPartial, "the key is revoked here, but not in the remote: %w", context.Canceled))
	require.Equal(t, codeInterrupted, halfway.code)
	require.Equal(t, "the key is revoked here, but not in the remote: interrupted", halfway.message)
}
