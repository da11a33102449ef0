package oxy_test

import (
	"go/build"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/testenv"
)

const module = "github.com/oxygen-vcs/oxy/"

// listed holds, without the module's prefix, what a package imports and all that it links.
type listed struct{ imports, links []string }

func listPackages(t *testing.T) map[string]listed {
	t.Helper()
	const format = `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "list", "-f", format, "./...").Output()
	require.NoError(t, err)
	packages := map[string]listed{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		parts := strings.Split(line, ";")
		packages[parts[0]] = listed{strings.Fields(parts[1]), strings.Fields(parts[2])}
		_, _ = build.ImportDir(parts[0], 0) // go test caches a result until a file that the test has read changes
	}
	return packages
}

// within reports whether a package is one of the roots, or lies below one.
func within(name string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name+"/", root+"/") })
}

func TestImports(t *testing.T) {
	packages := listPackages(t)
	forbid := func(t *testing.T, name string, roots ...string) {
		t.Helper()
		require.Contains(t, packages, name)
		for _, link := range packages[name].links {
			assert.False(t, within(link, roots...), "%s links %s", name, link)
		}
	}

	t.Run("oxy starts for every tool call, and links nothing heavy", func(t *testing.T) {
		heavy := map[string][]string{
			"./cmd/oxy-hub": {"net/http", "crypto/tls", "github.com/jackc", "github.com/minio", "github.com/prometheus", "github.com/bytemare", "./internal/web"},
			"./cmd/oxy-mcp": {"github.com/modelcontextprotocol"},
			"./cmd/oxy-qr":  {"github.com/piglig/go-qr"},
		}
		for sibling, roots := range heavy {
			for _, name := range []string{"./cmd/oxy", "./cmd/git-remote-oxy", "./oxygen"} {
				forbid(t, name, roots...)
			}
			for _, root := range roots { // or the list is out of date
				assert.True(t, slices.ContainsFunc(packages[sibling].links, func(link string) bool { return within(link, root) }), "%s does not link %s", sibling, root)
			}
		}
		forbid(t, "./vault/transparency", "net", "go.etcd.io/bbolt", "filippo.io/mldsa")
	})

	t.Run("the other public packages need no repository", func(t *testing.T) {
		for name := range packages {
			if within(name, "./identity", "./policy", "./revset", "./conflict", "./oplog", "./vault") {
				forbid(t, name, "./oxygen", "./internal/store", "./internal/history", "./internal/worktree", "./internal/cli")
			}
		}
		forbid(t, "./identity", "./policy", "./vault")
		forbid(t, "./policy", "./vault")
	})

	t.Run("the machinery builds only on the layers below", func(t *testing.T) {
		above := []string{"./oxygen"}
		for _, layer := range [][]string{
			{"./internal/replica", "./internal/upkeep"}, {"./internal/lifecycle", "./internal/gitbridge"},
			{"./internal/merge", "./internal/selection"}, {"./internal/gate"}, {"./internal/folding", "./internal/tracking"}, {"./internal/work"},
		} {
			for _, name := range layer {
				forbid(t, name, above...)
			}
			above = append(above, layer...)
		}
	})

	t.Run("the library's users import only its public packages", func(t *testing.T) {
		// None of these reads or writes a repository.
		allowed := map[string][]string{
			"./examples":     nil,
			"./internal/mcp": nil,
			"./internal/web": {"./internal/shellword"},
			"./oxygen/hook":  {"./internal/atomicfile", "./internal/errkind", "./internal/git", "./internal/shellword"},
			"./internal/cli": {
				"./internal/atomicfile", "./internal/hub/launch", "./internal/hub/relay",
				"./internal/secretenv", "./internal/shellword", "./internal/tomlerr",
			},
			"./cmd": {"./internal/cli", "./internal/hub/daemon", "./internal/mcp", "./internal/web"},
		}
		for user, internal := range allowed {
			found := false
			for name, p := range packages {
				if !within(name, user) {
					continue
				}
				found = true
				for _, imported := range p.imports {
					if user != "./examples" && within(imported, "./internal/lists", "./internal/prose") {
						continue
					}
					assert.True(t, !within(imported, "./internal") || within(imported, user) || slices.Contains(internal, imported), "%s imports %s", name, imported)
				}
			}
			assert.True(t, found, "there is no %s", user)
		}
	})
}
