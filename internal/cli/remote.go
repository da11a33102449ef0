package cli

import (
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/shellword"
	"github.com/oxygen-vcs/oxy/oxygen"
)

type vaultCmd struct {
	Init     vaultInitCmd     `cmd:"" help:"Make an encrypted remote in an empty directory, and add it."`
	Status   vaultStatusCmd   `cmd:"" help:"Show the people and keys in a vault."`
	Device   vaultDeviceCmd   `cmd:"" help:"Ask to join, admit a key, or revoke one."`
	Member   vaultMemberCmd   `cmd:"" help:"Change a person's role, or remove them."`
	Rotate   vaultRotateCmd   `cmd:"" help:"Start a new epoch, and finish any removal that is due."`
	Repair   vaultRepairCmd   `cmd:"" help:"As an admin, give up an epoch or an event that nobody gets past."`
	Prune    vaultPruneCmd    `cmd:"" help:"Delete the chunks that unfinished pushes have left in the store."`
	Recovery vaultRecoveryCmd `cmd:"" help:"Make or use a recovery key."`
	Backup   vaultBackupCmd   `cmd:"" help:"Write your keys to a file, under a passphrase."`
	Restore  vaultRestoreCmd  `cmd:"" help:"Bring your keys back from a backup."`
}

type vaultInitCmd struct {
	Location string `arg:"" name:"url" help:"Where to keep it."`
	Remote   string `placeholder:"NAME" help:"Its name here. The default is origin."`
}

func (c *vaultInitCmd) run(a *app) error {
	if err := a.open(); err != nil {
		return err
	}
	defer a.repo.Close()
	remote, err := a.repo.InitVault(a.ctx, a.location(c.Location), oxygen.InitVaultOptions{Remote: c.Remote})
	return report(a, remote, err, func(r oxygen.Remote) {
		a.chat.line("Made an encrypted remote, %s. Its address is:", bold.of(r.Name))
		a.out.line("%s", r.URL)
		a.chat.hint("Next: `oxy push` fills it.")
	})
}

// remoteFlag is for the commands that talk to one remote.
type remoteFlag struct {
	Remote string `placeholder:"NAME" help:"The remote. The default is the only one, or else origin."`
}

type remoteCmd struct {
	List   remoteListCmd   `cmd:"" default:"1" help:"List the remotes."`
	Add    remoteAddCmd    `cmd:"" help:"Name a vault of this repository."`
	Remove remoteRemoveCmd `cmd:"" help:"Forget a remote and its bookmarks. The vault stays."`
}

type remoteListCmd struct{}

func (*remoteListCmd) run(a *app) error {
	remotes, err := a.repo.Remotes(a.ctx)
	return report(a, remotes, err, func(remotes []oxygen.Remote) {
		a.out.table("", lists.Map(remotes, func(r oxygen.Remote) []span { return []span{bold.of(r.Name), plain.of(r.URL)} }))
	})
}

type remoteAddCmd struct {
	Name     string `arg:"" help:"Its name here."`
	URL      string `arg:"" help:"The address that vault init printed."`
	Restored bool   `help:"Accept a store that has lost events, as after a restore from a backup. Whoever was removed since is a member again."`
}

func (c *remoteAddCmd) run(a *app) error {
	remote, err := a.repo.AddRemote(a.ctx, c.Name, a.location(c.URL), oxygen.AddRemoteOptions{Restored: c.Restored})
	return report(a, remote, err, func(r oxygen.Remote) { a.chat.line("Added remote %s.", bold.of(r.Name)) })
}

type remoteRemoveCmd struct {
	Name string `arg:"" help:"The remote."`
}

func (c *remoteRemoveCmd) run(a *app) error {
	v, unknown := a.repo.Vault(a.ctx, c.Name)
	return report(a, namedBookmark{Name: c.Name}, a.repo.RemoveRemote(a.ctx, c.Name, oxygen.RemoveRemoteOptions{}), func(r namedBookmark) {
		a.chat.line("Removed remote %s.", bold.of(r.Name))
		if unknown == nil {
			a.chat.hint("To add it again, with any new location before the #: `oxy remote add %s %s`.", shellword.Quote(r.Name), shellword.Quote(v.URL()))
		}
	})
}

// showReport warns of what a remote holds that counts for nothing, or that did not pass.
func (a *app) showReport(r oxygen.RemoteReport) {
	a.out.flush()
	for _, v := range r.Void {
		a.errOut.line("%s event %d of %s, by %s (%s), is void: %s", yellow.of("Warning:"), v.Event, r.Remote, v.Signer.Label, v.Signer.Key.Short(), v.Reason)
	}
	for _, text := range r.Notices {
		a.errOut.line("%s %s", yellow.of("Warning:"), text)
	}
	a.errOut.flush()
}
