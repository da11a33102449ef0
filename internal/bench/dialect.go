package main

// A script is a tool's command lines, with "; " between them. $1 and $2 stand for arguments.
type script string

// A probe is a script, and what its output holds when all is well.
type probe struct {
	script
	want string
}

// A dialect is how one program is told to do each piece of work.
type dialect struct {
	init script
	// pack brings a new repository to the state in which a clone would be.
	pack   script
	commit script // message
	// latest prints the newest change's ID, message and paths.
	latest       script
	hasSignature probe
	startAgent   script // name, directory
	dropAgent    script // name, directory

	// The rest is asked only of oxy and git.

	// verify prints what it wants once for each valid change.
	verify                      probe
	branch, deleteBranch, merge script // name
	land, syncAgent             script // name
	landAsOne                   script // name, message
	undo, listAgents            script
	fsck                        probe
	repack                      script
	// store is the directory that holds the repository's own data.
	store string
}

var oxyDialect = dialect{
	init:         "init",
	commit:       "commit -m $1",
	latest:       "log -r @ -n 1 --json",
	hasSignature: probe{"verify --json", `"valid"`},
	startAgent:   "agent start $1 --dir $2",
	dropAgent:    "agent drop $1",

	verify:       probe{"verify --json", `"valid"`},
	branch:       "bookmark create $1",
	deleteBranch: "bookmark delete $1",
	merge:        "merge $1",
	land:         "land $1",
	landAsOne:    "land $1 --fold -m $2",
	syncAgent:    "agent sync $1",
	undo:         "undo",
	listAgents:   "agent list",
	fsck:         probe{"fsck --json", `"blobs"`},
	repack:       "gc --keep 0",
	store:        ".oxy",
}

var gitDialect = dialect{
	init:         "init -b main; add -A; commit -q -m Start",
	pack:         "gc",
	commit:       "commit -a -m $1",
	latest:       "log -n 1 --name-only",
	hasSignature: probe{"cat-file commit HEAD", "SSH SIGNATURE"},
	startAgent:   "worktree add -b $1 $2",
	dropAgent:    "worktree remove $2; branch -D $1",

	verify:       probe{"log --format=%G?", "G"},
	branch:       "branch $1",
	deleteBranch: "branch -D $1",
	merge:        "merge --no-edit $1",
	land:         "merge --no-edit $1",
	landAsOne:    "merge --squash $1; commit -m $2",
	syncAgent:    "merge --no-edit main",
	undo:         "reset --soft HEAD~",
	listAgents:   "worktree list",
	fsck:         probe{"fsck --root", "root "},
	repack:       "gc",
	store:        ".git",
}

var jjDialect = dialect{
	init:         "git init; commit -m Start",
	pack:         "util gc",
	commit:       "commit -m $1",
	latest:       "log -r @- --name-only",
	hasSignature: probe{`log -r @- -T if(signature,"signed")`, "signed"},
	startAgent:   "workspace add --name $1 $2",
	dropAgent:    "workspace forget $1",
}
