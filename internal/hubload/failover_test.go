package hubload

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/hub/daemon"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/testserver"
)

func TestNoAcknowledgedPushIsLostWhenAReplicaIsKilled(t *testing.T) {
	const pushers, repositories, rounds = 200, 100, 4
	ctx := t.Context()
	o := Options{Dir: t.TempDir(), Database: testserver.Postgres(t)}
	o.Blobs, o.Credentials = testserver.S3(t)
	testenv.Program(t, "go")
	var err error
	o.Program, err = Build(ctx, o.Dir)
	require.NoError(t, err)

	// They start together, so both try to make the tables and the hub's keys.
	var replicas [2]*Replica
	started := make(chan error)
	for i := range replicas {
		go func() {
			var err error
			if replicas[i], err = Start(ctx, o); err == nil {
				t.Cleanup(func() { replicas[i].Kill() })
			}
			started <- err
		}()
	}
	require.NoError(t, errors.Join(<-started, <-started))
	victim, survivor := replicas[0], replicas[1]
	crowd, err := NewCrowd(ctx, pushers, repositories, victim, survivor)
	require.NoError(t, err)

	before, _ := victim.Requests()
	var begun atomic.Int32
	_, err = crowd.Push(ctx, rounds, func(push int) int {
		if begun.Add(1) == pushers*rounds/2 {
			victim.Kill()
		}
		if push%7 == 0 {
			return 100 << 10 // too large for an event, so it goes to S3
		}
		return SmallPush
	})
	logged, logErr := survivor.Errors()
	require.NoError(t, errors.Join(err, logErr), logged)
	answered, failed := victim.Requests()
	require.Greater(t, answered, before, "the victim took part")
	require.Positive(t, failed, "requests were cut off")

	// A new process remembers nothing, so whatever it shows is stored.
	survivor.Kill()
	successor, err := Start(ctx, o)
	require.NoError(t, err)
	defer successor.Kill()
	crowd.Use(successor)
	pushes, err := crowd.Verify(ctx)
	require.NoError(t, err)
	require.Equal(t, pushers*rounds, pushes)

	var replayed int64
	require.NoError(t, daemon.Monitor(ctx, crowd.pushers[0].client, launch.Monitor{URL: origin, Data: t.TempDir()},
		func(m launch.Monitored) { replayed = m.Size }))
	require.Greater(t, replayed, int64(pushes))

	crowd.repositories[0].acknowledged[1000] = [32]byte{}
	require.ErrorContains(t, crowd.verify(ctx, crowd.repositories[0]), "that were acknowledged", "a loss would be noticed")
}
