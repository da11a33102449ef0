package oxygen

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/internal/worktree"
)

// skipPlaceholders sets aside the new files that a sandbox has made to mount over. For as long
// as a command runs, Claude Code's leaves some twenty, such as .bashrc and .mcp.json.
// They are hidden, empty and read-only. Naming one commits it.
func skipPlaceholders(k *work.Attempt, s *scan, named []string) {
	if k.Space.Memory != nil {
		return
	}
	s.files = slices.DeleteFunc(s.files, func(f pendingFile) bool {
		hidden := strings.HasPrefix(f.Path, ".") || strings.Contains(f.Path, "/.")
		if f.Status != worktree.Added || !hidden || strings.HasSuffix(f.Path, "keep") { // as in .gitkeep
			return false
		}
		info, err := os.Lstat(filepath.Join(k.Space.Dir, f.Path))
		if err != nil || info.Size() > 0 || info.Mode()&^0o444 != 0 || slices.Contains(named, f.Path) {
			return false
		}
		s.skipped = append(s.skipped, SkippedFile{Path(f.Path), "empty and read-only, like a sandbox's placeholder"})
		return true
	})
}
