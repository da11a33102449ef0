// Bench times Oxygen against git and jj, and prints a Markdown table.
//
//	go run ./internal/bench [flags] [TREE]
//
// TREE is any directory or git checkout, by default Go's own src. It is copied,
// and never changed. -rows takes the names of rows, or of their groups:
//
//	speed   the headline ratios against the peers (the default)
//	growth  time, memory and space on large inputs
//	sweep   every other command beside git's counterpart
//	shapes  awkward files, trees and histories, through every command, at two sizes and beside git
//	git     an import of the history that -git names: its speed, size and faithfulness
//	web     every web page, on that import and on a long history by many agents
//	remote  encrypted pushes and clones of that history, beside git-remote-gcrypt
//	hub     many pushers on one hub, with each kind of storage; needs PostgreSQL and MinIO
//
// Every tool gets its own copy of the tree and the same edits. The peers have
// their default settings, without automatic maintenance; Oxygen always signs
// and syncs. Contenders take turns, after one run that warms the caches, and
// each timed command is checked for its effect. A miss is not a failure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"
	"time"
)

// options say what to measure, and at what size.
type options struct {
	tree, oxy     string
	scratch, keep string
	profile       string
	rows          string

	gitDir, blamePath string
	verbose, widen    bool

	reps, slowReps int
	// settle is how long new files rest, so that no tool distrusts their timestamps.
	settle time.Duration

	history                 int
	agents, commits         int
	peerPercent             int
	fewChanges, manyChanges int
	fewFiles, manyFiles     int
	largeFileMB             int
	smallCommits, rounds    int
	pushers, pushes         int
	shapePercent            int
	shapeNames              string
}

func main() {
	log.SetFlags(0)
	launchIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, parseFlags(), os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() options {
	o := options{fewChanges: 1000, fewFiles: 5000, smallCommits: 1000}
	flag.StringVar(&o.rows, "rows", "speed", "rows or groups to run, with commas between, or all:\n"+rowNames())
	flag.StringVar(&o.oxy, "oxy", "", "the oxy `program` (default: built from this checkout)")
	flag.StringVar(&o.scratch, "scratch", "", "where to work: a `directory` on the disk to measure (default: the temporary one)")
	flag.StringVar(&o.keep, "keep", "", "a `directory` in which to keep the large fixtures for later runs; empty it when the format changes")
	flag.StringVar(&o.profile, "cpuprofile", "", "write a profile of the library to this `file`; pprof -tagfocus=timed leaves out the set-up")
	flag.StringVar(&o.gitDir, "git", "", "the `repository` whose HEAD the git rows import (default: a short history of the tree)")
	flag.StringVar(&o.blamePath, "blame", "", "the `file` for git-blame (default: the one that changed most of late)")
	flag.BoolVar(&o.widen, "wide", false, "first multiply the tree's typical files to as many as -files")
	flag.BoolVar(&o.verbose, "v", false, "name each file that git-merges counts against Oxygen, and list each step of each shape")
	flag.IntVar(&o.reps, "reps", 31, "repetitions of quick work")
	flag.IntVar(&o.slowReps, "slow-reps", 5, "repetitions of work on a whole tree or history")
	flag.DurationVar(&o.settle, "settle", 6*time.Second, "how long to rest after writing or deleting a tree")
	flag.IntVar(&o.history, "history", 500, "changes for verify and the sweep")
	flag.IntVar(&o.agents, "agents", 50, "agents that commit at once")
	flag.IntVar(&o.commits, "commits", 100, "commits by each of them")
	flag.IntVar(&o.peerPercent, "peer-percent", 10, "the share of those commits that git makes; its time is scaled up")
	flag.IntVar(&o.manyChanges, "changes", 100_000, "changes in the long history")
	flag.IntVar(&o.manyFiles, "files", 100_000, "files in the wide tree")
	flag.IntVar(&o.largeFileMB, "large-file", 2048, "megabytes in the large file")
	flag.IntVar(&o.rounds, "rounds", 200, "rounds of the fight")
	flag.IntVar(&o.pushers, "pushers", 200, "clients that push to a hub at once, each to its own repository")
	flag.IntVar(&o.pushes, "pushes", 50, "small pushes by each of them")
	flag.IntVar(&o.shapePercent, "shape-percent", 100, "the size of each shape, against its usual one")
	flag.StringVar(&o.shapeNames, "shapes", "", "the shapes to run, with commas between (default: all):\n"+shapeNames())
	flag.Parse()
	if flag.NArg() > 1 {
		log.Fatal("give one tree, after the flags")
	}
	o.tree = flag.Arg(0)
	return o
}

// run goes on past a row that fails, and returns all the failures.
func run(ctx context.Context, o options, out io.Writer) (err error) {
	chosen, err := chooseRows(strings.Split(o.rows, ","))
	if err != nil {
		return err
	}
	if min(o.reps, o.slowReps, o.history, o.agents, o.commits, o.peerPercent, o.manyChanges, o.manyFiles, o.largeFileMB, o.rounds/4, o.pushers, o.pushes) < 1 {
		return errors.New("every count must be positive, and a fight needs four rounds")
	}
	if o.scratch, err = os.MkdirTemp(o.scratch, "oxy-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.scratch)) }()
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	var b *bench
	if err := attempt(func() { b = newBench(ctx, o); b.printHeading(out) }); err != nil {
		return err
	}
	for _, r := range chosen {
		results, failure := b.runRow(r)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if failure != nil {
			results = []result{{work: "See the error below", verdict: failed}}
			err = errors.Join(err, fmt.Errorf("%s: %w", r.name, failure))
		}
		for _, result := range results {
			result.print(out, r.name)
		}
	}
	return err
}
