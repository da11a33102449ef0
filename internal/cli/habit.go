package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// adviceForHabit answers a command of git's, or of a forge's.
func adviceForHabit(name string) string {
	switch name {
	case "add", "rm", "mv":
		return "nothing is staged; edit, move or delete the files, and `oxy commit -m MSG` records that"
	case "checkout":
		return "`oxy switch` changes bookmark, and `oxy restore` puts files back"
	case "branch":
		return "branches are bookmarks here; see `oxy bookmark`"
	case "reset":
		return "`oxy undo` reverses a command, and `oxy restore` puts files back"
	case "stash":
		return "`oxy switch` carries uncommitted edits along"
	case "cherry-pick":
		return "use `oxy pick`"
	case "rebase":
		return "changes need no rebasing; `oxy merge` and `oxy agent sync` bring in others' work"
	case "reflog":
		return "use `oxy op log`"
	case "new":
		return "`oxy commit -m MSG` records your edits, and `oxy bookmark create NAME` starts a line of work"
	case "describe", "amend", "edit":
		return rewording
	case "abandon":
		return "`oxy undo` reverses a command, `oxy revert` takes a change back, and `oxy restore` discards edits"
	case "clean":
		return "`oxy restore PATH` removes new files and discards edits, and `oxy undo` reverses that"
	case "config":
		return "names and ignore rules come from git's config, and revset aliases from config.toml in $OXY_HOME or .oxy"
	case "uninit", "deinit", "uninstall":
		return "to leave, drop the agents, run `oxy hook uninstall` for each tool, and delete .oxy"
	case "worktree":
		return "use `oxy workspace`"
	case "login", "logout", "signup", "auth":
		return "a hub's accounts are under `oxy account`"
	case "pr", "mr", "review":
		return "pull requests are proposals here; see `oxy proposal`"
	case "join", "invite":
		return joining
	}
	return ""
}

const rewording = "a change is signed, and never edited: `oxy undo` and commit again, or replace changes with `oxy fold -r REVSET -m MSG`"

const joining = "to join, the newcomer runs `oxy vault device request ADDRESS`, and an admin then `oxy vault device add`"

// adviceForGuess answers a subcommand that people expect, given with what follows it.
func adviceForGuess(words string) string {
	begins := func(paths ...string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(words+" ", path+" ") })
	}
	switch {
	case begins("vault join", "vault invite", "vault member add"):
		return "T" + joining[1:] + "."
	case begins("vault list", "vault device list", "vault member list"):
		return "`oxy vault status` lists the people and their keys."
	case begins("policy edit"):
		return "`oxy policy show > FILE` writes the policy. Edit it, and run `oxy policy set FILE`."
	case begins("identity passphrase", "identity password"):
		return "`oxy identity rotate` changes the passphrase, with the key."
	case begins("op undo", "op restore", "op revert"):
		return "`oxy undo` reverses the latest operation, and `oxy undo --to OP` all after that one."
	case begins("role list"):
		return "`oxy role who` lists the roles."
	case begins("mcp serve", "mcp start", "mcp install"):
		return "An MCP client starts the server itself: give it the command `oxy -C DIR mcp AGENT`."
	}
	return ""
}

// withAdvice adds to a failure what to do instead, if the arguments are those that git would take.
func (a *app) withAdvice(err error, args []string) error {
	f, args := a.describe(err), args[commandIndex(args):]
	if len(args) == 1 && slices.Contains([]string{"push", "pull", "fetch"}, args[0]) && f.code == codeNotFound && a.repo != nil && a.repo.BesideGit() {
		f.detail = append(f.detail, "Git's remotes are still for `git "+args[0]+"`.")
		return f
	}
	if len(args) < 2 || !slices.Contains([]code{codeUsage, codeNotFound, codeInvalid}, f.code) {
		return err
	}
	if advice := a.adviceForArguments(args[0], args[1:], f.code); advice != "" {
		if f.code == codeUsage {
			f.detail = append([]string{advice}, f.detail...)
		} else {
			f.detail = append(f.detail, advice)
		}
		return f
	}
	return err
}

func (a *app) adviceForArguments(command string, args []string, kind code) string {
	has := func(pattern string) bool {
		return slices.ContainsFunc(args, regexp.MustCompile("^("+pattern+")$").MatchString)
	}
	switch {
	case command == "switch" && has("-c|-b|--create"):
		return "`oxy bookmark create NAME` makes a bookmark, and `oxy switch NAME` moves to it."
	case command == "commit" && has("--amend"):
		return "A" + rewording[1:] + "."
	case slices.Contains([]string{"merge", "pick", "revert"}, command) && has("--abort|--continue"):
		return "A conflict stops no command. Edit the files and commit, or go back with `oxy undo`."
	case command == "log" && has("-p|--patch"):
		return "`oxy show CHANGE` has one change's patch, and `oxy diff -r REVSET` that of several."
	case command == "log" && has("--oneline|--graph|-[0-9]+"):
		return "Each change takes one line. `-n N` limits them, and `oxy web` draws their dependencies."
	case command == "diff" && has("--cached|--staged"):
		return "Nothing is staged: `oxy diff` shows all that `oxy commit` would record."
	case command == "diff" && kind == codeNotFound:
		return "`oxy agent diff NAME` shows what an agent would land, and `oxy show` the latest change."
	case command == "push" && has("-f|--force|--force-with-lease"):
		return "`oxy push` merges what others have pushed, and `--replace` drops it."
	case command == "push" && has("-u|--set-upstream"):
		return "A bookmark goes to the one of its name, so there is no upstream to set: `oxy push NAME`."
	case command == "pull" && has("--rebase|-r|--ff-only"):
		return "Changes need no rebasing, and `oxy pull` makes no merge commit."
	case command == "hook" && args[0] == "install" && len(args) > 1 && kind == codeUsage && !has("claude|codex"):
		return "Any other tool runs with `oxy agent run NAME -- COMMAND`, or connects to `oxy mcp`."
	case command == "vault" && args[0] == "init" && kind == codeInvalid && has(`(localhost|[\w-]+(\.[\w-]+)+)(:[0-9]+)?/.*`):
		return "A hub's URL begins with https://, or http:// on this machine."
	case command == "identity" && args[0] == "revoke" && kind == codeNotFound:
		return "`oxy vault member remove PERSON` removes a person, and `oxy vault status` lists their keys. In a vault that only git uses, `oxy vault device revoke KEY` removes one."
	case command == "remote" && has("-v"):
		return "`oxy remote list` shows the remotes."
	case (command == "push" || command == "pull" || command == "fetch") && args[0] == oxygen.DefaultRemote:
		return "A remote is named with --remote, and " + oxygen.DefaultRemote + " is the default. Git's remotes are still for `git " + command + "`."
	case (command == "clone" || command == "vault" || command == "remote") && kind != codeUsage && slices.ContainsFunc(args, a.isGitLocation):
		return "That is a git repository, and a remote here is a directory or a hub. To work beside git, run `oxy init` in a git clone."
	}
	return adviceForGuess(command + " " + strings.Join(args, " "))
}

func (a *app) isGitLocation(text string) bool {
	if strings.HasPrefix(text, "git@") || strings.HasSuffix(text, ".git") {
		return true
	}
	return slices.ContainsFunc([]string{".git", "objects/info"}, func(sign string) bool {
		_, err := os.Stat(filepath.Join(a.location(text), sign))
		return err == nil && a.repo == nil // in a repository, "." is no such mistake
	})
}
