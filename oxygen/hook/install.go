package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// InstallOptions say how a tool starts oxy.
type InstallOptions struct {
	// Program is the path of oxy. The default is the one on the tool's PATH.
	Program string
	// Home is where the keys are, if the tool's oxy would not find them.
	Home identity.Home
	// Shared writes hooks that suit any machine, and so may go in a file that git tracks.
	// They use neither Program nor Home.
	Shared bool
}

func (o InstallOptions) command(tool Tool) string {
	if o.Shared {
		o = InstallOptions{}
	}
	command := shellword.Quote(cmp.Or(o.Program, "oxy")) + " hook run --tool " + string(tool)
	if o.Home != "" {
		command += " --home " + shellword.Quote(string(o.Home))
	}
	return command
}

// An Installation is a tool's hooks, and the key that they sign with.
type Installation struct {
	// Tool is the one that runs them.
	Tool Tool `json:"tool"`
	// Settings is the path of the file that holds the hooks.
	Settings string `json:"settings"`
	// Agent is the name of the key that signs.
	Agent string `json:"agent"`
	// Key is that key's ID.
	Key identity.KeyID `json:"key"`
	// Expires is when the key stops signing, unless Install renews it.
	Expires identity.Time `json:"expires"`
	// Renewed is false on a machine without the owner key, where the key keeps the grant that it had.
	Renewed bool `json:"renewed"`
	// Visible says that the file is tracked or not ignored, so that the edit shows in the status.
	Visible bool `json:"visible"`
}

// Install delegates or renews the tool's key, and adds the hooks to its settings in every workspace.
// It needs the owner key or, on a machine without that, a live key from [oxygen.Repo.RequestDelegate].
// A file that git tracks is [oxygen.ErrBlocked], unless the hooks are Shared.
func Install(ctx context.Context, repo *oxygen.Repo, tool Tool, options InstallOptions) (result Installation, err error) {
	root, command := repo.Root(), options.command(tool)
	if !utf8.ValidString(command) {
		return result, errkind.New(oxygen.ErrInvalid, "JSON settings cannot hold the command %q, which is not UTF-8: move oxy or its keys", command)
	}
	s, err := loadSettings(root, tool)
	if err != nil {
		return result, err
	}
	names := s.names(root)
	if tracked, err := trackedByGit(ctx, root, names); err != nil {
		return result, err
	} else if tracked && !options.Shared {
		return result, errkind.New(oxygen.ErrBlocked, "git tracks %s, so its hooks would run for teammates too: take it out of git with `git rm --cached`, or pass --shared if they all have oxy on their PATH; nothing was changed", tool.Settings())
	}
	_, refusal := repo.AddDelegate(ctx, tool.Agent(), oxygen.AddDelegateOptions{Scope: identity.ScopeChanges, Expires: KeyLife, Kind: identity.KindAgent, Local: true})
	if refusal != nil && !errors.Is(refusal, identity.ErrNoKey) {
		return result, refusal
	}
	key, err := repo.AgentKey(ctx, tool.Agent())
	if err != nil {
		return result, cmp.Or(refusal, err)
	}
	// The prompt may have been open for long, and the tool writes this file too.
	if s, err = loadSettings(root, tool); err != nil {
		return result, err
	}
	if !s.installed() {
		err = atomicfile.Write(receiptPath(root, tool), encode(s.found))
	}
	s.install(command)
	if err == nil && !options.Shared {
		err = keepLocal(ctx, repo, names, seed(ctx, repo, s, command))
	}
	if err == nil {
		err = s.save()
	}
	if err == nil && !options.Shared {
		err = eachOther(ctx, repo, tool, func(other *settings) error {
			other.install(command)
			return other.save()
		})
	}
	if err != nil {
		return result, err
	}
	result = Installation{Tool: tool, Settings: s.path, Agent: key.Name, Key: key.Key, Expires: key.Expires, Renewed: refusal == nil}
	diffs, _ := repo.Diff(ctx, oxygen.DiffOptions{Paths: names[len(names)-1:], Stat: true}) // a link may lead to what it cannot see
	result.Visible = len(diffs) > 0
	return result, recordArchived(ctx, repo, key.Key)
}

// seed returns settings with nothing of the user's own, which may hold secrets.
func seed(ctx context.Context, repo *oxygen.Repo, like *settings, command string) []byte {
	s := *like
	s.document = &document{text: "{}\n"}
	s.install(command)
	s.excludeOuter(ctx, repo)
	return s.bytes()
}

// names returns the paths in the project that lead to the file: its own, and where links lead.
func (s *settings) names(root string) []string {
	names := []string{s.tool.Settings()}
	if rel, err := filepath.Rel(root, realPath(s.path)); err == nil && filepath.IsLocal(rel) && filepath.ToSlash(rel) != names[0] {
		names = append(names, filepath.ToSlash(rel))
	}
	return names
}

func keepLocal(ctx context.Context, repo *oxygen.Repo, names []string, seed []byte) error {
	for _, name := range names {
		if err := repo.AddLocalFile(ctx, name, oxygen.AddLocalFileOptions{Content: seed}); err != nil {
			return err
		}
		seed = nil
	}
	return nil
}

func trackedByGit(ctx context.Context, root string, names []string) (bool, error) {
	if _, err := os.Lstat(filepath.Join(root, ".git")); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	checkout, err := git.Open(ctx, root)
	if err != nil {
		return false, err
	}
	args := []string{"ls-files", "--"}
	for _, name := range names {
		args = append(args, ":(top,literal)"+name)
	}
	listed, err := checkout.Run(ctx, git.Command{Args: args})
	return len(listed) > 0, err
}

// eachOther visits the settings of the workspaces besides the first. An agent
// writes those, so one that is broken, tracked or behind a link is passed over.
func eachOther(ctx context.Context, repo *oxygen.Repo, tool Tool, visit func(*settings) error) error {
	workspaces, err := repo.Workspaces(ctx)
	for _, w := range workspaces {
		if _, err := os.Stat(w.Dir); err != nil || w.Dir == repo.Root() {
			continue
		}
		if path := filepath.Join(w.Dir, tool.Settings()); realPath(path) != path {
			continue
		}
		if err := repo.Cat(ctx, io.Discard, tool.Settings(), oxygen.CatOptions{At: w.Bookmark}); err == nil {
			continue
		}
		if s, err := loadSettings(w.Dir, tool); err == nil {
			if err := visit(s); err != nil {
				return err
			}
		}
	}
	return err
}

func receiptPath(root string, tool Tool) string {
	return filepath.Join(root, ".oxy", "hooks", string(tool)+".json")
}

// A Removal says whether there were hooks to take out.
type Removal struct {
	// Tool is the one that ran them.
	Tool Tool `json:"tool"`
	// Settings is the path of the file that held the hooks, or would have.
	Settings string `json:"settings"`
	// Removed says that it held some.
	Removed bool `json:"removed"`
}

// UninstallAt takes the hooks out of a project whose repository has been deleted.
func UninstallAt(dir string, tool Tool, _ UninstallOptions) (Removal, error) {
	s, err := loadSettings(dir, tool)
	if err != nil {
		return Removal{}, err
	}
	result := Removal{tool, s.path, s.installed()}
	_, err = s.takeOut(receipt{})
	return result, err
}

func (s *settings) takeOut(before receipt) (remains bool, err error) {
	if !s.installed() {
		return s.found.File, nil
	}
	s.uninstall(before)
	return s.saveOrRemove(before)
}

// UninstallOptions adjust [Uninstall] and [UninstallAt]. There are none yet.
type UninstallOptions struct{}

// Uninstall takes out of every workspace what Install put in. The key stays
// delegated, since sessions may still be using it.
func Uninstall(ctx context.Context, repo *oxygen.Repo, tool Tool, _ UninstallOptions) (Removal, error) {
	root := repo.Root()
	s, err := loadSettings(root, tool)
	if err != nil {
		return Removal{}, err
	}
	result, names := Removal{tool, s.path, s.installed()}, s.names(root)
	var before receipt
	data, noReceipt := os.ReadFile(receiptPath(root, tool))
	if noReceipt != nil && !result.Removed {
		return result, nil
	}
	_ = json.Unmarshal(data, &before) // without one, whatever is left empty goes
	if err := keepLocal(ctx, repo, names, nil); err != nil {
		return result, err
	}
	remains, err := s.takeOut(before)
	if err != nil {
		return result, err
	}
	// A tool that found the file ignored has not ignored it itself, and may have put private settings there.
	private := remains && !before.File
	err = eachOther(ctx, repo, tool, func(other *settings) error {
		other.includeOuter(root)
		remains, err := other.takeOut(receipt{})
		private = private || remains
		return err
	})
	for _, name := range names {
		if err == nil && !private {
			err = repo.RemoveLocalFile(ctx, name, oxygen.RemoveLocalFileOptions{})
		}
	}
	if err == nil && noReceipt == nil {
		err = atomicfile.Remove(receiptPath(root, tool))
	}
	return result, err
}
