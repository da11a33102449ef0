package cli

import "slices"

// globalFlags are accepted before and after the command.
type globalFlags struct {
	Directory []string `short:"C" sep:"none" placeholder:"DIR" help:"Work as if started in DIR."`
	JSON      bool     `help:"Print one JSON value."`
	Quiet     bool     `short:"q" help:"Leave out confirmations, hints and progress."`
	Help      helpFlag `short:"h" help:"Show help."`
}

// A helpFlag takes the place of kong's, which would exit the process.
type helpFlag bool

// IgnoreDefault has "oxy agent --help" describe all of agent, and not its default subcommand.
func (helpFlag) IgnoreDefault() {}

// A runner is a command, or a subcommand, with its arguments filled in.
type runner interface {
	run(a *app) error
}

type traits uint8

const (
	standalone traits = 1 << iota // needs no open repository
	paged                         // its output may be long
	instant                       // writes nothing and needs little memory, so Ctrl-C may simply end it
)

func (t traits) has(other traits) bool { return t&other != 0 }

// A command is an entry in the help. Its grammar is a pointer to a runner, or
// to a struct of subcommands.
type command struct {
	name, summary string
	grammar       any
	traits
}

type commandGroup struct {
	title    string
	commands []command
}

func commandGroups() []commandGroup {
	return []commandGroup{
		{"Everyday work", []command{
			{"init", "Make a repository, and record the files in it", &initCmd{}, standalone},
			{"status", "Show uncommitted edits, conflicts and skipped paths", &statusCmd{}, instant},
			{"diff", "Show uncommitted edits, or some changes, as a patch", &diffCmd{}, paged},
			{"commit", "Record edits, new files included, as a signed change", &commitCmd{}, 0},
			{"restore", "Put files back as they are committed", &restoreCmd{}, 0},
		}},
		{"Agents", []command{
			{"agent", "Start, run, list, sync, drop and restore agents' sessions", &agentCmd{}, 0},
			{"land", "Take an agent's work, or a bookmark, with a signed move", &landCmd{}, 0},
			{"hook", "Have Claude Code or Codex record its work by itself", &hookCmd{}, standalone},
			{"mcp", "Serve one agent's session over the Model Context Protocol", &mcpCmd{}, standalone},
			{"verify", "Check every signature, delegation, move and seal", &verifyCmd{}, 0},
		}},
		{"Identity and policy", []command{
			{"identity", "Show and exchange identities; delegate, rotate and revoke keys", &identityCmd{}, 0},
			{"policy", "Show, set and explain who may move which bookmark", &policyCmd{}, 0},
			{"approve", "Sign your consent to landing some work as it is now", &approveCmd{}, 0},
			{"receipt", "Run a check on the files that would land, and sign its outcome", &receiptCmd{}, 0},
			{"cosign", "Add your signature to a move or policy that waits for it", &cosignCmd{}, 0},
			{"seal", "Vouch for changes, and make them final", &sealCmd{}, 0},
			{"tag", "Sign a name for a state, or list the tags", &tagCmd{}, 0},
		}},
		{"Remotes", []command{
			{"vault", "Make an encrypted remote; admit, remove and recover its members", &vaultCmd{}, standalone},
			{"clone", "Copy a repository from a remote, or from another directory", &cloneCmd{}, standalone},
			{"push", "Send bookmarks to a remote, with signed moves", &pushCmd{}, 0},
			{"fetch", "Verify and store what is new in a remote", &fetchCmd{}, 0},
			{"pull", "Fetch, and merge the remote's bookmark into this one", &pullCmd{}, 0},
			{"remote", "Add, list and remove remotes", &remoteCmd{}, 0},
			{"proposal", "Propose work, and review, approve and land it", &proposalCmd{}, 0},
			{"runner", "Pair and run the machines that check proposals", &runnerCmd{}, standalone},
			{"role", "Register a role's sessions, and hand secrets to them", &roleCmd{}, standalone},
		}},
		{"Hubs", []command{
			{"account", "Sign up to a hub, log in, and list your repositories there", &accountCmd{}, standalone},
			{"token", "Make, list and revoke agents' tokens", &tokenCmd{}, standalone},
			{"hub", "Run, witness, monitor and audit a hub", &hubCmd{}, standalone | instant},
		}},
		{"History", []command{
			{"log", "List changes, with each agent's run on one line", &logCmd{}, paged},
			{"show", "Show one change and its patch", &showCmd{}, paged},
			{"blame", "Show who wrote each line of a file", &blameCmd{}, paged},
			{"cat", "Print a committed file", &catCmd{}, 0},
			{"web", "Browse the log, agents, files, proposals and trust", &webCmd{}, standalone | instant},
		}},
		{"Lines of work", []command{
			{"bookmark", "List, create, delete and rename bookmarks", &bookmarkCmd{}, 0},
			{"switch", "Move to another bookmark, with uncommitted edits", &switchCmd{}, 0},
			{"merge", "Add a bookmark's or an agent's changes to this one", &mergeCmd{}, 0},
			{"pick", "Add some changes, and those that they need", &pickCmd{}, 0},
			{"resolve", "Show conflicts, or end them by taking a side", &resolveCmd{}, 0},
			{"revert", "Take changes back with a new change", &revertCmd{}, 0},
			{"fold", "Replace several changes with one", &foldCmd{}, 0},
			{"squash", "Fold a change into one that it depends on", &squashCmd{}, 0},
		}},
		{"Git", []command{
			{"git", "Import a git history, or export a bookmark as commits", &gitCmd{}, 0},
		}},
		{"Undo", []command{
			{"undo", "Reverse this workspace's latest operation", &undoCmd{}, 0},
			{"redo", "Reverse the latest undo", &redoCmd{}, 0},
			{"op", "List this workspace's operations", &opCmd{}, paged},
		}},
		{"Upkeep", []command{
			{"workspace", "Add, list and remove further checkouts", &workspaceCmd{}, 0},
			{"gc", "Drop what nothing reaches, and give the space back", &gcCmd{}, 0},
			{"fsck", "Check the store, or rebuild its indexes", &fsckCmd{}, standalone},
			{"completion", "Print a completion script for bash, zsh or fish", &completionCmd{}, standalone | instant},
			{"version", "Print the program's version", &versionCmd{}, standalone | instant},
		}},
	}
}

func allCommands() (all []command) {
	for _, group := range commandGroups() {
		all = append(all, group.commands...)
	}
	return all
}

func findCommand(name string) (command, bool) {
	all := allCommands()
	if i := slices.IndexFunc(all, func(c command) bool { return c.name == name }); i >= 0 {
		return all[i], true
	}
	return command{}, false
}
