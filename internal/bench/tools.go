package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// A tool is a program, with settings.
type tool struct {
	name string
	// program is empty if the tool, or something that it needs, was not found.
	program string
	env     []string
	*dialect
	// signs says that its commits must bear a signature.
	signs bool
}

func (t *tool) missing() bool { return t.program == "" }

type tools struct {
	cli, git, signedGit, jj, signedJJ *tool
	// besideGit is cli with git's settings.
	besideGit          *tool
	versions, notFound []string
}

const gitConfig = `[user]
name = ` + ownerName + `
email = ` + ownerEmail + `
[gc]
auto = 0
[maintenance]
auto = false
`

// Without the allowed signers, git would not verify a signature but only find it.
const gitSigning = `[user]
signingKey = %q
[commit]
gpgSign = true
[gpg]
format = ssh
[gpg "ssh"]
allowedSignersFile = %q
`

// By default jj leaves out files over a megabyte, and would have a smaller tree.
const jjConfig = `user.name = "` + ownerName + `"
user.email = "` + ownerEmail + `"
snapshot.max-new-file-size = 0
`

const jjSigning = `signing.behavior = "own"
signing.backend = "ssh"
signing.key = %q
`

func (b *bench) findTools() {
	home := b.runDir()
	// Nothing else of the user's environment gets through, and so none of their settings.
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "USERPROFILE=" + home, "TMPDIR=" + b.scratch, "TMP=" + b.scratch,
		"GIT_CONFIG_NOSYSTEM=1", "OXY_HOME=" + string(b.home),
	}
	configured := func(variable, text string) []string {
		path := filepath.Join(b.runDir(), "config.toml")
		check(os.WriteFile(path, []byte(text), 0o666))
		return append([]string{variable + "=" + path}, env...)
	}
	b.versions = []string{"Oxygen with " + runtime.Version()}
	git, jj, keygen := b.findPeer("git"), b.findPeer("jj"), b.find("ssh-keygen")
	key, signers := filepath.Join(home, "key"), filepath.Join(home, "signers")

	b.cli = &tool{name: "oxy", program: b.oxyProgram(), env: env, dialect: &oxyDialect, signs: true}
	b.git = &tool{name: "git", program: git, env: configured("GIT_CONFIG_GLOBAL", gitConfig), dialect: &gitDialect}
	b.besideGit = &tool{name: "oxy", program: b.cli.program, env: b.git.env, dialect: &oxyDialect}
	b.jj = &tool{name: "jj", program: jj, env: configured("JJ_CONFIG", jjConfig), dialect: &jjDialect}
	if keygen == "" {
		git, jj = "", ""
	} else {
		b.hostCommand(keygen, "-q", "-t", "ed25519", "-N", "", "-f", key)
		check(os.WriteFile(signers, append([]byte(ownerEmail+" "), must(os.ReadFile(key+".pub"))...), 0o666))
	}
	b.signedGit = &tool{
		name: "signed git", program: git, dialect: &gitDialect, signs: true,
		env: configured("GIT_CONFIG_GLOBAL", gitConfig+fmt.Sprintf(gitSigning, key, signers)),
	}
	b.signedJJ = &tool{
		name: "signed jj", program: jj, dialect: &jjDialect, signs: true,
		env: configured("JJ_CONFIG", jjConfig+fmt.Sprintf(jjSigning, key)),
	}
}

func (b *bench) find(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		b.notFound = append(b.notFound, name)
		return ""
	}
	return path
}

func (b *bench) findPeer(name string) string {
	path := b.find(name)
	if path != "" {
		b.versions = append(b.versions, strings.TrimSpace(b.hostCommand(path, "--version")))
	}
	return path
}

func (b *bench) oxyProgram() string {
	if b.oxy != "" {
		return must(filepath.Abs(must(exec.LookPath(b.oxy))))
	}
	return b.build("cmd/oxy")
}

// build compiles one of this module's programs.
func (b *bench) build(pkg string) string {
	dir := b.runDir()
	build := exec.CommandContext(b.ctx, "go", "build", "-o", dir, "github.com/oxygen-vcs/oxy/"+pkg)
	// Oxygen has no C code, but with a C compiler at hand Go would link it dynamically.
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output(build)
	return must(exec.LookPath(filepath.Join(dir, filepath.Base(pkg))))
}

// hostCommand runs a program in the user's own directory and environment.
func (b *bench) hostCommand(program string, args ...string) string {
	return output(exec.CommandContext(b.ctx, program, args...))
}

func output(cmd *exec.Cmd) string {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		check(fmt.Errorf("%s: %w: %.1000s", cmd, err, stderr.String()+stdout.String()))
	}
	return stdout.String()
}
