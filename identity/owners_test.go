package identity

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHomeKeepsEveryOwnerKey(t *testing.T) {
	home := Home(t.TempDir())
	require.ErrorIs(t, home.AddOwner(key("new"), ""), ErrNoKey)
	require.NoError(t, home.Init(Profile{Name: "Owner"}, nil))
	first, err := home.Owner(nil)
	require.NoError(t, err)

	const added = 12
	var group sync.WaitGroup
	for i := range 2 * added {
		group.Go(func() { assert.NoError(t, home.AddOwner(key(fmt.Sprint(i%added)), "")) })
	}
	group.Wait()
	require.NoError(t, home.AddOwner(key("new"), "right"))
	require.NoError(t, home.AddOwner(key("0"), ""), "again")
	numbers, err := home.ownerNumbers()
	require.NoError(t, err)
	assert.Len(t, numbers, added+2)
	assert.True(t, strings.HasPrefix(home.ownerPath(numbers[0]), home.PersonDir()))

	newest, err := home.Owner(answers("right"))
	require.NoError(t, err)
	assert.Equal(t, id("new"), newest.Public().ID())
	assert.True(t, newest.Protected())
	require.NoError(t, newest.Unlock())
	_, err = home.OwnerKey(id("stranger"), nil)
	assert.ErrorIs(t, err, ErrNoKey)

	require.NoError(t, os.WriteFile(home.ownerPath(numbers[0]), []byte("damaged"), privateFile))
	_, err = home.OwnerKey(id("new"), nil)
	assert.ErrorIs(t, err, ErrMalformed)
	wanted := []KeyID{first.Public().ID()}
	for i := range added {
		wanted = append(wanted, id(fmt.Sprint(i)))
	}
	for _, want := range wanted {
		stored, err := home.OwnerKey(want, nil)
		require.NoError(t, err)
		assert.Equal(t, want, stored.Public().ID())
	}
}
