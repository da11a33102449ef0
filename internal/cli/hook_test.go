package cli

import (
	"bufio"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHookThatPanicsExitsWithOne(t *testing.T) {
	defer debug.SetTraceback("single")
	var shown strings.Builder
	a := &app{errOut: &printer{buffer: bufio.NewWriter(&shown)}}
	require.Equal(t, exitFailed, a.asHook(func() int { panic("the cause") }))
	require.Contains(t, shown.String(), "the cause")
}
