package main

import (
	"context"
	"runtime/pprof"
	"slices"
	"time"
)

// idle is long enough for Oxygen to close its store, so that each call pays to open it.
const idle = 10 * time.Millisecond

// A contender is one way to do a row's work.
type contender struct {
	name string
	// once prepares the work, times it, and checks its effect. It is nil for a peer that is missing.
	once func() time.Duration
}

// A timing is how long a contender took, or zero if it is missing.
type timing struct {
	name    string
	elapsed time.Duration
}

// race returns each contender's median. They run in turn, and each round starts
// with another. The first round only warms caches.
func (b *bench) race(reps int, contenders ...contender) []timing {
	b.rest()
	samples := make([][]time.Duration, len(contenders))
	for round := range reps + 1 {
		for turn := range contenders {
			if i := (round + turn) % len(contenders); contenders[i].once != nil {
				samples[i] = append(samples[i], contenders[i].once())
			}
		}
	}
	timings := make([]timing, len(contenders))
	for i, c := range contenders {
		timings[i].name = c.name
		if c.once != nil {
			timings[i].elapsed = median(samples[i][1:])
		}
	}
	return timings
}

func median(samples []time.Duration) time.Duration {
	slices.Sort(samples)
	return (samples[(len(samples)-1)/2] + samples[len(samples)/2]) / 2
}

// timed first writes out dirty pages, so that nobody's sync pays for another's writes.
func (b *bench) timed(work func()) (elapsed time.Duration) {
	flushDisks()
	time.Sleep(idle)
	pprof.Do(b.ctx, pprof.Labels("phase", "timed"), func(context.Context) {
		start := time.Now()
		work()
		elapsed = time.Since(start)
	})
	return elapsed
}

// entrant makes a contender of a tool, which works in the checkout that find gives it.
func entrant(t *tool, find func(*tool) *checkout, once func(*checkout) time.Duration) contender {
	if t.missing() {
		return contender{name: t.name}
	}
	c := find(t)
	return contender{t.name, func() time.Duration { return once(c) }}
}

// raceTools gives the same work to each tool.
func (b *bench) raceTools(reps int, find func(*tool) *checkout, once func(*checkout) time.Duration, tools ...*tool) []timing {
	var contenders []contender
	for _, t := range tools {
		contenders = append(contenders, entrant(t, find, once))
	}
	return b.race(reps, contenders...)
}
