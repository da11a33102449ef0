package git

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
)

// scratchRef is the branch on which a Writer builds. It is never written.
const scratchRef = "refs/oxy/scratch"

// A Writer adds objects to a repository through `git fast-import`, and moves no ref.
// A failure to write shows in the next call that returns an error.
type Writer struct {
	process *Process
	in      *bufio.Writer
	marks   int
}

// Writer starts a writer. The objects are in the repository once Close has returned.
func (r *Repo) Writer(ctx context.Context) (*Writer, error) {
	// With core.ignoreCase, fast-import would take two names that differ in case for one.
	p, err := r.Start(ctx, Command{Args: []string{"-c", "core.ignoreCase=false", "fast-import", "--quiet", "--done", "--date-format=raw-permissive"}})
	if err != nil {
		return nil, err
	}
	return &Writer{process: p, in: bufio.NewWriterSize(p.In, 64<<10)}, nil
}

// A Mark names a commit: one of the repository's, or one that the Writer has begun.
type Mark string

// Mark names a commit that was in the repository when the Writer started.
func (id ID) Mark() Mark { return Mark(id.String()) }

// Begin starts a commit, whose files are at first those of its first parent.
func (w *Writer) Begin(author, committer change.Ident, message string, parents ...Mark) Mark {
	w.marks++
	mark := Mark(fmt.Sprintf(":%d", w.marks))
	w.printf("reset %s\ncommit %[1]s\nmark %s\nauthor %s\ncommitter %s\ndata %d\n%s\n",
		scratchRef, mark, formatIdent(author), formatIdent(committer), len(message), message)
	verb := "from"
	for _, parent := range parents {
		w.printf("%s %s\n", verb, parent)
		verb = "merge"
	}
	return mark
}

// SetTree replaces all files of the commit with those of a tree that the repository has.
func (w *Writer) SetTree(tree ID) { w.printf("M 040000 %s \"\"\n", tree) }

// Delete removes a path from the commit.
func (w *Writer) Delete(path string) { w.printf("D %s\n", Quote(path)) }

// Link puts a submodule into the commit.
func (w *Writer) Link(path string, commit ID) { w.printf("M 160000 %s %s\n", commit, Quote(path)) }

// Put puts a file into the commit. fill must write exactly size bytes.
func (w *Writer) Put(path string, mode content.Mode, size int64, fill func(io.Writer) error) error {
	w.printf("M %s inline %s\ndata %d\n", FormatMode(mode), Quote(path), size)
	err := fill(w.in)
	if _, broken := w.in.WriteString("\n"); broken != nil {
		return w.process.Cause(broken)
	}
	return err
}

// Tree returns the tree of the commit that is being written.
func (w *Writer) Tree() (ID, error) {
	line, err := w.ask("ls \"\"\n")
	if err != nil {
		return "", err
	}
	return ParseID(strings.TrimSpace(strings.TrimPrefix(line, "040000 tree ")))
}

// ID ends the commit that is being written, and returns the ID that a mark stands for.
func (w *Writer) ID(mark Mark) (ID, error) {
	if !strings.HasPrefix(string(mark), ":") {
		return ParseID(string(mark))
	}
	line, err := w.ask("get-mark " + string(mark) + "\n")
	if err != nil {
		return "", err
	}
	return ParseID(strings.TrimSpace(line))
}

func (w *Writer) ask(question string) (line string, err error) {
	w.printf("%s", question)
	if err = w.in.Flush(); err == nil {
		line, err = w.process.Out.ReadString('\n')
	}
	if err != nil {
		return "", w.process.Cause(err)
	}
	return line, nil
}

// Close stores what was written.
func (w *Writer) Close() error {
	w.printf("reset %s\ndone\n", scratchRef)
	if err := w.in.Flush(); err != nil {
		return w.process.Cause(err)
	}
	return w.process.Wait()
}

// Stop abandons what was written, unless the Writer is closed.
func (w *Writer) Stop() { w.process.Stop() }

func (w *Writer) printf(format string, args ...any) { _, _ = fmt.Fprintf(w.in, format, args...) }

// Quote writes a path in git's C style.
func Quote(path string) string {
	quoted := append(make([]byte, 0, len(path)+2), '"')
	for _, b := range []byte(path) {
		if b < ' ' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}
