package main

import (
	"fmt"
	"slices"
	"strings"
)

// A row is one piece of work to measure. It may give several lines of the table.
type row struct {
	group, name string
	measure     func(*bench) []result
}

// rows run in this order, whatever order they were asked for in.
var rows = []row{
	{"speed", "library-commit", (*bench).libraryCommit},
	{"speed", "commit", (*bench).commit},
	{"speed", "status", (*bench).status},
	{"speed", "verify", (*bench).verify},
	{"speed", "memory-start", (*bench).memoryStart},
	{"speed", "agent-start", (*bench).agentStart},
	{"speed", "init", (*bench).initTree},
	{"speed", "fleet", (*bench).fleet},

	{"growth", "long-commit", (*bench).longCommit},
	{"growth", "long-log", (*bench).longLog},
	{"growth", "long-push", (*bench).longPush},
	{"growth", "revsets", (*bench).revsets},
	{"growth", "wide-commit", (*bench).wideCommit},
	{"growth", "wide-init", (*bench).wideInit},
	{"growth", "large-file", (*bench).largeFile},
	{"growth", "large-push", (*bench).largePush},
	{"growth", "commit-size", (*bench).commitSize},
	{"growth", "fight", (*bench).fight},

	{"sweep", "log", sweep("`oxy log` of the whole history", timeLog)},
	{"sweep", "log-path", sweep("`oxy log PATH`", timeLogPath)},
	{"sweep", "blame", sweep("`oxy blame` of a much-edited file", timeBlame)},
	{"sweep", "diff", sweep("`oxy diff` of one edit", timeDiff)},
	{"sweep", "show", sweep("`oxy show`", timeShow)},
	{"sweep", "switch", sweep("`oxy switch`, one file apart", timeSwitch)},
	{"sweep", "merge", sweep("`oxy merge`, one change on each side", timeMerge)},
	{"sweep", "undo", sweep("`oxy undo` of a commit", timeUndo)},
	{"sweep", "land", sweep("`oxy land`, one change on each side", timeLand)},
	{"sweep", "agent-sync", sweep("`oxy agent sync`, one change on each side", timeAgentSync)},
	{"sweep", "agent-list", sweep("`oxy agent list`, which also tries each merge", timeAgentList)},
	{"sweep", "agent-drop", slowSweep("`oxy agent drop`", timeAgentDrop)},
	{"sweep", "fsck", slowSweep("`oxy fsck`", timeFsck)},
	{"sweep", "gc", slowSweep("`oxy gc`", timeGC)},
	{"sweep", "beside-status", besideGit("`oxy status` in a git checkout", timeStatus)},
	{"sweep", "beside-land", besideGit("`oxy land --fold` in a git checkout, with its git commit", timeLandAsOne)},

	{"shapes", "shapes", (*bench).shapes},

	{"git", "git-import", (*bench).gitImport},
	{"git", "git-trees", (*bench).gitTrees},
	{"git", "git-merges", (*bench).gitMerges},
	{"git", "git-size", (*bench).gitSize},
	{"git", "git-blame", (*bench).gitBlame},
	{"git", "git-commands", (*bench).gitCommands},
	{"git", "git-reads", (*bench).gitReads},

	{"web", "web-signed", (*bench).busyPages},
	{"web", "web-imported", (*bench).importedPages},

	{"remote", "first-push", (*bench).firstPush},
	{"remote", "small-push", (*bench).smallPush},
	{"remote", "clone", (*bench).clone},
	{"remote", "plain-clone", (*bench).plainClone},

	{"hub", "hub-embedded", (*bench).hubEmbedded},
	{"hub", "hub-replicas", (*bench).hubReplicas},
}

func (r row) answersTo(name string) bool { return name == "all" || name == r.group || name == r.name }

func chooseRows(names []string) ([]row, error) {
	for _, name := range names {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.answersTo(name) }) {
			return nil, fmt.Errorf("there is no row %q: choose from\n%s", name, rowNames())
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.ContainsFunc(names, r.answersTo) }), nil
}

// rowNames lists each group on a line.
func rowNames() string {
	var list strings.Builder
	for i, r := range rows {
		if i == 0 || r.group != rows[i-1].group {
			list.WriteString("\n" + r.group + ":")
		}
		list.WriteString(" " + r.name)
	}
	return strings.TrimSpace(list.String())
}
