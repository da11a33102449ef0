// Package mcp offers one session as tools of the Model Context Protocol. It is
// given only the session, through which it signs with no key but the agent's, except to follow git.
package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/oxygen-vcs/oxy/oxygen"
)

const instructions = `These tools are version control for your own workspace. Edit its files as usual, then commit: nothing is staged.
sync takes in other people's work. A conflict is a result and not an error: read it with conflicts, replace the marked lines in the file, and commit.
Paths start at the workspace's root. If a result has next_cursor, pass that as cursor to the same tool for the next page.
Your owner lands the work; no tool here does.`

// Serve answers on standard input and output until the client leaves.
func Serve(ctx context.Context, session *oxygen.Session, version string) error {
	return NewServer(session, version).Run(ctx, &sdk.StdioTransport{})
}

type server struct {
	*sdk.Server
	signatures
}

type tools struct {
	session *oxygen.Session
	shelf   shelf
}

// NewServer returns a server for a session.
func NewServer(session *oxygen.Session, version string) *sdk.Server {
	about := &sdk.Implementation{Name: "oxy", Title: "Oxygen", Version: version}
	s := server{sdk.NewServer(about, &sdk.ServerOptions{Instructions: instructions}), signatures{}}
	s.AddReceivingMiddleware(s.guide)
	t := &tools{session: session}
	reads := sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}
	adds := sdk.ToolAnnotations{DestructiveHint: new(false), IdempotentHint: true}
	add(s, "status", "Show uncommitted edits", reads, paged(&t.shelf, t.status),
		"List the files that differ from the last commit, and count the conflicts.")
	add(s, "diff", "Show a patch", reads, paged(&t.shelf, t.diff),
		"Show the uncommitted edits, or the effect of some changes, in git's patch format. A long patch comes in parts.")
	add(s, "commit", "Commit edits", adds, t.commit,
		"Record the working files, new ones included, as a signed change. This resolves a conflict whose markers you have replaced.")
	add(s, "log", "List changes", reads, paged(&t.shelf, t.log),
		"List changes, the last to arrive first.")
	add(s, "cat", "Read a committed file", reads, paged(&t.shelf, t.cat),
		"Read a file as it is committed, here or at a change, bookmark or agent.")
	add(s, "conflicts", "List conflicts", reads, paged(&t.shelf, t.conflicts),
		"List the conflicts with their ancestor, and each side's text and author. cat at a side's change gives that side's whole file.")
	add(s, "sync", "Take in new work", adds, t.sync,
		"Merge what has arrived on the bookmark that this session started from. Uncommitted edits are kept.")
	add(s, "undo", "Undo the last operation", sdk.ToolAnnotations{DestructiveHint: new(true)}, t.undo,
		"Reverse this session's latest operation, and with each further call the one before. Undoing a commit leaves its edits in the files.")
	return s.Server
}

func add[In, Out any](s server, name, title string, hints sdk.ToolAnnotations, run func(context.Context, In) (Out, error), description string) {
	hints.Title, hints.OpenWorldHint = title, new(false)
	s.signatures[name] = signatureOf[In]()
	sdk.AddTool(s.Server, &sdk.Tool{Name: name, Title: title, Description: description, Annotations: &hints},
		func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, Out, error) {
			out, err := run(ctx, in)
			return nil, out, err
		})
}
