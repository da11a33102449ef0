package mcp

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

type arguments = map[string]any

type fixture struct {
	t       *testing.T
	repo    *oxygen.Repo
	session *oxygen.Session
	client  *sdk.ClientSession
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), []byte("one\ntwo\n"), 0o666))
	repo, err := oxygen.Init(t.Context(), dir, oxygen.InitOptions{Options: oxygen.Options{Home: identity.Home(t.TempDir())}, Name: "Owner"})
	require.NoError(t, err)
	f := &fixture{t: t, repo: repo}
	f.session, err = repo.StartAgent(t.Context(), "worker", oxygen.AgentOptions{InMemory: true})
	require.NoError(t, err)
	near, far := sdk.NewInMemoryTransports()
	_, err = NewServer(f.session, "test").Connect(t.Context(), far, nil)
	require.NoError(t, err)
	f.client, err = sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	require.NoError(t, err)
	t.Cleanup(func() { f.client.Close(); repo.Close() })
	return f
}

func (f *fixture) write(path, data string) {
	require.NoError(f.t, f.session.WriteFile(f.t.Context(), path, []byte(data), 0o666))
}

func (f *fixture) try(tool string, args arguments) (text string, failed bool) {
	result, err := f.client.CallTool(f.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: args})
	require.NoError(f.t, err)
	text = result.Content[0].(*sdk.TextContent).Text
	require.Less(f.t, len(text), pageBytes+3*asideBytes)
	return text, result.IsError
}

func call[Out any](f *fixture, tool string, args arguments) (out Out) {
	text, failed := f.try(tool, args)
	require.False(f.t, failed, text)
	require.NoError(f.t, json.Unmarshal([]byte(text), &out))
	return out
}

func (f *fixture) commit(path, data string) string {
	f.write(path, data)
	return *call[commitOut](f, "commit", arguments{"message": "Write " + fmt.Sprintf("%q", path)}).Change
}

// pages reads them all, and calls between after each.
func pages[Out interface{ next() string }](f *fixture, tool string, args arguments, between func()) []Out {
	all := []Out{call[Out](f, tool, args)}
	for cursor := all[0].next(); cursor != ""; cursor = all[len(all)-1].next() {
		between()
		all = append(all, call[Out](f, tool, arguments{"cursor": cursor}))
		require.Equal(f.t, all[len(all)-1], call[Out](f, tool, arguments{"cursor": cursor}))
	}
	return all
}

func (p pageOut) next() string { return p.Next }

func (e encoding) decode(t require.TestingT, text string) string {
	if e == asText {
		return text
	}
	data, err := base64.StdEncoding.DecodeString(text)
	require.NoError(t, err)
	return string(data)
}

func TestNoToolLandsOrApproves(t *testing.T) {
	listed, err := newFixture(t).client.ListTools(t.Context(), nil)
	require.NoError(t, err)
	readOnly := map[string]bool{}
	for _, tool := range listed.Tools {
		readOnly[tool.Name] = tool.Annotations.ReadOnlyHint
		require.NotNil(t, tool.OutputSchema)
	}
	require.Equal(t, map[string]bool{
		"status": true, "diff": true, "log": true, "cat": true, "conflicts": true, "commit": false, "sync": false, "undo": false,
	}, readOnly)
}

func TestAConflictIsAResult(t *testing.T) {
	f := newFixture(t)
	require.Nil(t, call[commitOut](f, "commit", arguments{"message": "Nothing"}).Change)
	require.Empty(t, call[undoOut](f, "undo", nil).Reversed)
	mine := f.commit("a", "one\nmine\n")
	theirs := "one\n" + strings.Repeat("the owner's\n", 10000)
	require.NoError(t, os.WriteFile(filepath.Join(f.repo.Dir(), "a"), []byte(theirs), 0o666))
	_, err := f.repo.Commit(t.Context(), oxygen.CommitOptions{Message: "Theirs"})
	require.NoError(t, err)

	require.Len(t, call[syncOut](f, "sync", nil).Conflicts, 1)
	require.Len(t, call[statusOut](f, "status", nil).Conflicts, 1)
	c := call[conflictsOut](f, "conflicts", nil).Conflicts[0]
	require.Equal(t, "two\n", c.Ancestor.Text)
	require.Len(t, c.Sides, 2)
	for _, s := range c.Sides {
		require.Equal(t, s.Change == mine, s.Agent)
		require.Equal(t, s.Agent, s.Text == "mine\n")
		require.Equal(t, !s.Agent, s.Truncated)
	}
	require.Equal(t, "one\nmine\n", call[catOut](f, "cat", arguments{"path": "a", "at": mine}).Content)

	f.commit("a", "one\nboth\n")
	require.Empty(t, call[conflictsOut](f, "conflicts", nil).Conflicts)
	require.Equal(t, "worker", call[logOut](f, "log", nil).Changes[0].Agent)
	require.Len(t, call[undoOut](f, "undo", nil).Conflicts, 1)
}

func TestPagesGiveTheExactBytes(t *testing.T) {
	f := newFixture(t)
	for path, want := range map[string]struct {
		data string
		encoding
	}{
		"lines":       {strings.Repeat("<é> \"日本\"\r\n", 4000), asText},
		"one line":    {strings.Repeat("日", 20000), asText},
		"latin-\xe9":  {strings.Repeat("caf\xe9\n", 9000), asBase64},
		"binary":      {strings.Repeat("\x00\x01", 20000), asBase64},
		"\"empty\"":   {"", asText},
		"control\x01": {strings.Repeat("\x01", 9000), asText},
	} {
		f.write(path, want.data)
		whole, err := f.session.Diff(t.Context(), oxygen.DiffOptions{Paths: []string{path}})
		require.NoError(t, err)
		var patch, content string
		for _, page := range pages[diffOut](f, "diff", arguments{"paths": []oxygen.Path{oxygen.Path(path)}}, func() { f.write(path, "edited meanwhile") }) {
			for _, part := range page.Files {
				require.Equal(t, oxygen.Path(path), part.Path)
				require.Equal(t, patch != "", part.Continued)
				patch += part.Encoding.decode(t, part.Patch)
			}
		}
		if whole[0].Binary {
			whole[0].Patch = ""
		}
		require.Equal(t, whole[0].Patch, patch)

		f.commit(path, want.data)
		for _, page := range pages[catOut](f, "cat", arguments{"path": oxygen.Path(path)}, func() {}) {
			require.Equal(t, want.encoding, page.Encoding)
			require.Equal(t, len(content), page.Offset)
			content += page.Encoding.decode(t, page.Content)
		}
		require.Equal(t, want.data, content)
	}
}

func TestListsHoldStillBetweenPages(t *testing.T) {
	f := newFixture(t)
	for i := range 12 {
		f.commit("a", fmt.Sprintln(i))
	}
	want, err := f.session.Log(t.Context(), oxygen.LogOptions{})
	require.NoError(t, err)
	var ids []string
	for _, page := range pages[logOut](f, "log", arguments{"limit": 2}, func() {
		for i := range 7 {
			f.commit("b", fmt.Sprintln(len(ids), i))
		}
	}) {
		ids = append(ids, lists.Map(page.Changes, func(c change) string { return c.ID })...)
	}
	require.Equal(t, lists.Map(want, func(c oxygen.Change) string { return string(c.ID) }), ids)

	for i := range 300 {
		f.write(fmt.Sprintf("%0200d", i), "")
	}
	seen := map[oxygen.Path]bool{}
	for _, page := range pages[statusOut](f, "status", nil, func() { call[commitOut](f, "commit", arguments{"message": "All"}) }) {
		for _, file := range page.Files {
			seen[file.Path] = true
		}
	}
	require.Len(t, seen, 300)
	latest := call[logOut](f, "log", nil).Changes[0]
	require.Equal(t, 300, len(latest.Files)+latest.Omitted)
}

func TestMistakesNameTheirCause(t *testing.T) {
	f := newFixture(t)
	f.commit("a", "edited\n")
	cursor := call[logOut](f, "log", arguments{"limit": 1}).Next
	refused := func(tool string, args arguments, cause string) {
		text, failed := f.try(tool, args)
		require.True(t, failed, text)
		require.Contains(t, text, cause)
	}
	refused("cat", nil, "path")
	refused("cat", arguments{"path": "missing"}, "there is no file")
	refused("cat", arguments{"path": "../a"}, "..")
	refused("commit", nil, "message")
	refused("commit", arguments{"message": " "}, "empty")
	refused("log", arguments{"limit": -1}, "limit")
	refused("diff", arguments{"path": "a"}, "diff takes revset (text), paths (a list), stat (true or false), cursor (text).")
	refused("undo", arguments{"count": 2}, `["count"]. undo takes no arguments.`)
	refused("commit", arguments{"message": nil}, "missing properties")
	refused("log", arguments{"revset": "nonesuch"}, "nonesuch")
	refused("diff", arguments{"cursor": cursor}, "cursor")
	refused("log", arguments{"cursor": cursor + "0"}, "cursor")
	for range shelfListings {
		call[logOut](f, "log", arguments{"limit": 1})
	}
	refused("log", arguments{"cursor": cursor}, "expired")
}

func TestCutKeepsToItsBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "data")
		budget, e := rapid.IntRange(6, 40).Draw(t, "budget"), encodingOf(data)
		encoded, used := e.cut(data, budget)
		require.Equal(t, data[:used], e.decode(t, encoded))
		require.LessOrEqual(t, sizeOf(encoded)-len(`"",`), budget)
		require.Equal(t, data == "", used == 0)
	})
}

func TestNullLeavesAnArgumentOut(t *testing.T) {
	f := newFixture(t)
	f.write("a", "edited\n")
	require.Len(t, call[diffOut](f, "diff", arguments{"revset": nil, "paths": nil, "stat": nil, "cursor": nil}).Files, 1)
}
