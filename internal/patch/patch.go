// Package patch writes the change to a file as a unified diff in git's format,
// which "git apply" accepts.
package patch

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/diff"
)

// A File is one side of a change. The zero value is no file.
type File struct {
	Path string
	Mode content.Mode
	Data []byte // for a submodule, the commit's name in hexadecimal

	// Binary stands in for the Data of a file that is too large to hold.
	// ID then tells whether the content changed; without it, it did.
	Binary bool
	ID     content.ID
}

// A Stat sums up a change.
type Stat struct {
	Added, Removed int  // lines
	Binary         bool // the content changed, and not by lines
}

// Count returns what Write would, without the cost of formatting.
func Count(before, after File) Stat {
	var stat Stat
	for _, c := range compare(before, after) {
		stat.add(c)
	}
	return stat
}

// Write writes the patch that turns before into after, or nothing if they are
// the same. Of a Binary file it says only that it differs.
func Write(w io.Writer, before, after File) (Stat, error) {
	var stat Stat
	out := bufio.NewWriter(w) // keeps the first error until Flush
	for _, c := range compare(before, after) {
		stat.add(c)
		c.write(out)
	}
	return stat, out.Flush()
}

func (s *Stat) add(c change) {
	s.Binary = s.Binary || c.binary
	for _, e := range c.edits {
		s.Added += e.NewLen()
		s.Removed += e.OldLen()
	}
}

// A change is one section of a patch.
type change struct {
	before, after    File
	binary           bool
	oldText, newText string
	edits            []diff.Edit
}

// compare returns the sections for a pair of files. To git, a change between a
// file, a link and a submodule is a deletion and then a creation.
func compare(before, after File) []change {
	switch {
	case before.Mode == content.Absent:
		before = File{Path: after.Path}
	case after.Mode == content.Absent:
		after = File{Path: before.Path}
	case before.Mode != after.Mode && (!before.Mode.IsFile() || !after.Mode.IsFile()):
		return append(compare(before, File{}), compare(File{}, after)...)
	}
	if before.Mode == content.Absent && after.Mode == content.Absent {
		return nil
	}
	c := change{before: before, after: after}
	if before.isBinary() || after.isBinary() {
		c.binary = !sameContent(before, after)
	} else {
		c.oldText, c.newText = before.text(), after.text()
		c.edits = diff.Texts(c.oldText, c.newText)
	}
	if before.Path == after.Path && before.Mode == after.Mode && !c.binary && len(c.edits) == 0 {
		return nil
	}
	return []change{c}
}

func (f File) isBinary() bool { return f.Binary || !content.IsText(f.Data) }

func sameContent(a, b File) bool {
	if a.Binary || b.Binary {
		return a.ID == b.ID && a.ID != content.ID{}
	}
	return bytes.Equal(a.Data, b.Data)
}

func (f File) text() string {
	if f.Mode == content.Submodule {
		return "Subproject commit " + string(f.Data) + "\n"
	}
	return string(f.Data)
}

func (c change) write(out *bufio.Writer) {
	oldName, newName := quote("a/"+c.before.Path), quote("b/"+c.after.Path)
	fmt.Fprintf(out, "diff --git %s %s\n", oldName, newName)
	switch {
	case c.before.Mode == content.Absent:
		fmt.Fprintf(out, "new file mode %s\n", gitMode(c.after.Mode))
		oldName = "/dev/null"
	case c.after.Mode == content.Absent:
		fmt.Fprintf(out, "deleted file mode %s\n", gitMode(c.before.Mode))
		newName = "/dev/null"
	case c.before.Mode != c.after.Mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", gitMode(c.before.Mode), gitMode(c.after.Mode))
	}
	if c.before.Path != c.after.Path {
		fmt.Fprintf(out, "rename from %s\nrename to %s\n", quote(c.before.Path), quote(c.after.Path))
	}
	switch {
	case c.binary:
		c.writeBinary(out, oldName, newName)
	case len(c.edits) > 0:
		fmt.Fprintf(out, "--- %s\n+++ %s\n", delimit(oldName), delimit(newName))
		writeHunks(out, diff.Lines(c.oldText), diff.Lines(c.newText), c.edits)
	}
}

func gitMode(mode content.Mode) string {
	return [...]string{
		content.Regular:    "100644",
		content.Executable: "100755",
		content.Symlink:    "120000",
		content.Submodule:  "160000",
	}[mode]
}

// delimit marks the end of a name that a reader could take to end at a space.
func delimit(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}
