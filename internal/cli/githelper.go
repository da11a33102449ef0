package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/gitremote"
)

const gitURLPrefix = gitremote.URLPrefix

// A gitHelper is one run of git-remote-oxy. Its standard input and output
// belong to git: see githelper_protocol.go.
type gitHelper struct {
	*app
	name, location string // as git gave them
	gitDir         string
	remote         *gitremote.Remote // nil until git asks for the refs

	push                    gitremote.PushOptions
	leases                  map[string]string
	force, cloning, checks  bool
	filtered, showsProgress bool
	transfer                gitremote.Progress
}

// MainGitRemote is Main for git-remote-oxy.
func MainGitRemote(args []string) int {
	delayCollection()
	defer whenSlow(limitHeap).Stop()
	a := &app{out: newPrinter(os.Stdout), errOut: newPrinter(os.Stderr)}
	a.ctx, a.interrupt = interruptible()
	defer a.errOut.flush()
	if len(args) != 2 {
		a.errOut.line("Git runs this program for a URL that begins with %s, as in `git clone %sADDRESS DIR`.", gitURLPrefix, gitURLPrefix)
		return exitUsage
	}
	h := &gitHelper{app: a, name: args[0], location: args[1], gitDir: os.Getenv("GIT_DIR"), leases: map[string]string{}}
	err := h.converse(os.Stdin)
	if h.remote != nil {
		err = errors.Join(err, h.remote.Close())
	}
	if err == nil || a.out.readerLeft() {
		return exitDone
	}
	h.endProgress()
	f := a.describe(err)
	f.print(a.errOut)
	if errors.Is(err, vault.ErrNotMember) {
		a.errOut.hint("`oxy vault device request ADDRESS` asks to join, and a member admits you.")
	}
	return f.exit
}

func (h *gitHelper) openRemote() (err error) {
	if h.remote != nil {
		return nil
	}
	h.location = expandHome(h.location)
	home := keyHome()
	if home == "" {
		return failf(codeConfig, "there is nowhere to keep your keys: set OXY_HOME or HOME")
	}
	h.remote, err = gitremote.Open(h.ctx, h.location, gitremote.Options{
		GitDir: h.gitDir, Home: home, Founder: h.founder, Progress: h.showProgress, OpenStore: h.hubClient().OpenStore,
		Void: func(e vault.Header) {
			h.errOut.line("%s skipped push %d by key %s: %s", yellow.of("Warning:"), e.Sequence, e.Signer.Key.Short(), e.Void.Error())
		},
	})
	return err
}

// founder makes keys if there are none. Only this can prompt, and does so on the terminal itself.
func (h *gitHelper) founder() (options vault.CreateOptions, err error) {
	if terminal := promptingTerminal(); terminal != nil {
		protocol := os.Stdin
		os.Stdin = terminal
		defer func() { os.Stdin = protocol; terminal.Close() }()
	}
	home := keyHome()
	fresh, err := h.expectKeys(".", "")
	if err != nil {
		return options, err
	}
	if fresh != nil {
		if err := home.Init(identity.Profile{Name: fresh.Name, Email: fresh.Email}, h.passphrase); err != nil {
			return options, err
		}
		showNewKeys(h.errOut, *fresh)
		h.warnIfUnlocked(home)
	}
	owner, err := home.Owner(h.passphrase)
	if err != nil {
		return options, err
	}
	options.Owner = owner
	// Such a vault has no identities, so a person goes by the label of their key.
	if profile, err := home.Profile(); err == nil && identity.CheckLabel(profile.Name) == nil {
		options.Label = profile.Name
	}
	return options, owner.Unlock()
}

// promptingTerminal returns nil where git itself would not prompt.
func promptingTerminal() *os.File {
	switch strings.ToLower(os.Getenv("GIT_TERMINAL_PROMPT")) {
	case "0", "false", "no", "off":
		return nil
	}
	name := "/dev/tty"
	if runtime.GOOS == "windows" {
		name = "CONIN$"
	}
	terminal, _ := os.OpenFile(name, os.O_RDWR, 0) // there may be none
	return terminal
}

// announce is not silenced by --quiet: the address is needed to share the vault.
func (h *gitHelper) announce() {
	address := h.remote.Address()
	h.errOut.line("Made a vault in %s. Members clone it with:", address.Location)
	h.errOut.line("  git clone %s %s", shellword.Quote(gitURLPrefix+address.String()), shellword.Quote(filepath.Base(address.Location)))
}

func (h *gitHelper) pinURL() error {
	if h.name == h.location || h.remote.Address().String() == h.location {
		return nil
	}
	return h.remote.PinURL(h.ctx, h.name)
}

func (h *gitHelper) showProgress(p gitremote.Progress) {
	if h.transfer = p; h.showsProgress && time.Now().After(h.progress.next) {
		h.progress.next = time.Now().Add(progressInterval)
		h.drawProgress("\r")
	}
}

func (h *gitHelper) drawProgress(end string) {
	p := h.transfer
	text := "Sending packs: " + prose.Size(p.Done)
	if !p.Sending {
		text = fmt.Sprintf("Receiving packs: %3d%% of %s", min(100*p.Done/max(p.Total, 1), 100), prose.Size(p.Total))
	}
	const widest = len("Sending packs: 1000.0 MB")
	h.errOut.raw(pad(text, widest) + end)
	h.errOut.flush()
}

func (h *gitHelper) endProgress() {
	if h.showsProgress && h.transfer.Done > 0 {
		h.drawProgress("\n")
	}
	h.transfer = gitremote.Progress{}
}
