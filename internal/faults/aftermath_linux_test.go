package faults

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// struck runs a command with a fault at the first call of that effect on a path with that ending.
func struck(t *testing.T, w world, command string, f fault, e effect, ending string) {
	t.Helper()
	tr := newTrial(t, w, scenario{command: command})
	for i, c := range tr.clean.calls {
		if c.effect == e && strings.HasSuffix(c.path, ending) {
			require.NotNil(t, tr.run(t, plan{fault: f, at: i}).struck)
			return
		}
	}
	t.Fatalf("%s does not %s %s", command, e, ending)
}

func TestARestartMendsLostFilesAndSparesEdits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.must(t, project)
	tr := newTrial(t, w, scenario{command: "oxy agent start coder"})
	require.Zero(t, tr.run(t, plan{fault: losesData, at: 1 << 30}).exit)
	require.Empty(t, contents(w.path("repo/.oxy/agents/coder/a")))

	// These look like losses too, but come later.
	out := w.must(t, `cd .oxy/agents/coder; : > b; rm src/gone; echo own > run; touch -d '1 minute' b src run
oxy commit -qm Edits; oxy show; cmp a $W/repo/a; cmp src/long $W/repo/src/long; oxy op log`)
	assert.Contains(t, out, "write again what a power loss took")
	assert.Equal(t, 3, strings.Count(out, "diff --git"), out)

	// Without a restart, nothing is taken for a loss.
	out = w.must(t, `oxy agent start second > /dev/null; cd .oxy/agents/second; : > a; rm b; touch -d yesterday a .; oxy status`)
	assert.Regexp(t, `modified +a\n +deleted +b`, out)
}

func TestGCKeepsAndNamesWhatOnlyAStrayHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.must(t, project)
	struck(t, w, "oxy agent start coder", crash, writes, "store.db")
	out := w.must(t, `echo mine > .oxy/agents/coder/a; oxy agent start coder > /dev/null; oxy gc --keep 0`)
	assert.Contains(t, out, "stored nowhere else")
	words := strings.Fields(out)
	stray := words[len(words)-1]
	left, err := os.ReadDir(stray + "/coder")
	require.NoError(t, err)
	assert.Len(t, left, 1)
	assert.Equal(t, "mine\n", string(contents(stray+"/coder/a")))
	assert.Contains(t, w.must(t, "oxy gc --json"), `"strays":["`+stray+`"]`)
}

func TestAHalfMadeWorkspaceWithAnEditIsNotMadeOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.must(t, project)
	struck(t, w, "oxy workspace add $W/second", crash, writes, "store.db")
	_, err := w.run(`echo mine > $W/second/a; oxy workspace add $W/second`)
	assert.ErrorContains(t, err, "not an empty directory")
	assert.Equal(t, "mine\n", string(contents(w.path("second/a"))))
}

// The vault may have the new key although the command failed, and then the old one is void.
func TestARecoveryKeyThatMayBeInForceIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.must(t, shared)
	struck(t, w, "oxy vault recovery create -o $W/recovery", failedSync, syncs, "events/0")
	w.must(t, `as replacement; cd $W; oxy vault recovery use $URL $W/recovery`)
}

func TestInitNeverReplacesAStoreThatHasBeenUsed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.must(t, files)
	struck(t, w, "oxy init", crash, removes, "unfinished")
	_, err := w.run(`edit a 1 one; oxy commit -m Work; echo damage > .oxy/store.db; oxy init`)
	assert.ErrorContains(t, err, "already an Oxygen repository")
}
