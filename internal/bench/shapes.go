package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// A shape is an awkward input, and the steps that meet it.
type shape struct {
	name, work string
	size       int
	run        func(t *trial, n int)
}

// The usual sizes keep the row short. -shape-percent scales them.
var shapes = []shape{
	{"lines", "A file of %d lines", 1_000_000, text(numberedLine, atThird(1, numberedLine), atThird(2, numberedLine))},
	{"equal", "%d equal lines", 1_000_000, text(equalLine, atThird(1, equalLine), atThird(2, equalLine))},
	{"long", "One line of %d bytes", 50_000_000, longLine},
	{"reformat", "%d lines, reformatted against edits of one in 100", 1_000_000, text(numberedLine, every(1, "\t", numberedLine), every(100, "//", numberedLine))},
	{"hunks", "%d lines, with edits of one in 4 against one in 6", 50_000, text(numberedLine, every(4, "\t", numberedLine), every(6, "//", numberedLine))},
	{"rounds", "%d lines, in conflict as a whole and then twice at one in 4", 20_000, rounds},
	{"shuffled", "%d lines, shuffled against reversed", 50_000, text(numberedLine, shuffledLine, reversedLine)},
	{"few", "%d lines of three kinds, with edits on both sides", 100_000, text(fewLine, every(50, "\t", fewLine), every(70, "//", fewLine))},
	{"renames", "%d renames", 10_000, moves(spreadPath, "")},
	{"edited-renames", "%d renames with edits", 10_000, moves(spreadPath, "an edit\n")},
	{"flat", "%d files in one directory", 5000, flat},
	{"deep", "Paths %d directories deep", 400, deep},
	{"chain", "A chain of %d changes to one line", 4000, chain},
	{"refold", "A chain of %d changes, recorded again after a fold", 1000, refold},
	{"open", "%d commits beside an open conflict", 1000, open},
	{"sessions", "%d live sessions", 1000, sessions},
	{"rivals", "%d agents in conflict on one line", 200, rivals},
}

func shapeNames() string {
	var names []string
	for _, s := range shapes {
		names = append(names, s.name)
	}
	return strings.Join(names, " ")
}

// A liner gives line i of n.
type liner func(i, n int) string

func numberedLine(i, _ int) string { return fmt.Sprint("value[", i, "] = ", i*7919%1000, ";") }
func equalLine(_, _ int) string    { return "0, 0, 0, 0," }
func reversedLine(i, n int) string { return numberedLine(n-1-i, n) }
func shuffledLine(i, n int) string { return numberedLine(i*7919%n, n) }
func fewLine(i, _ int) string {
	return [...]string{"{", "}", ""}[rand.NewPCG(uint64(i), 1).Uint64()%3]
}

// every puts a prefix on one line in so many.
func every(period int, prefix string, line liner) liner {
	return func(i, n int) string {
		if i%period == 0 {
			return prefix + line(i, n)
		}
		return line(i, n)
	}
}

// atThird edits the line that ends a third of the file.
func atThird(third int, line liner) liner {
	return func(i, n int) string {
		if i == third*n/3 {
			return "edited"
		}
		return line(i, n)
	}
}

func (line liner) text(n int) []byte {
	var text bytes.Buffer
	for i := range n {
		text.WriteString(line(i, n) + "\n")
	}
	return text.Bytes()
}

const shapeFile = "file.txt"

func put(dir, path string, data []byte) {
	path = filepath.Join(dir, path)
	check(os.MkdirAll(filepath.Dir(path), 0o777))
	check(os.WriteFile(path, data, 0o666))
}

func text(base, ours, theirs liner) func(*trial, int) {
	return func(t *trial, n int) {
		write := func(line liner) func(string) { return func(dir string) { put(dir, shapeFile, line.text(n)) } }
		t.diverge(shapeFile, write(base), write(ours), write(theirs))
	}
}

func longLine(t *trial, n int) {
	write := func(at int) func(string) {
		return func(dir string) {
			line := bytes.ReplaceAll(liner(numberedLine).text(n/16+1), []byte("\n"), []byte("   "))[:n]
			line[at] = '#'
			put(dir, shapeFile, line)
		}
	}
	t.diverge(shapeFile, write(0), write(n/3), write(n/2))
}

func spreadPath(i int) string { return fmt.Sprintf("part%d/file%d.txt", i/100, i) }

func smallFile(i int, more string) []byte {
	return append(liner(func(k, _ int) string { return numberedLine(i*10+k, 0) }).text(10), more...)
}

// moves has one side move every file, while the other edits one in ten.
func moves(path func(int) string, more string) func(*trial, int) {
	return func(t *trial, n int) {
		t.diverge("new/"+path(0), func(dir string) {
			for i := range n {
				put(dir, "old/"+path(i), smallFile(i, ""))
			}
		}, func(dir string) {
			check(os.Rename(filepath.Join(dir, "old"), filepath.Join(dir, "new")))
			for i := 0; i < n && more != ""; i++ {
				put(dir, "new/"+path(i), smallFile(i, more))
			}
		}, func(dir string) {
			for i := 0; i < n; i += 10 {
				put(dir, "old/"+path(i), append([]byte("a heading\n"), smallFile(i, "")...))
			}
		})
	}
}

// edits has both sides append to some files, and so conflict in a few.
func (t *trial) edits(n int, path func(int) string) {
	write := func(period int, more string) func(string) {
		return func(dir string) {
			for i := 0; i < n; i += period {
				put(dir, path(i), smallFile(i, more))
			}
		}
	}
	t.diverge(path(0), write(1, ""), write(4, "ours\n"), write(5, "theirs\n"))
}

func flat(t *trial, n int) { t.edits(n, func(i int) string { return fmt.Sprintf("file%d.txt", i) }) }

// deep has 100 files at the end of one path, so that the input grows with the depth alone.
func deep(t *trial, n int) {
	t.edits(100, func(i int) string { return fmt.Sprintf("%sfile%d.txt", strings.Repeat("d/", n), i) })
}

// diverge commits a base, and then edits on the first bookmark and in an agent. It goes on through every command.
func (t *trial) diverge(path string, base, ours, theirs func(dir string)) {
	const commit, gitCommit = "commit -q -m Work", "add -A; commit -q -m Work"
	agent := t.dir + "-agent"
	base(t.dir)
	t.write("the first commit", t.dir, commit, gitCommit)
	t.write("agent start", t.dir, "agent start side --dir $1", "worktree add -b side $1", agent)
	ours(t.dir)
	t.read("status", t.dir, "status", "status")
	expectPatch(t.read("diff", t.dir, "diff", "diff"), t.isGit())
	t.write("commit", t.dir, commit, gitCommit)
	t.inspect(path)
	theirs(agent)
	t.write("commit", agent, commit, gitCommit)
	t.read("agent list", t.dir, "agent list", "")
	t.resolve(agent, t.write("sync", agent, "agent sync", "!merge --no-edit main"))
	t.conclude(path)
}

func expectPatch(used usage, mayBeEmpty bool) {
	expect(used.Stopped || mayBeEmpty || strings.Contains(used.Printed, "diff --git"), "no patch in %q", used.Printed)
}

func (t *trial) inspect(path string) {
	expectPatch(t.read("show", t.dir, "show", "show"), false)
	t.read("blame", t.dir, "blame $1", "blame $1", path)
	t.read("log", t.dir, "log $1", "log --follow $1", path)
}

// resolve ends the conflicts that a merge has left.
func (t *trial) resolve(dir string, merge usage) {
	if merge.conflicts() {
		t.read("status in conflict", dir, "status", "status")
		t.write("resolve", dir, "resolve --take side", "checkout -q --ours .; commit -q -a -m Resolve")
	}
}

// conclude lands the agent both ways, takes that back, and copies the repository.
func (t *trial) conclude(path string) {
	const source = "side"
	t.write("land", t.dir, "land $1", "merge -q --no-ff --no-edit $1", source)
	t.read("blame after land", t.dir, "blame $1", "blame $1", path)
	t.write("undo", t.dir, "undo", "reset -q --hard HEAD~")
	t.write("land --fold", t.dir, "land --fold $1", "merge -q --squash $1; commit -q --allow-empty -m Fold", source)
	t.read("blame after fold", t.dir, "blame $1", "", path)
	t.write("revert", t.dir, "revert $1", "revert -n $1; commit -q --allow-empty -m Revert", t.latestID())
	t.upkeep(path)
}

func (t *trial) upkeep(path string) {
	remote, clone := t.dir+"-remote", t.dir+"-clone"
	t.read("fsck", t.dir, "fsck", "fsck")
	t.write("gc", t.dir, "gc", "gc -q")
	t.run(t.either("vault init $1", "init --bare -b main $1"), remote)
	t.write("push", t.dir, "push", "push -q $1 main", remote)
	t.write("clone", t.dir, "clone $1 $2", "clone -q --no-local $1 $2", remote, clone)
	expect(digest(filepath.Join(t.dir, path)) == digest(filepath.Join(clone, path)), "%s was cloned with other bytes", path)
}

func disputedLine(version string) []byte { return []byte("before\n" + version + "\nafter\n") }

// chain has each change rewrite the line that the last one wrote, against one rival.
func chain(t *trial, n int) {
	put(t.dir, shapeFile, disputedLine("first"))
	t.run(t.either(t.commit, "add -A; commit -m $1"), "Add")
	agent := t.dir + "-agent"
	t.run(t.startAgent, "side", agent)
	if t.isGit() {
		t.importCommits(n, func(i int) (string, string, []byte) { return "side", shapeFile, disputedLine(fmt.Sprint(i)) })
		t.run("-C $1 reset --hard", agent)
	} else {
		t.inLibrary(func(repo *oxygen.Repo) {
			s := must(repo.Agent(t.b.ctx, "side"))
			t.timeCall("the commits", func() {
				for i := range n {
					t.commitText(s, shapeFile, disputedLine(fmt.Sprint(i)))
				}
			})
		})
	}
	put(t.dir, shapeFile, disputedLine("rival"))
	t.run(t.commit, "Rival")
	t.read("log", agent, "log $1", "log $1", shapeFile)
	t.read("blame", agent, "blame $1", "blame $1", shapeFile)
	t.read("agent list", t.dir, "agent list", "")
	expect(t.write("sync", agent, "agent sync", "!merge --no-edit main").conflicts(), "the chain met no conflict")
	t.read("status in conflict", agent, "status", "status")
	put(agent, shapeFile, disputedLine("resolved"))
	t.write("resolve", agent, "commit -m Resolve", "commit -a -m Resolve")
	t.conclude(shapeFile)
}

// refold folds the first of a chain of changes, so that all the others are recorded again.
func refold(t *trial, n int) {
	if t.isGit() {
		return
	}
	put(t.dir, shapeFile, disputedLine("first"))
	t.run(t.commit, "Add")
	agent := t.dir + "-agent"
	t.run(t.startAgent, "side", agent)
	commits := func(from, to int) {
		t.inLibrary(func(repo *oxygen.Repo) {
			s := must(repo.Agent(t.b.ctx, "side"))
			for i := from; i < to; i++ {
				t.commitText(s, shapeFile, disputedLine(fmt.Sprint(i)))
			}
		})
	}
	commits(0, 2)
	t.run("land --fold side")
	commits(2, n)
	t.write("sync", agent, "agent sync", "")
	t.conclude(shapeFile)
}

// open goes on committing to a file that has a conflict elsewhere.
func open(t *trial, n int) {
	if t.isGit() {
		return
	}
	write := func(dir, version string) {
		put(dir, shapeFile, append(disputedLine(version), "counter\n"...))
		t.run("-C $1 commit -m Work", dir)
	}
	agent := t.dir + "-agent"
	write(t.dir, "first")
	t.run(t.startAgent, "side", agent)
	write(t.dir, "ours")
	write(agent, "theirs")
	expectText(t.run("-C $1 agent sync", agent), "conflict")
	marked := must(os.ReadFile(filepath.Join(agent, shapeFile)))
	t.inLibrary(func(repo *oxygen.Repo) {
		s := must(repo.Agent(t.b.ctx, "side"))
		t.timeCall("the commits", func() {
			for i := range n {
				t.commitText(s, shapeFile, fmt.Appendln(slices.Clip(marked), i))
			}
		})
	})
	t.resolve(agent, t.read("status in conflict", agent, "status", ""))
	t.conclude(shapeFile)
}

// rounds resolves a conflict over a whole file, and then one in each of many places, twice.
func rounds(t *trial, n int) {
	agent := t.dir + "-agent"
	commit := func(dir string, line liner) {
		put(dir, shapeFile, line.text(n))
		t.write("commit", dir, "commit -m Work", "add -A; commit -m Work")
	}
	commit(t.dir, numberedLine)
	t.run(t.startAgent, "side", agent)
	for _, period := range []int{1, 4, 4} {
		t.write("land", t.dir, oxyDialect.land, gitDialect.land, "side")
		base := strings.Split(string(must(os.ReadFile(filepath.Join(t.dir, shapeFile)))), "\n")
		current := func(i, _ int) string { return base[i] }
		commit(t.dir, every(period, "\t", current))
		commit(agent, every(4, "//", current))
		t.resolve(agent, t.write("sync", agent, "agent sync", "!merge --no-edit main"))
	}
	t.conclude(shapeFile)
}

// importCommits gives git commits of one file each, on branches that start from main.
func (t *trial) importCommits(n int, commit func(i int) (branch, path string, text []byte)) {
	var stream bytes.Buffer
	last := ""
	for i := range n {
		branch, path, text := commit(i)
		fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter %s <%s> %d +0000\ndata 4\nWork\n", branch, ownerName, ownerEmail, time.Now().Unix())
		if branch != last {
			stream.WriteString("from refs/heads/main\n")
		}
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(text), text)
		last = branch
	}
	cmd := t.commands("fast-import --quiet")[0]
	cmd.Stdin = &stream
	output(cmd)
}

// inLibrary opens the repository for as long as work runs.
func (t *trial) inLibrary(work func(*oxygen.Repo)) {
	repo := must(oxygen.Open(t.b.ctx, t.dir, oxygen.Options{Home: t.b.home}))
	defer func() { check(repo.Close()) }()
	work(repo)
}

// timeCall is a step in this process, whose memory is not measured.
func (t *trial) timeCall(name string, work func()) {
	t.add(name+" (library)", usage{Elapsed: t.b.timed(work)})
}

func (t *trial) commitText(s *oxygen.Session, path string, text []byte) {
	check(s.WriteFile(t.b.ctx, path, text, 0o666))
	expect(must(s.Commit(t.b.ctx, oxygen.CommitOptions{Message: "Work", Paths: []string{path}})).Change != "", "nothing was committed")
}

func agentName(i int) string { return fmt.Sprint("agent", i) }

// crowd starts n agents, each of which commits one file. Git gets only their branches, since its worktrees would take minutes.
func (t *trial) crowd(n int, work func(i int) (path string, text []byte)) {
	dir := func(i int) string { return t.dir + "-" + agentName(i) }
	if t.isGit() {
		t.importCommits(n, func(i int) (string, string, []byte) {
			path, text := work(i)
			return agentName(i), path, text
		})
		return
	}
	t.inLibrary(func(repo *oxygen.Repo) {
		sessions := make([]*oxygen.Session, n)
		t.timeCall("the starts", func() {
			for i := range sessions {
				sessions[i] = must(repo.StartAgent(t.b.ctx, agentName(i), oxygen.AgentOptions{Dir: dir(i)}))
			}
		})
		t.timeCall("the commits", func() {
			for i, s := range sessions {
				path, text := work(i)
				t.commitText(s, path, text)
			}
		})
	})
}

// sessions times a share of the agents through the command, so that each step should grow with their number.
func sessions(t *trial, n int) {
	put(t.dir, shapeFile, disputedLine("first"))
	t.run(t.either(t.commit, "add -A; commit -m $1"), "Add")
	t.crowd(n, func(i int) (string, []byte) { return spreadPath(i), smallFile(i, "") })
	t.read("agent list", t.dir, "agent list", "branch -v")
	t.read("log", t.dir, "log", "log --all")
	for i := range n/50 + 1 {
		late, dir := agentName(n+i), t.dir+"-"+agentName(n+i)
		t.write("agent start", t.dir, oxyDialect.startAgent, gitDialect.startAgent, late, dir)
		put(dir, spreadPath(n+i), smallFile(n+i, ""))
		t.write("commit", dir, "commit -m Work", "add -A; commit -m Work")
		t.write("land", t.dir, oxyDialect.land, gitDialect.land, agentName(i))
		t.write("sync", dir, "agent sync", gitDialect.syncAgent)
		t.write("land --fold", t.dir, "land --fold $1", "merge --squash $1; commit -m Fold", late)
		t.write("agent drop", t.dir, oxyDialect.dropAgent, gitDialect.dropAgent, late, dir)
	}
	t.read("verify", t.dir, "verify", "")
	t.upkeep(shapeFile)
}

// rivals merges every agent's version of one line. Oxygen keeps them all as one conflict, where git must end each.
func rivals(t *trial, n int) {
	put(t.dir, shapeFile, disputedLine("first"))
	t.run(t.either(t.commit, "add -A; commit -m $1"), "Add")
	t.crowd(n, func(i int) (string, []byte) { return shapeFile, disputedLine(agentName(i)) })
	t.read("agent list", t.dir, "agent list", "")
	for i := range n {
		t.write("the merges", t.dir, "merge $1", "merge --no-edit -X ours $1", agentName(i))
	}
	t.read("status in conflict", t.dir, "status", "")
	t.read("blame in conflict", t.dir, "blame $1", "", shapeFile)
	t.read("show in conflict", t.dir, "show", "")
	t.write("resolve", t.dir, "resolve --take 1", "")
	t.read("show", t.dir, "show", "show")
	t.read("blame", t.dir, "blame $1", "blame $1", shapeFile)
	t.write("land", t.dir, "land main", "")
	t.upkeep(shapeFile)
}
