package oxygen_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestALongCloneReadsStatesWhoseTreesItLeftOut(t *testing.T) {
	f := newShared(t, files{"a": "\n"})
	s := f.inMemory("s")
	var ids []oxygen.ChangeID
	for i := range 1100 {
		ids = append(ids, f.commit(s, files{"a": strconv.Itoa(i) + "\n"}))
	}
	f.land("s")
	f.push()
	clone := f.clone()
	trees := clone.countKeys(store.Trees)
	for range 2 {
		for _, i := range []int{0, 1022, 1023, 1024, 1099} {
			require.Equal(t, strconv.Itoa(i)+"\n", clone.cat("a", string(ids[i])))
		}
		clone.sound()
		clone.collect()
	}
	require.Greater(t, clone.countKeys(store.Trees), trees)
}
