package cli

// Kong prints what Help returns below a command's summary, and the manual's reference has it too.

func (*initCmd) Help() string {
	return "It makes your keys if there are none. In a git checkout it starts from HEAD, and changes nothing that git sees."
}

func (*diffCmd) Help() string { return "The patch is one that `git apply` takes." }

func (*commitCmd) Help() string { return "Nothing is staged." }

func (*restoreCmd) Help() string { return "`oxy undo` reverses it." }

func (*agentStartCmd) Help() string {
	return "If the session exists and its key has expired, this renews the key. With -q it prints only the directory."
}

func (*agentRunCmd) Help() string {
	return "It starts the session if there is none, and exits with the command's status."
}

func (*landCmd) Help() string {
	return "With a conflict it changes nothing, says so, and exits with 0. A refusal lists policy's requirements. " +
		"So does a dry run, which exits with 0 even if some are unmet. Beside git it makes a git commit."
}

func (*verifyCmd) Help() string {
	return "It checks tags too, and lists the changes and the moves that agents signed, each with its delegation."
}

func (*identityShowCmd) Help() string { return "With --all, the JSON result is a list." }

func (*identityExportCmd) Help() string { return "It makes your keys if there are none." }

func (*identityEditCmd) Help() string {
	return "With no flag, it joins edits that were made on different machines."
}

func (*identityRotateCmd) Help() string {
	return "It asks for a new passphrase on a terminal, and otherwise uses OXY_PASSPHRASE. " +
		"It needs the old one. If that is lost and you have a recovery key, run `oxy vault recovery use` with an empty OXY_HOME. " +
		"Without one, the work is still yours: `oxy merge AGENT` needs no passphrase, and puts an agent's work in your files. " +
		"Then move .oxy out of the project, and run `oxy init` with an empty OXY_HOME."
}

func (*policyShowCmd) Help() string {
	return "Its comments list the known people, and any revision that waits for signatures."
}

func (*policyExplainCmd) Help() string {
	return "Each unmet requirement comes with the command that would meet it. " +
		"For a bookmark it judges the move that waits there, or else the bookmark as it stands. For an agent or a NAME@REMOTE it judges the landing."
}

func (*receiptCmd) Help() string {
	return "The command runs confined, in a temporary copy of those files, and passes if it exits with 0."
}

func (*cosignCmd) Help() string {
	return "The JSON result is the policy's status for the word policy, and otherwise a landing."
}

func (*tagCmd) Help() string { return "A tag is for good." }

func (*vaultInitCmd) Help() string {
	return "It prints the address that `oxy clone` takes. The place may also be a hub's URL."
}

func (*cloneCmd) Help() string { return "It verifies everything, and checks out the first bookmark." }

func (*pushCmd) Help() string { return "If the remote has moved, it merges first." }

func (*fetchCmd) Help() string { return "The remote's bookmarks are then NAME@REMOTE." }

func (*proposalLandCmd) Help() string { return "With --intended, the JSON result is a list." }

func (*runnerPairCmd) Help() string {
	return "It takes three steps: with no argument in your repository, with the address on the runner, and with the code in your repository. " +
		"Each has its own JSON result."
}

func (*roleWhoCmd) Help() string { return "With no role, the JSON result is a list." }

func (*hubServeCmd) Help() string { return "It prints its URL and its fingerprint once it listens." }

func (*logCmd) Help() string { return "The newest comes first. JSON has every change by itself." }

func (*blameCmd) Help() string { return "It follows renames, and sees through folds." }

func (*webCmd) Help() string {
	return "It prints the pages' URL, with their access token, once it listens."
}

func (*switchCmd) Help() string { return "A bookmark that only a remote has is made here first." }

func (*gcCmd) Help() string { return "It also clears up after crashes." }

func (*completionCmd) Help() string { return "The script's opening comment says where it goes." }
