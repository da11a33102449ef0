package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/oxygen"
)

// resolve replaces the lines of each conflict that it can decide, and commits.
// It never parses a marker. Conflicts that it leaves stay in the result as data.
func resolve(ctx context.Context, agent *oxygen.Session, conflicts []oxygen.Conflict, out io.Writer) error {
	// From the last to the first, so that the line numbers still to come stay right.
	for _, c := range slices.Backward(conflicts) {
		winner, decided := largest(c.Sides)
		if !decided || c.Lines == nil {
			continue
		}
		fmt.Fprintf(out, "  %s: %q becomes %q, from %s\n", c.Path, c.Ancestor, winner.Text, winner.SignerName)
		marked, err := fs.ReadFile(agent.FS(), string(c.Path))
		if err != nil {
			return err
		}
		lines := slices.Replace(slices.Collect(strings.Lines(string(marked))), c.Lines.Start-1, c.Lines.End, winner.Text)
		if err := agent.WriteFile(ctx, string(c.Path), []byte(strings.Join(lines, "")), 0o666); err != nil {
			return err
		}
	}
	_, err := agent.Commit(ctx, oxygen.CommitOptions{Message: "Keep the larger of each limit"})
	return err
}

// largest decides between sides that each give one setting a number. A real
// agent would hand the ancestor and the sides to a model here.
func largest(sides []oxygen.ConflictSide) (winner oxygen.ConflictSide, decided bool) {
	var setting string
	var most int
	for i, side := range sides {
		var name string
		var value int
		_, err := fmt.Sscanf(side.Text, "%s = %d\n", &name, &value)
		if err != nil || strings.Count(side.Text, "\n") != 1 || i > 0 && name != setting {
			return winner, false
		}
		if i == 0 || value > most {
			winner, setting, most = side, name, value
		}
	}
	return winner, len(sides) > 0
}
