package translog_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/kv/kvtest"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/translog"
	"github.com/oxygen-vcs/oxy/internal/translog/monitor"
	"github.com/oxygen-vcs/oxy/internal/translog/witness"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

const (
	logName = "hub.test"
	maxAge  = 10 * time.Minute
)

var logSeed = [32]byte{1}

// A hub is one replica of an honest log. It is a monitor.Source.
type hub struct {
	t         require.TestingT
	db        *kv.DB
	log       *translog.Log
	trust     *transparency.Trust
	publisher *translog.Publisher
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newLog() *translog.Log { return must(translog.New(logName, logSeed)) }

func newWitness(n int, db *kv.DB) *witness.Witness {
	return must(witness.New(fmt.Sprint("witness.test/", n), [32]byte{2, byte(n)}, db, newLog().Key()))
}

func trustIn(quorum, witnesses int) *transparency.Trust {
	var keys []string
	for n := range witnesses {
		keys = append(keys, newWitness(n, nil).Key())
	}
	return must(transparency.NewTrust(newLog().Key(), transparency.TrustOptions{WitnessKeys: keys, Quorum: quorum, MaxAge: maxAge}))
}

// newHub has a built-in witness, which shares its storage and so goes along with any fork.
func newHub(t require.TestingT, db *kv.DB) *hub {
	return newHubWith(t, db, trustIn(1, 1), newWitness(0, db))
}

func newHubWith(t require.TestingT, db *kv.DB, trust *transparency.Trust, cosigners ...witness.Cosigner) *hub {
	log := newLog()
	return &hub{t, db, log, trust, must(translog.NewPublisher(log, db, trust, cosigners...))}
}

func (h *hub) fork() *hub { return newHub(h.t, kvtest.Clone(h.db)) }

func account(n int) transparency.Subject {
	return transparency.Subject{Kind: "account", Name: fmt.Sprint("person-", n)}
}

func change(n int, state string) translog.Change {
	return translog.Change{Subject: account(n), State: []byte(state)}
}

// changes gives the same state to the first count accounts.
func changes(count int, state string) (list []translog.Change) {
	for n := range count {
		list = append(list, change(n, state))
	}
	return list
}

func (h *hub) append(list ...translog.Change) (size int64) {
	require.NoError(h.t, h.db.Update(context.Background(), func(tx kv.Writer) (err error) {
		size, err = h.log.Append(tx, list...)
		return err
	}))
	return size
}

func (h *hub) commit(list ...translog.Change) {
	require.NoError(h.t, h.publisher.Await(context.Background(), h.append(list...)))
}

func (h *hub) view(ctx context.Context, read func(kv.Reader) ([]byte, error)) (data []byte, err error) {
	err = h.db.View(ctx, func(r kv.Reader) error {
		data, err = read(r)
		return err
	})
	return data, err
}

func (h *hub) Prove(ctx context.Context, sizes []int64) ([]byte, error) {
	return h.view(ctx, func(r kv.Reader) ([]byte, error) { return h.log.Prove(r, sizes) })
}

func (h *hub) Leaves(ctx context.Context, from, size int64) ([]byte, error) {
	return h.view(ctx, func(r kv.Reader) ([]byte, error) { return h.log.Leaves(r, from, size) })
}

func (h *hub) bundle(pin transparency.Pin, subjects ...transparency.Subject) []byte {
	bundle, err := h.view(context.Background(), func(r kv.Reader) ([]byte, error) { return h.log.Prove(r, pin.Sizes(), subjects...) })
	require.NoError(h.t, err)
	return bundle
}

func (h *hub) ask(pin transparency.Pin, subjects ...transparency.Subject) (*transparency.Result, error) {
	return h.trust.Verify(h.bundle(pin, subjects...), pin, time.Now(), subjects...)
}

func (h *hub) read(pin transparency.Pin, subjects ...transparency.Subject) *transparency.Result {
	result, err := h.ask(pin, subjects...)
	require.NoError(h.t, err)
	return result
}

var firstContact transparency.Pin

func newMonitor(db *kv.DB, source monitor.Source, evidenceDir string) *monitor.Monitor {
	return must(monitor.New(trustIn(1, 1), db, source, monitor.Options{EvidenceDir: evidenceDir}))
}

// convicts checks an error's evidence with nothing but the log's key.
func convicts(t *testing.T, err error, fault transparency.Fault, size int64) {
	t.Helper()
	require.ErrorIs(t, err, transparency.ErrUnverified)
	evidence := transparency.EvidenceOf(err)
	require.NotNil(t, evidence, "%v", err)
	finding, err := transparency.CheckEvidence(newLog().Key(), evidence)
	require.NoError(t, err)
	require.Equal(t, fault, finding.Fault)
	require.Equal(t, size, finding.Size)
	require.Contains(t, finding.String(), logName)

	_, err = transparency.CheckEvidence(must(translog.New(logName, [32]byte{9})).Key(), evidence)
	require.ErrorIs(t, err, transparency.ErrNoEvidence)
}
