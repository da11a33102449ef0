package oxygen_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// A frozen directory can be put back as it was. Files that have not changed are left alone, so that stat caches stay good.
type frozen struct {
	dir   string
	files map[string]frozenFile
}

type frozenFile struct {
	mode fs.FileMode
	data string // or a link's target
}

func freeze(t testingT, dir string) frozen {
	z := frozen{dir, map[string]frozenFile{}}
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		file := frozenFile{mode: info.Mode()}
		if d.Type() == fs.ModeSymlink {
			file.data, err = os.Readlink(path)
		} else if !d.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			file.data = string(data)
		}
		z.files[path] = file
		return err
	}))
	return z
}

func (z frozen) restore(t testingT) {
	now := freeze(t, z.dir)
	for path, file := range now.files {
		if was, found := z.files[path]; !found || was != file {
			require.NoError(t, os.RemoveAll(path))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(z.files)) {
		switch file := z.files[path]; {
		case file == now.files[path]:
		case file.mode.IsDir():
			require.NoError(t, os.Mkdir(path, file.mode.Perm()))
		case file.mode.Type() == fs.ModeSymlink:
			require.NoError(t, os.Symlink(file.data, path))
		default:
			require.NoError(t, os.WriteFile(path, []byte(file.data), file.mode.Perm()))
		}
	}
}

// A specimen is a repository with something in every table, its keys, a second workspace and a remote,
// in one directory. Its clock stands still, so that a command always gives the same answer.
type specimen struct {
	*fixture
	base, address string
	frozen        frozen
}

// specimenIn makes the repository, and no more.
func specimenIn(t testingT, base string, start files) *specimen {
	f := newFixture(t, nil) // for its clock
	s := &specimen{fixture: &fixture{t: t, ctx: f.ctx, clock: f.clock, options: f.options}, base: base}
	s.options.Home = identity.Home(s.at("home"))
	s.options.Hub = hubClient(t, s.options.Home)
	s.writeAt(s.at("repo"), start)
	s.Repo = must(oxygen.Init(s.ctx, s.at("repo"), oxygen.InitOptions{Options: s.options, Name: "Owner"}))(s.fixture)
	return s
}

func (s *specimen) at(name string) string { return filepath.Join(s.base, name) }

func (s *specimen) share() {
	location := s.at("remote")
	if s.options.Hub != nil {
		location = s.newLocation()
	}
	s.address = must(s.InitVault(s.ctx, location, oxygen.InitVaultOptions{}))(s.fixture).URL
	s.push()
}

func (s *specimen) stopClock() {
	now := s.options.Now()
	s.options.Now = func() time.Time { return now }
	require.NoError(s.t, s.Close())
}

// newSpecimen adds so many changes of an agent's to the usual ones.
func newSpecimen(t testingT, base string, more int) *specimen {
	s := specimenIn(t, base, files{
		"text": nine, "clash": "base\n", "dir/old": nine + "old\n", "packed": noise(1, 70<<10),
		"long": fmt.Sprintf("%x", noise(2, 3000)) + strings.Repeat("\nline", 2000), ".gitignore": "*.log\n",
	})
	f := s.fixture
	s.share()
	folded := must(f.StartAgent(f.ctx, "folded", oxygen.AgentOptions{InMemory: true}))(f)
	for i := range 2 + more {
		f.commit(folded, files{"text": fmt.Sprintln(i) + nine})
	}
	must(f.Land(f.ctx, "folded", oxygen.LandOptions{Fold: more == 0}))(f)
	f.commit(f, files{"dir/old": gone, "dir/new": nine + "old\n"})
	must(f.Seal(f.ctx, "@", oxygen.SealOptions{}))(f)
	must(f.Tag(f.ctx, "v1", oxygen.TagOptions{}))(f)
	f.commit(f.agent("ready"), files{"ready": "1\n"})
	f.approve("ready")
	dropped := f.agent("dropped")
	f.write(dropped, files{"unsaved": "only in the store\n"})
	must(f.DropAgent(f.ctx, "dropped", oxygen.DropAgentOptions{}))(f)

	must(f.CreateBookmark(f.ctx, "side", oxygen.CreateBookmarkOptions{}))(f)
	side := must(f.AddWorkspace(f.ctx, s.at("side"), oxygen.AddWorkspaceOptions{Bookmark: "side"}))(f)
	f.commit(side, files{"clash": "side\n"})
	f.commit(f, files{"clash": "main\n"})
	require.NotEmpty(t, must(side.Merge(f.ctx, "main", oxygen.MergeOptions{}))(f).Conflicts)
	require.NoError(t, side.Close())
	require.NoError(t, f.AddLocalFile(f.ctx, "local", oxygen.AddLocalFileOptions{Content: []byte("local\n")}))
	f.push()

	other := must(oxygen.Clone(f.ctx, s.address, s.at("other"), oxygen.CloneOptions{Options: f.options}))(f)
	f.commit(other, files{"theirs": noise(3, 70<<10)})
	must(other.Push(f.ctx, oxygen.PushOptions{}))(f)
	require.NoError(t, errors.Join(other.Close(), os.RemoveAll(s.at("other"))))
	f.write(f, files{"text": "edited\n" + nine, "ignored.log": "1\n"})
	s.stopClock()
	return s
}

// An answer is what a command gave, as text.
type answer struct {
	text string
	err  error
}

func answerOf[T any](value T, err error) answer {
	text, _ := json.Marshal(value) // results always do
	return answer{string(text), err}
}

// in runs a command as a new process would.
func (s *specimen) in(dir string, command func(*oxygen.Repo) answer) answer {
	r, err := oxygen.Open(s.ctx, s.at(dir), s.options)
	if err != nil {
		return answer{err: err}
	}
	defer r.Close()
	return command(r)
}

// workingFiles describes a workspace's files, unless the command before has failed.
func (s *specimen) workingFiles(dir string, before error) answer {
	if before != nil {
		return answer{err: before}
	}
	found := map[string]string{}
	for path, file := range freeze(s.t, s.at(dir)).files {
		if name := strings.TrimPrefix(path, s.at(dir)); !file.mode.IsDir() && !strings.HasPrefix(name, "/.oxy") {
			found[name] = digest(file.data)
		}
	}
	return answerOf(found, nil)
}

func digest(data string) string {
	if len(data) > 200 {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(data)))
	}
	return data
}

// ask runs every reading command.
func (s *specimen) ask() map[string]answer {
	ctx, answers := s.ctx, map[string]answer{}
	note := func(name string, a answer) { answers[name] = a }
	note("open", s.in("repo", func(r *oxygen.Repo) answer {
		note("status", answerOf(r.Status(ctx, oxygen.StatusOptions{})))
		note("diff", answerOf(r.Diff(ctx, oxygen.DiffOptions{})))
		note("bookmarks", answerOf(r.Bookmarks(ctx, oxygen.ListBookmarksOptions{})))
		note("remote bookmarks", answerOf(r.Bookmarks(ctx, oxygen.ListBookmarksOptions{Remote: true})))
		note("tags", answerOf(r.Tags(ctx, oxygen.ListTagsOptions{})))
		operations, err := r.Operations(ctx, oxygen.ListOperationsOptions{})
		for i := range operations {
			operations[i].ID = "" // it covers the names of states, which are random
		}
		note("operations", answerOf(operations, err))
		note("policy", answerOf(r.Policy(ctx)))
		note("identities", answerOf(r.Identities(ctx)))
		note("agents", answerOf(r.Agents(ctx, oxygen.ListAgentsOptions{})))
		// A push that fails after its event leaves the new move under the remote's bookmark, which is listed later.
		verified, unverified := r.Verify(ctx, oxygen.VerifyOptions{})
		slices.SortFunc(verified.Moves, func(a, b oxygen.Move) int { return a.ID.Compare(b.ID) })
		note("verify", answerOf(verified, unverified))
		note("blame", answerOf(r.Blame(ctx, "text", oxygen.BlameOptions{})))
		note("show", answerOf(r.Show(ctx, "tags/v1", oxygen.ShowOptions{})))
		note("log of a file", answerOf(r.Log(ctx, oxygen.LogOptions{Paths: []string{"dir/new"}})))
		note("log", answerOf(r.Log(ctx, oxygen.LogOptions{Limit: 8})))
		for _, revset := range []string{"all()", "agents()", "heads(all())", `date(after:"2030-01-01 00:02")`} {
			note(revset, answerOf(r.Select(ctx, revset, oxygen.SelectOptions{})))
		}
		for _, path := range []string{"text", "packed", "long"} {
			var out bytes.Buffer
			err := r.Cat(ctx, &out, path, oxygen.CatOptions{})
			note("cat "+path, answer{digest(out.String()), err})
		}
		return answer{}
	}))
	note("conflicts", s.in("side", func(r *oxygen.Repo) answer { return answerOf(r.Conflicts(ctx, oxygen.ListConflictsOptions{})) }))
	note("side status", s.in("side", func(r *oxygen.Repo) answer { return answerOf(r.Status(ctx, oxygen.StatusOptions{})) }))
	return answers
}

// writes are the writing commands, by name.
func (s *specimen) writes() map[string]func() answer {
	ctx := s.ctx
	in := func(dir string, command func(*oxygen.Repo) error) func() answer {
		return func() answer {
			return s.in(dir, func(r *oxygen.Repo) answer { return s.workingFiles(dir, command(r)) })
		}
	}
	return map[string]func() answer{
		"commit": in("repo", func(r *oxygen.Repo) error { return errOf(r.Commit(ctx, oxygen.CommitOptions{Message: "m"})) }),
		"land":   in("repo", func(r *oxygen.Repo) error { return errOf(r.Land(ctx, "ready", oxygen.LandOptions{})) }),
		"undo":   in("side", func(r *oxygen.Repo) error { return errOf(r.Undo(ctx, oxygen.UndoOptions{})) }),
		"pull":   in("repo", func(r *oxygen.Repo) error { return errOf(r.Pull(ctx, oxygen.PullOptions{})) }),
		"push": in("repo", func(r *oxygen.Repo) error {
			return errOf(r.Push(ctx, oxygen.PushOptions{Bookmarks: []string{"ready"}}))
		}),
		"gc":      in("repo", func(r *oxygen.Repo) error { return errOf(r.GC(ctx, oxygen.GCOptions{})) }),
		"fetch":   in("repo", func(r *oxygen.Repo) error { return errOf(r.Fetch(ctx, oxygen.FetchOptions{})) }),
		"resolve": in("side", func(r *oxygen.Repo) error { return errOf(r.Resolve(ctx, oxygen.ResolveOptions{Take: "1"})) }),
		"restore": func() answer {
			return s.in("repo", func(r *oxygen.Repo) answer {
				return s.workingFiles("repo/.oxy/agents/dropped", errOf(r.RestoreAgent(ctx, "dropped", oxygen.RestoreAgentOptions{})))
			})
		},
		"clone": func() answer {
			r, err := oxygen.Clone(ctx, s.address, s.at("clone"), oxygen.CloneOptions{Options: s.options})
			if err == nil {
				err = r.Close()
			}
			return s.workingFiles("clone", err)
		},
	}
}

func (s *specimen) fsck(options oxygen.FsckOptions) oxygen.FsckResult {
	return must(oxygen.Fsck(s.ctx, s.at("repo"), options))(s.fixture)
}
