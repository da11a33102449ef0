package grace

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestExtendedContextEndsAPeriodAfterItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		parent, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		ctx, stop := Extend(parent)
		defer stop()
		<-ctx.Done()
		require.Equal(t, time.Hour+Period, time.Since(start))
	})
}
