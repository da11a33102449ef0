package hook

import "fmt"

// A model takes a session for one of git's worktrees, and would merge or push branches that lead nowhere.

// briefSession is for a model that starts in an agent's workspace.
func (r Runner) briefSession(name string) string {
	text := fmt.Sprintf("This directory is the Oxygen (oxy) session %s, and its files are committed there automatically. "+
		"Its git repository is private and has no remote: git's commits, branches and stashes do not reach the user, only the files do. "+
		"So leave the finished work in the files. The user takes it with `oxy land %[1]s`.", name)
	if r.Tool == Claude {
		text += " A subagent's worktree is another session, named like its directory: `oxy merge NAME` takes its work into this one."
	}
	return text
}

// briefCheckout is for a model that starts in a person's workspace.
func (r Runner) briefCheckout() string {
	if r.Tool != Claude {
		return ""
	}
	return "Each worktree that you or a subagent create here is an Oxygen (oxy) session, named like its directory, and has no branch in this git repository. " +
		"`oxy agent diff NAME` shows its work, and the user takes it with `oxy land NAME`."
}
