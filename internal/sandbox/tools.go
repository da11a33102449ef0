package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Place is somewhere that a tool writes outside the project.
type Place struct {
	Path string
	// wanted says that the tool is installed, and needs the place even if it is not there yet.
	wanted bool
	// empty is what a new file holds. It is nil for a directory.
	empty []byte
}

// Prepare makes the place if it is wanted: a confined tool may not write in its parent.
func (p Place) Prepare() {
	// If any of this fails, the tool will say what it lacks.
	if p.wanted && p.empty == nil {
		_ = os.MkdirAll(p.Path, 0o700)
	} else if p.wanted {
		if file, err := os.OpenFile(p.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, _ = file.Write(p.empty)
			_ = file.Close()
		}
	}
}

func asFiles(empty string, places []Place) []Place {
	for i := range places {
		places[i].empty = []byte(empty)
	}
	return places
}

// places returns a tool's directories. Without programs, they are used only if they exist.
func (e Env) places(programs string, paths ...string) (places []Place) {
	installed := slices.ContainsFunc(strings.Fields(programs), func(name string) bool {
		_, err := e.Find("", name)
		return err == nil
	})
	for _, path := range paths {
		if path != "" {
			places = append(places, Place{Path: path, wanted: installed})
		}
	}
	return places
}

// Caches lists where compilers and package managers write. It leaves out their
// settings and installed programs, such as ~/.cargo/bin.
func (e Env) Caches() []Place {
	home, cache := e.Get("HOME"), e.CacheDir()
	in := func(parent, name string) string { return e.dir("", parent, name) }
	golang := e.goSettings()
	first, _, _ := strings.Cut(golang.Get("GOPATH"), string(filepath.ListSeparator))
	gopath := Env{"GOPATH=" + first}.dir("GOPATH", home, "go")
	cargo, gradle := e.dir("CARGO_HOME", home, ".cargo"), e.dir("GRADLE_USER_HOME", home, ".gradle")
	places := slices.Concat(
		e.places("go", golang.dir("GOCACHE", cache, "go-build"), golang.dir("GOMODCACHE", gopath, "pkg/mod"), in(gopath, "pkg/sumdb")),
		e.places("cargo", in(cargo, "registry"), in(cargo, "git")),
		asFiles("", e.places("cargo", in(cargo, ".package-cache"), in(cargo, ".package-cache-mutate"))), // its locks
		e.places("npm", e.dir("npm_config_cache", home, ".npm"), e.dir("NPM_CONFIG_CACHE", "", "")),
		e.places("pnpm", in(e.dir("PNPM_HOME", e.dir("XDG_DATA_HOME", home, ".local/share"), "pnpm"), "store")),
		e.places("yarn", e.dir("YARN_CACHE_FOLDER", cache, "yarn"), in(home, ".yarn/berry")),
		e.places("bun", in(e.dir("BUN_INSTALL", home, ".bun"), "install/cache")),
		e.places("deno", e.dir("DENO_DIR", cache, "deno")),
		e.places("pip pip3", e.dir("PIP_CACHE_DIR", cache, "pip")),
		e.places("uv", e.dir("UV_CACHE_DIR", cache, "uv")),
		e.places("ccache", e.dir("CCACHE_DIR", cache, "ccache")),
		e.places("sccache", e.dir("SCCACHE_DIR", cache, "sccache")),
		e.places("zig", e.dir("ZIG_GLOBAL_CACHE_DIR", cache, "zig")),
		e.places("mvn", in(home, ".m2/repository")),
		e.places("dotnet", e.dir("NUGET_PACKAGES", home, ".nuget/packages")),
		e.places("gradle", in(gradle, "caches"), in(gradle, "daemon"), in(gradle, "native"), in(gradle, "wrapper"), in(gradle, ".tmp")),
		e.places("", in(cargo, ".global-cache"), in(home, ".ccache"), "/dev/shm"),
	)
	if cache != "" {
		places = append(places, Place{Path: cache, wanted: true})
	}
	return places
}

// AgentState lists where coding agents keep their logins, settings and transcripts.
// The directories of the named program are wanted, even if it is not on PATH.
func (e Env) AgentState(program string) []Place {
	home := e.Get("HOME")
	state := e.dir("XDG_STATE_HOME", home, ".local/state")
	e = e.With("PATH", e.Get("PATH")+string(filepath.ListSeparator)+filepath.Dir(program))
	return slices.Concat(
		e.places("claude", e.dir("CLAUDE_CONFIG_DIR", home, ".claude"), e.dir("", state, "claude")),
		asFiles("{}\n", e.places("claude", e.dir("", e.dir("CLAUDE_CONFIG_DIR", home, ""), ".claude.json"))),
		e.places("codex", e.dir("CODEX_HOME", home, ".codex")),
		e.places("aider", e.dir("", home, ".aider")),
		e.places("gemini", e.dir("", home, ".gemini")),
	)
}

// SelfContained returns a command line that does its work in its own processes. Codex's interactive
// program hands it to a server that all of a user's sessions share. A kernel that guards sockets makes
// it fail, and any other would let that server act for it, unconfined. `codex exec` uses no server.
func SelfContained(command []string) []string {
	const flag = "--no-daemon"
	options := command[1:]
	if end := slices.Index(options, "--"); end >= 0 {
		options = options[:end]
	}
	if filepath.Base(command[0]) != "codex" || slices.Contains(options, flag) || slices.Index(options, "exec") == 0 {
		return command
	}
	return slices.Concat(command[:1], []string{flag}, command[1:])
}
