package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

type vaultStatusCmd struct {
	Check bool `help:"Also read and verify every event and chunk in the store."`
	vaultFlag
}

func (c *vaultStatusCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.VaultStatus, error) {
		return v.Status(a.ctx, oxygen.VaultStatusOptions{Check: c.Check})
	}, func(s oxygen.VaultStatus) {
		a.out.line("%s", s.URL)
		a.out.line("Epoch %d, after %s.", s.Epoch, prose.Count(int(s.Events), "event"))
		recoverable := false
		for _, p := range s.People {
			a.out.line("")
			a.out.line("%s, %s  %s", bold.of(nameAndEmail(p.Name, p.Email)), p.Role, yellow.of(p.ID.String()))
			members := slices.DeleteFunc(slices.Clone(s.Members), func(m vault.Member) bool { return m.Person != p.ID })
			if slices.ContainsFunc(members, func(m vault.Member) bool { return m.Key == s.Key }) {
				recoverable = slices.ContainsFunc(members, func(m vault.Member) bool { return m.Role == vault.RoleRecovery })
			}
			a.out.table("  ", lists.Map(members, func(m vault.Member) []span {
				row := []span{plain.of(m.Key.Short()), plain.of(memberKind(m)), cyan.of(m.Label), {}}
				if slices.Contains(s.Barred, m.Key) {
					row[3] = red.of("revoked here, and not yet removed")
				} else if m.Key == s.Key {
					row[3] = dim.of("this key")
				}
				return row
			}))
		}
		if !recoverable {
			a.chat.hint("You have no recovery key. `oxy vault recovery create` makes one, for the day that this machine is lost.")
		}
	})
}

func memberKind(m vault.Member) string {
	if m.Delegated || m.Role == vault.RoleRecovery {
		return string(m.Role)
	}
	return "device"
}

type vaultRotateCmd struct{ vaultFlag }

func (c *vaultRotateCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.KeyringResult, error) {
		return v.RotateEpoch(a.ctx, oxygen.RotateEpochOptions{})
	}, a.showEpoch)
}

type vaultRepairCmd struct {
	Event  uint64   `arg:"" optional:"" help:"The number of the event to void. Without it, a bad epoch is given up, or the event that stops replay is named."`
	Remove []string `placeholder:"PERSON" sep:"none" help:"Remove this person in the same event."`
	vaultFlag
}

func (c *vaultRepairCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.KeyringResult, error) {
		return v.Repair(a.ctx, oxygen.RepairOptions{Event: c.Event, Remove: c.Remove})
	}, func(r oxygen.KeyringResult) {
		a.showEpoch(r)
		a.chat.hint("Whoever made what is void now still has it, and can push it again.")
	})
}

type vaultPruneCmd struct {
	DryRun bool `help:"Only count them."`
	vaultFlag
}

func (*vaultPruneCmd) Help() string {
	return "It deletes nothing that an event names. If there is anything to delete, it first starts a new epoch, which takes the owner key. A push that is under way then sends its data again."
}

func (c *vaultPruneCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.PruneResult, error) {
		return v.Prune(a.ctx, oxygen.PruneOptions{DryRun: c.DryRun})
	}, func(r oxygen.PruneResult) {
		switch what := prose.Count(r.Chunks, "chunk") + " that no event names, of " + prose.Size(r.Bytes); {
		case r.Chunks == 0:
			a.chat.line("Nothing to prune: the ledger names every chunk.")
			a.warn(r.Notices)
		case c.DryRun:
			a.out.line("Would delete %s.", what)
		default:
			a.chat.line("Deleted %s.", what)
			a.showEpoch(r.KeyringResult)
		}
	})
}

func (a *app) showEpoch(r oxygen.KeyringResult) {
	for _, m := range r.Removed {
		a.chat.line("Removed %s from the vault.", strings.TrimSpace(memberKind(m)+" "+m.Key.Short()+" "+m.Label))
	}
	a.chat.line("The vault is now in epoch %d.", r.Epoch)
	if len(r.Removed) > 0 {
		a.chat.hint("A removed key reads nothing new. It keeps what it could read before.")
	}
	a.warn(r.Notices)
}

func (a *app) warn(notices []string) { a.showReport(oxygen.RemoteReport{Notices: notices}) }

type vaultDeviceCmd struct {
	Request deviceRequestCmd `cmd:"" help:"Print a request to join a vault. It makes keys if there are none."`
	Add     deviceAddCmd     `cmd:"" help:"Admit the key that made a request, with its identity."`
	Revoke  deviceRevokeCmd  `cmd:"" help:"Remove a key, revoke it, and start a new epoch."`
}

type deviceRequestCmd struct {
	URL  string         `arg:"" help:"The vault's address."`
	For  identity.KeyID `placeholder:"ID" help:"Join as a key of this person, with no owner key of its own. 'oxy vault status' shows their ID."`
	Kind *string        `enum:"device,agent,runner" placeholder:"KIND" help:"What holds that key: device (the default), agent or runner."`
	Name string         `placeholder:"NAME" help:"What to call the key. The default is your name."`
}

func (c *deviceRequestCmd) run(a *app) error {
	options := oxygen.JoinOptions{For: c.For, Label: c.Name}
	if c.Kind != nil {
		if options.Kind = identity.Kind(*c.Kind); *c.Kind == string(vault.RoleRunner) {
			options.Kind = identity.KindHost
		}
	}
	v, err := a.openVault(a.location(c.URL))
	if err != nil {
		return err
	}
	fresh, err := a.expectKeys(a.dir, "")
	if err != nil {
		return err
	}
	if fresh != nil {
		options.Name, options.Email = fresh.Name, fresh.Email
		defer a.warnIfUnlocked(keyHome())
	}
	request, err := v.RequestToJoin(a.ctx, options)
	return report(a, request, err, func(r oxygen.JoinRequest) {
		a.out.line("%s", r.Text)
		aside := a.aside()
		defer aside.flush()
		if fresh != nil {
			showNewKeys(aside, *fresh)
		}
		aside.line("Its fingerprint is %s.", bold.of(r.Fingerprint))
		aside.hint("Send the request to whoever will run `oxy vault device add`, and tell them the fingerprint by another channel.")
	})
}

type deviceAddCmd struct {
	Request     string `arg:"" optional:"" help:"The request, a file that holds it, or - for standard input."`
	Agent       string `placeholder:"NAME" complete:"agent" help:"Admit the key of an agent on this machine instead."`
	Role        string `placeholder:"ROLE" help:"A new person's role: admin, writer (the default), agent, runner or reader. A key of your own needs one: yours, agent or runner."`
	Fingerprint string `placeholder:"TEXT" help:"Refuse a request that has another fingerprint."`
	Expires     expiry `placeholder:"DURATION" help:"How long a key of your own may sign, such as 90d. An agent has 8h."`
	vaultFlag
}

func (c *deviceAddCmd) run(a *app) (err error) {
	if (c.Request == "") == (c.Agent == "") || c.Agent != "" && (c.Role+c.Fingerprint != "" || c.Expires != 0) {
		return failf(codeUsage, "give a request, or else only --agent NAME")
	}
	options := oxygen.AddDeviceOptions{Fingerprint: c.Fingerprint, Expires: time.Duration(c.Expires)}
	if c.Role != "" {
		if options.Role, err = parseRole(c.Role); err != nil {
			return err
		}
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.Admission, error) {
		if c.Agent != "" {
			return v.AddAgent(a.ctx, c.Agent, oxygen.AddAgentOptions{})
		}
		request, err := a.textOrFile(c.Request, "oxy-join:", "{")
		if err != nil {
			return oxygen.Admission{}, err
		}
		// A script may pass on all that `request --json` printed.
		var printed struct{ Request string }
		if json.Unmarshal(request, &printed) == nil {
			request = []byte(printed.Request)
		}
		return v.AddDevice(a.ctx, string(request), options)
	}, func(r oxygen.Admission) {
		a.chat.line("Admitted key %s (%s) of %s, as %s.", r.Key.Short(), r.Label, bold.of(nameAndEmail(r.Name, r.Email)), r.Role)
		if c.Agent == "" {
			a.out.line("Fingerprint %s", bold.of(r.Fingerprint))
		}
		if c.Agent == "" && c.Fingerprint == "" {
			a.chat.hint("If that is not the one that they see, run `oxy vault device revoke %s` at once.", r.Key.Short())
		}
		if len(r.Unlisted) > 0 {
			a.out.line("To let them push and land, add this line to the keys of the rules for %s:", strings.Join(r.Unlisted, ", "))
			a.out.line(`  "%s",`, r.Person.String())
			a.chat.hint("`oxy policy show > FILE` writes the policy. Edit it, and run `oxy policy set FILE` and `oxy push`.")
		}
		a.warn(r.Notices)
	})
}

func parseRole(text string) (vault.Role, error) {
	role, err := vault.ParseRole(text)
	if err != nil {
		return "", failf(codeUsage, "%v", err)
	}
	return role, nil
}

type deviceRevokeCmd struct {
	Key string `arg:"" help:"The key's ID or label."`
	vaultFlag
}

func (c *deviceRevokeCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.KeyringResult, error) {
		return v.RevokeDevice(a.ctx, c.Key, oxygen.RevokeDeviceOptions{})
	}, a.showEpoch)
}

type vaultMemberCmd struct {
	Role   memberRoleCmd   `cmd:"" help:"Give a person another role."`
	Remove memberRemoveCmd `cmd:"" help:"Remove a person with all their keys, and start a new epoch."`
}

type memberRoleCmd struct {
	Person string `arg:"" complete:"person" help:"A name, an email address or an ID."`
	Role   string `arg:"" help:"admin, writer, agent, runner or reader."`
	vaultFlag
}

func (c *memberRoleCmd) run(a *app) error {
	role, err := parseRole(c.Role)
	if err != nil {
		return err
	}
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.VaultPerson, error) {
		return v.SetPersonRole(a.ctx, c.Person, role, oxygen.SetPersonRoleOptions{})
	}, func(p oxygen.VaultPerson) {
		a.chat.line("%s has the role %s.", bold.of(nameAndEmail(p.Name, p.Email)), p.Role)
	})
}

type memberRemoveCmd struct {
	Person string `arg:"" complete:"person" help:"A name, an email address or an ID."`
	vaultFlag
}

func (c *memberRemoveCmd) run(a *app) error {
	return onVault(a, c.vaultFlag, func(v *oxygen.Vault) (oxygen.KeyringResult, error) {
		return v.RemovePerson(a.ctx, c.Person, oxygen.RemovePersonOptions{})
	}, a.showEpoch)
}
