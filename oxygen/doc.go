// Package oxygen is version control for people who work with many AI coding
// agents. It is the package that a harness imports.
//
// Start with [Init], [Open] or [Clone], which give a [Repo]. [Repo.StartAgent]
// gives an agent a [Session]: its own key, workspace and bookmark. The agent
// edits files, calls [Workspace.Commit], and takes in others' work with
// [Session.Sync]. Its owner calls [Workspace.Land].
//
// A Repo and a Session are each a [Workspace], and act with different keys: a
// Session holds the agent's key and no other.
//
// # Where things are
//
//   - Reading: [Workspace.Status], [Workspace.Diff], [Workspace.Log], [Workspace.Show], [Workspace.Cat] and [Repo.Agents].
//   - History: [Workspace.Merge], [Workspace.Resolve], [Workspace.Fold] and [Workspace.Undo].
//   - The gate: [Repo.SetPolicy], [Workspace.Approve], [Workspace.SignReceipt], [Workspace.Revoke] and [Workspace.Verify].
//   - Programs that are not trusted: [Session.Run] and [Workspace.CommandCheck].
//   - Git: [Workspace.ImportGit] and [Workspace.ExportGit]. Init and Land work beside a checkout by themselves.
//   - Coding tools: package [github.com/oxygen-vcs/oxy/oxygen/hook] has Claude Code and Codex commit as they go.
//   - Remotes: [Repo.InitVault], [Workspace.Push] and [Workspace.Pull]; [Vault] for members, roles and runners; [Proposals] for review.
//
// # Results and errors
//
// A conflict, or finding nothing to do, is a result and not an error. Errors match
// [ErrRefused], [ErrNotFound] and the others with errors.Is, and say what to do next.
//
// All types are safe for concurrent use, and any number of processes may work
// in one repository. The package never prints, prompts or reads the environment.
//
// # Cancellation
//
// A call whose context ends returns the context's error, and has changed nothing:
// it can be repeated. Once it has stored its operation, or published an event, it
// has ten more seconds to finish and succeed. If even that is too short, its work
// stands although it fails, and the next call in the workspace writes any files
// that lag. [Session.Run] instead stops its program, and commits.
//
// What a fetch, an import or an upload has already stored is kept for the next try.
// A hub may have taken an event whose answer was still on its way. A call of
// several steps, such as [Workspace.Revoke] with remotes, may end between them.
//
// # JSON
//
// Results marshal to the JSON that the oxy command prints, and lose no byte
// on the way. A message, a patch, a line or a conflict's text that is valid
// UTF-8 is an ordinary string. Any other is base64, and its object has a
// further field that says so:
//
//	{"text": "Y2Fm6Qo=", "text_encoding": "base64"}
//
// Unmarshalling reverses that. A [Path] has a form of its own. A struct that embeds
// a result, such as a [Change], takes on its MarshalJSON, so give that field a name.
//
// # Compatibility
//
// Later releases keep this API and its JSON, and open every repository that this
// one has written. They may add options, fields and constants: give the fields of
// a struct literal by name. The text of errors may change, and their kinds do not.
package oxygen
