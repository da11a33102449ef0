package translog_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/translog"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// Replicas take turns, roll back, restart and publish late. Clients must see
// the states as of the last checkpoint, and the monitor must find no fault.
func TestAgainstModel(t *testing.T) {
	testenv.Checks(t, 25)
	rapid.Check(t, func(t *rapid.T) {
		ctx, db := context.Background(), kvtest.Memory()
		replicas := []*hub{newHub(t, db), newHub(t, db)}
		watcher := newMonitor(kvtest.Memory(), replicas[0], "")
		replica := rapid.Custom(func(t *rapid.T) *hub { return replicas[rapid.IntRange(0, 1).Draw(t, "replica")] })
		who := rapid.IntRange(0, 40)
		batch := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) translog.Change {
			return change(who.Draw(t, "who"), rapid.StringN(0, 4, -1).Draw(t, "state"))
		}), 0, 120)
		type state struct {
			version uint64
			data    string
		}
		latest, shown := map[transparency.Subject]state{}, map[transparency.Subject]state{}
		var size, shownSize int64
		pins := []transparency.Pin{firstContact}
		replicas[0].commit()

		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				list := batch.Draw(t, "batch")
				for _, c := range list {
					latest[c.Subject] = state{latest[c.Subject].version + 1, string(c.State)}
				}
				size += int64(len(list))
				require.Equal(t, size, replica.Draw(t, "at").append(list...))
			},
			"roll back": func(t *rapid.T) {
				abandon := errors.New("abandoned")
				require.Equal(t, abandon, db.Update(ctx, func(tx kv.Writer) error {
					must(replica.Draw(t, "at").log.Append(tx, batch.Draw(t, "batch")...))
					return abandon
				}))
			},
			"restart": func(t *rapid.T) { replicas[1] = newHub(t, db) },
			"publish": func(t *rapid.T) {
				require.NoError(t, replica.Draw(t, "at").publisher.Publish(ctx))
				shown, shownSize = maps.Clone(latest), size
			},
			"read": func(t *rapid.T) {
				subjects := rapid.SliceOfN(rapid.Map(who, account), 0, 5).Draw(t, "subjects")
				result := replica.Draw(t, "at").read(rapid.SampledFrom(pins).Draw(t, "pin"), subjects...)
				require.Equal(t, shownSize, result.Size)
				for i, subject := range subjects {
					require.Equal(t, shown[subject], state{result.States[i].Version, string(result.States[i].Data)})
				}
				var stored transparency.Pin
				require.NoError(t, stored.UnmarshalBinary(must(result.Pin.MarshalBinary())))
				pins = append(pins, must(stored.Advance(result)), must(pins[len(pins)-1].Advance(result)))
			},
			"monitor": func(t *rapid.T) { require.Equal(t, shownSize, must(watcher.Poll(ctx))) },
		})
	})
}

func TestLongLogStaysSmall(t *testing.T) {
	const subjects, rounds = 200, 25
	engine := new(kvtest.Engine)
	db := kv.New(engine)
	h := newHub(t, db)
	h.commit(changes(subjects, "first")...)
	pin := h.read(firstContact, account(0)).Pin
	for range 10 {
		h.commit(changes(subjects-1, "warming up")...)
	}
	before := int(engine.Bytes.Load())
	for round := range rounds {
		h.commit(changes(subjects-1, fmt.Sprint("round ", round))...)
	}
	require.Less(t, (int(engine.Bytes.Load())-before)/(rounds*subjects), 150, "bytes for each change")

	engine.Reads.Store(0)
	engine.Writes.Store(0)
	h.append(changes(32, "unpublished")...)
	require.EqualValues(t, 1, engine.Reads.Load(), "a warm replica reads only the head")
	require.LessOrEqual(t, engine.Writes.Load(), int64(32+4))

	// A new replica has only what pruning left, and a monitor needs two pages.
	cold := newHub(t, db)
	states := cold.read(pin, account(0), account(subjects-1), account(subjects)).States
	require.Equal(t, []transparency.State{{Version: 36, Data: []byte("round 24")}, {Version: 1, Data: []byte("first")}, {}}, states)
	require.EqualValues(t, subjects+35*(subjects-1), must(newMonitor(kvtest.Memory(), cold, "").Poll(t.Context())))
}

func TestLeavesHoldNoNamesOrStates(t *testing.T) {
	h := newHub(t, kvtest.Memory())
	h.commit(change(1, "secret"), change(1, "secret"))
	data := must(h.Leaves(t.Context(), 0, 2))
	require.NotContains(t, string(data), "secret")
	require.NotContains(t, string(data), "person")
	var page wire.Page
	require.NoError(t, wire.Decode("page", data, &page))
	first, second := must(wire.ParseLeaf(page.Leaves[0])).Entry, must(wire.ParseLeaf(page.Leaves[1])).Entry
	require.Equal(t, first.Position, second.Position)
	require.NotEqual(t, first.Commitment, second.Commitment)
	require.NotContains(t, string(h.bundle(firstContact, account(2))), "secret", "a proof of absence ends at a neighbour")
}

func TestBadRequests(t *testing.T) {
	h := newHub(t, kvtest.Memory())
	_, err := h.Prove(t.Context(), nil)
	require.ErrorIs(t, err, translog.ErrNotPublished)
	h.commit(changes(3, strings.Repeat("x", transparency.MaxState))...)
	h.append(change(1, "not cosigned"))
	require.ErrorContains(t, h.publisher.Await(t.Context(), 5), "has not committed")
	h.append(change(1, "not cosigned"))

	for _, sizes := range [][]int64{{0}, {-1}, slices.Repeat([]int64{1}, 17)} {
		_, err := h.Prove(t.Context(), sizes)
		require.ErrorIs(t, err, translog.ErrBadRequest)
	}
	for _, span := range [][2]int64{{-1, 2}, {2, 2}, {0, 5}, {3, 1}} {
		_, err := h.Leaves(t.Context(), span[0], span[1])
		require.ErrorIs(t, err, translog.ErrBadRequest)
	}
	require.NoError(t, h.db.Update(t.Context(), func(tx kv.Writer) error {
		_, err := h.log.Append(tx, change(1, strings.Repeat("x", transparency.MaxState+1)))
		require.ErrorIs(t, err, translog.ErrBadRequest)
		_, err = h.log.Prove(tx, nil, make([]transparency.Subject, transparency.MaxSubjects+1)...)
		require.ErrorIs(t, err, translog.ErrBadRequest)
		_, err = must(translog.New(logName, [32]byte{7})).Append(tx, change(1, "x"))
		require.ErrorContains(t, err, "give the name and key that made it")
		return nil
	}))
	for _, name := range []string{"", "a b", "a+b", "a\n"} {
		_, err = translog.New(name, logSeed)
		require.Error(t, err)
	}
	_, err = translog.New(logName, [32]byte{})
	require.Error(t, err)
}

func TestDamagedStorageIsNamed(t *testing.T) {
	db := kvtest.Memory()
	newHub(t, db).commit(changes(40, "state")...)
	var everyone []transparency.Subject
	for n := range 40 {
		everyone = append(everyone, account(n))
	}
	var entries []kv.Entry
	require.NoError(t, db.View(t.Context(), func(r kv.Reader) error {
		entries = append(must(r.Scan(kv.Range{Prefix: "log/map/"})), must(r.Scan(kv.Range{Prefix: "log/tile/"}))...)
		return nil
	}))
	require.Len(t, entries, 40+2)
	for _, entry := range entries {
		require.ErrorIs(t, db.Update(t.Context(), func(tx kv.Writer) error {
			tx.Delete(entry.Key)
			_, err := newLog().Prove(tx, []int64{3, 19}, everyone...)
			return err
		}), translog.ErrDamaged, "%q", entry.Key)
	}
}

// A signature must wait for a commit that readers can see before it is durable.
func TestNothingIsSignedBeforeItIsDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := &slowSync{Engine: new(kvtest.Engine), synced: make(chan struct{})}
		var asked atomic.Int64
		h := newHubWith(t, kv.New(engine), trustIn(1, 1), hooked{newWitness(0, kvtest.Memory()), func(context.Context) error {
			asked.Add(1)
			return nil
		}})
		go h.append(change(0, "state"))
		synctest.Wait()
		published := make(chan error)
		go func() { published <- h.publisher.Publish(t.Context()) }()
		synctest.Wait()
		early := asked.Load()
		close(engine.synced)
		require.NoError(t, <-published)
		require.Zero(t, early)
		require.EqualValues(t, 1, h.read(firstContact).Size)
	})
}

// slowSync shows a commit to readers, and then holds its writer until synced is closed.
type slowSync struct {
	kv.Engine
	synced chan struct{}
}

type slowCommit struct {
	kv.Transaction
	synced chan struct{}
}

func (e *slowSync) Write(ctx context.Context) (kv.Transaction, error) {
	tx, err := e.Engine.Write(ctx)
	return slowCommit{tx, e.synced}, err
}

func (c slowCommit) End() {
	c.Transaction.End()
	<-c.synced
}
