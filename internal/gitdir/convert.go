package gitdir

import (
	"context"
	"io"
	"runtime"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/git"
)

// A Conversion says how a path's file may differ from its blob.
type Conversion uint8

// The conversions. Each includes the one before.
const (
	Verbatim Conversion = iota
	OnInput             // git writes the blob as it is, but takes other line ends for the same
	OnOutput            // git writes something else: other line ends, an encoding, keywords, or what a filter such as LFS gives
)

// attributeFiles lists the files that may give a path its attributes.
func attributeFiles(path string) []string {
	files := []string{".gitattributes"}
	for dir := range content.Parents(path) {
		files = append(files, dir+"/"+files[0])
	}
	return files
}

// Conversions returns the conversion of each path.
func (c *Checkout) Conversions(ctx context.Context, paths []string) (map[string]Conversion, error) {
	conversions := map[string]Conversion{}
	if len(paths) == 0 {
		return conversions, nil
	}
	text := c.textConversion()
	if c.Enabled("core.autocrlf", false) {
		for _, path := range paths {
			conversions[path] = text
		}
	}
	out, err := c.Run(ctx, git.Command{
		Args: []string{"check-attr", "--stdin", "-z", "--all"}, Stdin: strings.NewReader(strings.Join(paths, "\x00") + "\x00"),
	})
	for rest := fields(out); len(rest) >= 3; rest = rest[3:] {
		switch path, attribute, value := rest[0], rest[1], rest[2]; {
		case value == "unset":
		case attribute == "text" || attribute == "crlf" || attribute == "eol" && value == "lf":
			conversions[path] = max(conversions[path], text)
		case attribute == "eol" || attribute == "ident" || attribute == "filter" || attribute == "working-tree-encoding":
			conversions[path] = OnOutput
		}
	}
	return conversions, err
}

// WritesCRLF returns, of some paths whose line ends git converts, those that it writes with CRLF.
func (c *Checkout) WritesCRLF(ctx context.Context, paths []string) (map[string]bool, error) {
	out, err := c.Run(ctx, git.Command{
		Args: []string{"check-attr", "--stdin", "-z", "eol"}, Stdin: strings.NewReader(strings.Join(paths, "\x00") + "\x00"),
	})
	crlf := map[string]bool{}
	for rest := fields(out); len(rest) >= 3; rest = rest[3:] {
		crlf[rest[0]] = rest[2] == "crlf" || rest[2] != "lf" && c.textConversion() == OnOutput
	}
	return crlf, err
}

// textConversion is that of a text file that has no eol attribute.
func (c *Checkout) textConversion() Conversion {
	eol := strings.ToLower(c.config["core.eol"])
	crlf := eol == "crlf" || eol != "lf" && runtime.GOOS == "windows"
	if c.Enabled("core.autocrlf", false) {
		crlf = !strings.EqualFold(c.config["core.autocrlf"], "input")
	}
	if crlf {
		return OnOutput
	}
	return OnInput
}

// Smudged passes to use what git would write for a file. An LFS file that is
// not in the checkout stays a pointer, since nothing here may download.
func (c *Checkout) Smudged(ctx context.Context, e git.Entry, use func(io.Reader) error) error {
	p, err := c.Start(ctx, git.Command{
		Args: []string{"cat-file", "--filters", "--path=" + e.Path, e.ID.String()}, Env: []string{"GIT_LFS_SKIP_SMUDGE=1"},
	})
	if err != nil {
		return err
	}
	defer p.Stop()
	if err := use(p.Out); err != nil {
		return err
	}
	return p.Wait()
}
