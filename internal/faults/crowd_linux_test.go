package faults

import (
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

var (
	crowd  = flag.Int("crowd", 50, "how many processes work at once")
	rounds = flag.Int("rounds", 1, "how often each of them lands")
)

// member starts an agent, and takes it through all that writes. It takes one commit back, and lands the others.
const member = `
oxy agent start $NAME
cd .oxy/agents/$NAME
for round in $(seq $ROUNDS); do
	echo $NAME $round > $NAME-$round; oxy commit -m "$NAME $round"
	echo mistake > $NAME-mistake; oxy commit -m Mistake; oxy undo; rm $NAME-mistake
	oxy agent sync
	oxy -C $W/repo land $NAME
	$CHORE
done
echo unsaved > notes
`

// Processes, and a program that keeps the repository open, all succeed at once and lose nothing.
func TestACrowd(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	w.must(t, project+`oxy vault init $W/vault; oxy push; edit a 1 uncommitted`)
	repo, err := w.open(ctx, w.path("repo"))
	require.NoError(t, err)
	defer repo.Close()

	var all sync.WaitGroup
	var names []string
	chores := []string{"oxy -C $W/repo push", "oxy -C $W/repo gc", "oxy -C $W/repo agent list", "oxy -C $W/repo fsck", "oxy status"}
	for i := range *crowd {
		name := fmt.Sprint("process", i)
		names = append(names, name)
		all.Go(func() {
			_, err := w.run(fmt.Sprintf("NAME=%s ROUNDS=%d CHORE=\"%s\"\n%s", name, *rounds, chores[i%len(chores)], member))
			assert.NoError(t, err)
		})
	}
	for i := range 4 {
		name := fmt.Sprint("embedded", i)
		names = append(names, name)
		all.Go(func() { assert.NoError(t, embed(t, repo, name, i%2 == 0), name) })
	}
	all.Wait()

	w.must(t, `oxy push; oxy gc --keep 0; oxy fsck; oxy verify; oxy clone $W/vault $W/copy; oxy -C $W/copy fsck; grep uncommitted a`)
	for _, name := range names {
		for _, dir := range []string{"repo", "copy"} {
			for round := 1; round <= *rounds; round++ {
				assert.Equal(t, fmt.Sprintln(name, round), string(contents(w.path(dir, fmt.Sprint(name, "-", round)))))
			}
			assert.NoFileExists(t, w.path(dir, name+"-mistake"))
		}
	}
	for _, name := range names[:*crowd] {
		assert.Equal(t, "unsaved\n", string(contents(w.path("repo/.oxy/agents", name, "notes"))))
	}
	strays, _ := os.ReadDir(w.path("repo/.oxy/dropped"))
	assert.Empty(t, strays)
}

// embed is member, through the library.
func embed(t *testing.T, repo *oxygen.Repo, name string, inMemory bool) error {
	t.Helper()
	ctx := t.Context()
	s, err := repo.StartAgent(ctx, name, oxygen.AgentOptions{InMemory: inMemory})
	commit := func(file, text string) error {
		if err := s.WriteFile(ctx, file, []byte(text), 0o666); err != nil {
			return err
		}
		_, err := s.Commit(ctx, oxygen.CommitOptions{Message: file})
		return err
	}
	for round := 1; round <= *rounds; round++ {
		for _, step := range []func() error{
			func() error { return commit(fmt.Sprint(name, "-", round), fmt.Sprintln(name, round)) },
			func() error { return commit(name+"-mistake", "mistake") },
			func() error { return failure(s.Undo(ctx, oxygen.UndoOptions{})) },
			func() error { return s.Remove(ctx, name+"-mistake") },
			func() error { return failure(s.Sync(ctx)) },
			func() error { return failure(repo.Land(ctx, name, oxygen.LandOptions{})) },
			func() error { return failure(repo.Push(ctx, oxygen.PushOptions{})) },
			func() error { return failure(repo.GC(ctx, oxygen.GCOptions{})) },
		} {
			if err == nil {
				err = step()
			}
		}
	}
	return err
}

func failure[T any](_ T, err error) error { return err }
