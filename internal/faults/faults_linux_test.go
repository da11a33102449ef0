package faults

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

var (
	every = flag.Bool("every", false, "inject every fault at every system call, and not a sample")
	kills = flag.Int("kills", 1, "how often each command is killed at a random moment")
	seed  = flag.Uint64("seed", 1, "chooses the sample")
)

// A scenario is one writing command, and the world that it runs in.
type scenario struct {
	// setup follows the fixture's script. command is one line; it ends with the call of oxy.
	name, setup, command string
	// look prints what the command changes, if files, status, logs and bookmarks do not show it.
	look string
	// steps says that the command does several things in turn, so that each aspect is old or new on its own.
	steps bool
	// finish is what the user is told to do after a failure, if running the command again is not enough.
	finish string
	// long says that there are too many like calls to try them all.
	long bool
}

// A trial runs a scenario's command again and again from the same start.
type trial struct {
	scenario
	world
	ctx    context.Context
	random *rand.Rand
	start  *node
	// The rest is from a run without a fault.
	clean          *run
	before, after  state
	later, tidied  state
	keysThatRemain map[string]string
}

const tidy = `for repo in $W/repo $W/copy; do [ ! -d $repo/.oxy ] || oxy -C $repo gc --keep 0; done
[ ! -d $W/keys/replacement ] || { as replacement; oxy gc; }`

func newTrial(t *testing.T, w world, s scenario) *trial {
	t.Helper()
	w.must(t, s.setup)
	name := fnv.New64()
	name.Write([]byte(t.Name()))
	tr := &trial{scenario: s, world: w, ctx: t.Context(), random: rand.New(rand.NewPCG(*seed, name.Sum64())), start: snapshot(string(w)), keysThatRemain: w.keys()}
	tr.before, _ = w.observe(tr.ctx, s.look)
	tr.clean = tr.run(t, plan{})
	require.Zero(t, tr.clean.exit, tr.clean.output)
	var damage []string
	tr.after, damage = w.observe(tr.ctx, s.look)
	require.Empty(t, damage)
	for aspect, value := range tr.after {
		require.NotContains(t, value, "error: ", aspect)
	}
	keys := w.keys()
	maps.DeleteFunc(tr.keysThatRemain, func(path, key string) bool { return keys[path] != key })
	tr.later = w.goOn(tr.ctx)
	w.must(t, tidy)
	tr.tidied = w.litter()
	return tr
}

func (tr *trial) run(t *testing.T, p plan) *run {
	t.Helper()
	require.NoError(t, tr.start.restore(string(tr.world)))
	d := &disk{root: string(tr.world), durable: map[uint64]*node{}}
	defer d.close()
	if p.isPowerLoss() {
		d.syncAll(d.root)
	}
	at := strings.LastIndex(tr.command, "oxy ")
	r, err := trace(tr.shell(tr.ctx, tr.command[:at]+"exec "+tr.command[at:]), d, p)
	if errors.Is(err, errNoSeccomp) {
		testenv.Missing(t, err.Error())
	}
	require.NoError(t, err)
	if p.isPowerLoss() {
		require.NoError(t, d.cutPower(p.fault, tr.random))
	}
	return r
}

// plans lists each fault at each call that it can strike. A power loss also follows the command's success.
func (tr *trial) plans() (plans []plan) {
	const never = 1 << 30
	calls := tr.clean.calls
	for i, c := range calls {
		plans = append(plans, plan{fault: crash, at: i})
		if c.needsSpace() {
			plans = append(plans, plan{fault: fullDisk, at: i})
		}
		if c.isSync() {
			// What is durable changes only here, and what may be has grown since the last.
			for _, f := range []fault{failedSync, losesAll, losesData, losesSome} {
				plans = append(plans, plan{fault: f, at: i})
			}
		}
	}
	sample, last := 1, []plan{{fault: losesAll, at: never}}
	if *every {
		if sample = len(plans); tr.long {
			sample = 100
		}
		last = append(last, plan{fault: losesData, at: never}, plan{fault: losesSome, at: never})
	}
	tr.random.Shuffle(len(plans), func(i, j int) { plans[i], plans[j] = plans[j], plans[i] })
	plans = append(plans[:min(len(plans), sample)], last...)
	for range *kills {
		plans = append(plans, plan{fault: timedKill, after: time.Duration(tr.random.Int64N(int64(tr.clean.took)))})
	}
	return plans
}

// check returns the first promise that does not hold after a run.
func (tr *trial) check(r *run) error {
	switch {
	case r.exit > 1 || strings.Contains(r.output, "goroutine "):
		return errors.New("it did not fail cleanly")
	case r.exit == 1 && r.struck == nil:
		return errors.New("it failed without a fault")
	case r.exit == 0 && r.fault == failedSync && r.struck != nil:
		return errors.New("it reports success")
	}
	now, err := tr.sound()
	if err != nil {
		return err
	}
	isOld, isNew := maps.Equal(now, tr.before), maps.Equal(now, tr.after)
	switch {
	case r.exit == 0 && !isNew:
		return fmt.Errorf("it reports success without all of its effect: %s", now.differences(tr.after))
	case tr.steps && len(now.differences(tr.before, tr.after)) > 0:
		return fmt.Errorf("something is neither old nor new: %s", now.differences(tr.before, tr.after))
	case !tr.steps && !isOld && !isNew:
		return fmt.Errorf("the state is neither the old: %s\nnor the new: %s", now.differences(tr.before), now.differences(tr.after))
	}
	if r.exit != 0 && (isOld || !isNew) {
		if _, err := tr.world.run(cmp.Or(tr.finish, tr.command)); err != nil {
			return fmt.Errorf("it cannot be run again: %w", err)
		}
		if now, err = tr.sound(); err != nil || !maps.Equal(now, tr.after) {
			return errors.Join(err, fmt.Errorf("after running it again: %s", now.differences(tr.after)))
		}
	}
	if list := tr.goOn(tr.ctx).differences(tr.later); len(list) > 0 {
		return fmt.Errorf("work cannot go on: %s", list)
	}
	if _, err := tr.world.run(tidy); err != nil {
		return err
	}
	if list := tr.litter().differences(tr.tidied); len(list) > 0 {
		return fmt.Errorf("gc leaves litter: %s", list)
	}
	return nil
}

// sound observes a world in which no store is damaged, and no key is lost.
func (tr *trial) sound() (state, error) {
	ctx, cancel := context.WithTimeout(tr.ctx, patience)
	defer cancel()
	now, damage := tr.observe(ctx, tr.look)
	if len(damage) > 0 {
		return now, fmt.Errorf("fsck finds damage: %s", damage)
	}
	for path, key := range tr.keysThatRemain {
		if string(contents(path)) != key {
			return now, fmt.Errorf("%s is lost", path)
		}
	}
	return now, nil
}

func (r *run) String() string {
	where := "after the end"
	if r.fault == timedKill {
		where = "after " + r.after.String()
	} else if r.struck != nil {
		where = fmt.Sprintf("at call %d, %s %s", r.at, r.struck.effect, strings.TrimPrefix(r.struck.path, r.disk.root))
	}
	return fmt.Sprintf("%s %s (exit %d, %.300q)", r.fault, where, r.exit, r.output)
}

func TestFaults(t *testing.T) {
	for _, f := range fixtures {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.must(t, f.script)
			fixture := snapshot(string(w))
			for _, s := range f.scenarios {
				t.Run(s.name, func(t *testing.T) {
					w := w
					if *every { // long enough to be worth a world of its own
						t.Parallel()
						w = newWorld(t)
						w.must(t, f.script)
					} else {
						require.NoError(t, fixture.restore(string(w)))
					}
					tr := newTrial(t, w, s)
					plans, failed := tr.plans(), map[string]bool{}
					for _, p := range plans {
						r := tr.run(t, p)
						// One report of each kind is enough.
						if err := tr.check(r); err != nil && !failed[fmt.Sprintf("%t %.20s", p.isPowerLoss(), err)] {
							failed[fmt.Sprintf("%t %.20s", p.isPowerLoss(), err)] = true
							t.Errorf("%s, %s: %v", s.name, r, err)
						}
					}
					t.Logf("%d calls, %d faults", len(tr.clean.calls), len(plans))
				})
			}
		})
	}
}

// The checks must notice a record that is durable before what it names.
func TestAMissingSyncIsNoticed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.must(t, project+`oxy vault init $W/vault; oxy agent start coder; cp $W/large new; edit a 1 one`)
	fixture := snapshot(string(w))
	for forgets, s := range map[string]scenario{
		"/packs":    {command: "oxy commit -m New"},
		"/store.db": {command: "oxy bookmark create topic"},
		"/keys/":    {command: "oxy agent start second"},
		"/chunks":   {setup: "oxy commit -m New", command: "oxy push", look: "oxy vault status --check"},
		"/repo/a":   {command: "oxy restore a"},
	} {
		require.NoError(t, fixture.restore(string(w)))
		tr := newTrial(t, w, s)
		p := plan{fault: losesAll, at: len(tr.clean.calls) * 2}
		assert.NoError(t, tr.check(tr.run(t, p)), s.command)
		p.forgets = forgets
		assert.Error(t, tr.check(tr.run(t, p)), s.command)
	}
}

func TestEveryWritingCommandHasAScenario(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var lines []string
	for _, f := range fixtures {
		for _, s := range f.scenarios {
			lines = append(lines, s.command+" ")
		}
	}
	var visit func(command string)
	visit = func(command string) {
		if slices.Contains(withoutScenario, strings.TrimPrefix(command, "oxy ")) {
			return
		}
		help := w.must(t, "cd /; "+command+" --help")
		if command == "oxy" || strings.Contains(help, "\nCommands:") {
			for sub := range strings.FieldsSeq(w.must(t, "cd /; oxy __complete"+command[len("oxy"):]+" ''")) {
				visit(command + " " + sub)
			}
		} else if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, command+" ") }) {
			t.Errorf("`%s` needs a scenario or, if it writes nothing, a place in withoutScenario", command)
		}
	}
	visit("oxy")
}
