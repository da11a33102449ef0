package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

// A page is what the tests need of a Markdown file.
type page struct {
	anchors, links []string
	blocks         map[string][]string // by language
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	p := page{blocks: map[string][]string{}}
	headings := map[string]int{}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			name := anchor(string(node.Lines().Value(source)))
			if headings[name]++; headings[name] > 1 {
				name = fmt.Sprint(name, "-", headings[name]-1)
			}
			p.anchors = append(p.anchors, name)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.FencedCodeBlock:
			language := string(node.Language(source))
			p.blocks[language] = append(p.blocks[language], string(node.Lines().Value(source)))
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func TestTheReferenceIsCurrent(t *testing.T) {
	pages, err := generate()
	require.NoError(t, err)
	for name, want := range pages {
		got, err := os.ReadFile(filepath.Join(docsDir, name))
		require.NoError(t, err)
		assert.True(t, want == string(got), "docs/%s is stale: run `go generate ./internal/manual`", name)
	}
}

// A command that printed JSON by itself would be missing from the reference.
func TestEveryCommandReportsAResult(t *testing.T) {
	reference, err := os.ReadFile(filepath.Join(docsDir, "commands.md"))
	require.NoError(t, err)
	var silent []string
	for section := range strings.SplitSeq(string(reference), "\n#") {
		if strings.Contains(section, "```") && !strings.Contains(section, "\nJSON: ") {
			silent = append(silent, strings.Split(section, "`")[1])
		}
	}
	require.Equal(t, []string{"mcp"}, silent)
}

func TestLinksResolve(t *testing.T) {
	pages := map[string]page{}
	for _, dir := range []string{".", "docs"} {
		paths, err := filepath.Glob(filepath.Join(root, dir, "*.md"))
		require.NoError(t, err)
		for _, path := range paths {
			name := filepath.Join(dir, filepath.Base(path))
			pages[name] = readPage(t, name)
		}
	}
	require.Contains(t, pages, "README.md")

	listed := []string{"README.md"}
	for name, p := range pages {
		for _, link := range p.links {
			parsed, err := url.Parse(link)
			require.NoError(t, err, name)
			if parsed.IsAbs() {
				continue
			}
			target := name
			if parsed.Path != "" {
				target = filepath.Join(filepath.Dir(name), parsed.Path)
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link)
			} else if parsed.Fragment != "" && !slices.Contains(pages[target].anchors, parsed.Fragment) {
				t.Errorf("%s links to %s, which is no heading", name, link)
			}
			if name == "README.md" {
				listed = append(listed, target)
			}
		}
	}
	for name := range pages {
		if !slices.Contains(listed, name) {
			t.Errorf("the README does not list %s", name)
		}
	}
}
