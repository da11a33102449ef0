package hook

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// Claude Code reads instructions from every directory above its own. It leaves out the
// checkout around one of git's worktrees, and this setting has it do so around a session.
const excludesKey = "claudeMdExcludes"

// instructions lists the files and directories that Claude Code reads them from.
func instructions() []string {
	return []string{"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules"}
}

// excludeOuter keeps the model from getting two versions of the instructions that a new session has a copy of.
func (s *settings) excludeOuter(ctx context.Context, repo *oxygen.Repo) {
	if s.tool != Claude {
		return
	}
	var outer []string
	for _, name := range instructions() {
		_ = fs.WalkDir(os.DirFS(repo.Root()), name, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && repo.Cat(ctx, io.Discard, path, oxygen.CatOptions{}) == nil {
				outer = append(outer, filepath.ToSlash(filepath.Join(repo.Root(), path)))
			}
			return nil // most of them are missing
		})
	}
	if s.includeOuter(repo.Root()); outer != nil {
		s.add(s.root(), excludesKey, encode(outer))
	}
}

// renewSeed brings up to date the settings that a new session will get, if it gets any.
func renewSeed(ctx context.Context, repo *oxygen.Repo, tool Tool) error {
	s, err := loadSettings(filepath.Join(repo.Root(), ".oxy", "local"), tool)
	if err != nil || !s.installed() {
		return err
	}
	if s.excludeOuter(ctx, repo); bytes.Equal(s.bytes(), s.stored) {
		return nil
	}
	return repo.AddLocalFile(ctx, tool.Settings(), oxygen.AddLocalFileOptions{Content: s.bytes()})
}

// includeOuter takes back excludeOuter, unless the list has anything of the user's.
func (s *settings) includeOuter(root string) {
	top := s.root()
	list := top.member(excludesKey)
	foreign := func(v *value) bool {
		return !slices.ContainsFunc(instructions(), func(name string) bool {
			return strings.HasPrefix(s.stringOf(v)+"/", filepath.ToSlash(filepath.Join(root, name))+"/")
		})
	}
	if len(list.all()) > 0 && !slices.ContainsFunc(list.all(), foreign) {
		s.remove(top, list)
	}
}
