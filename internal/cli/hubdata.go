package cli

import (
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/launch"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/prose"
)

type hubDataCmd struct {
	List             hubListCmd             `cmd:"" help:"List the accounts and repositories, and the room that they take."`
	RemoveRepository hubRemoveRepositoryCmd `cmd:"" help:"Delete a repository from the hub, for good."`
	RemoveAccount    hubRemoveAccountCmd    `cmd:"" help:"End an account, with its sessions and tokens, for good."`
}

// onStorage calls do in oxy-hub with the hub's storage, and reports its result.
func onStorage[T any](a *app, f databaseFlags, do func(*HubProgram, launch.Storage) (T, error), show func(T)) error {
	return a.inHubProgram(func(program *HubProgram) error {
		storage, err := f.storage(a)
		if err != nil {
			return err
		}
		result, err := do(program, storage)
		return report(a, result, err, show)
	})
}

type hubListCmd struct{ databaseFlags }

func (c *hubListCmd) run(a *app) error {
	return onStorage(a, c.databaseFlags, func(program *HubProgram, s launch.Storage) (launch.Inventory, error) {
		return program.List(a.ctx, s)
	}, func(all launch.Inventory) {
		a.out.table("", append([][]span{heading("ACCOUNT", "DEVICES", "QUOTA USED")}, lists.Map(all.Accounts, func(account launch.Account) []span {
			devices := plain.of(strconv.Itoa(account.Devices))
			if account.Removed {
				devices = dim.of("removed")
			}
			return []span{bold.of(account.Name), devices, plain.of(prose.Size(account.Bytes))}
		})...))
		a.out.line("")
		a.out.table("", append([][]span{heading("REPOSITORY", "ACCOUNT", "EVENTS", "SIZE", "NAME")}, lists.Map(all.Repositories, func(r launch.Repository) []span {
			return []span{yellow.of(r.Vault.String()), bold.of(r.Account), plain.of(strconv.FormatUint(r.Events, 10)), plain.of(prose.Size(r.Bytes)), cyan.of(r.Name)}
		})...))
		for _, id := range all.Unfinished {
			a.out.line("A removal was cut short, and `oxy hub data remove-repository %s` finishes it.", id.String())
		}
	})
}

type hubRemoveRepositoryCmd struct {
	ID string `arg:"" help:"Its whole ID, as 'oxy hub data list' shows it."`
	databaseFlags
	blobsFlag
	Force bool `help:"Go on although its chunks are not among those blobs."`
}

func (c *hubRemoveRepositoryCmd) run(a *app) error {
	var id identity.ID
	if id.UnmarshalText([]byte(strings.ToLower(strings.TrimSpace(c.ID)))) != nil {
		return failf(codeUsage, "this cannot be undone, so it takes all 64 digits of the repository's ID, as `oxy hub data list` shows it")
	}
	return onStorage(a, c.databaseFlags, func(program *HubProgram, s launch.Storage) (launch.Repository, error) {
		c.locateBlobs(a, &s)
		return program.RemoveRepository(a.ctx, s, id, launch.RemoveOptions{Force: c.Force})
	}, func(r launch.Repository) {
		if r.Events == 0 {
			a.chat.line("Nothing is left of repository %s.", r.Vault.Short())
			return
		}
		a.chat.line("Removed repository %s (%s) of %s, which took %s.", r.Vault.Short(), r.Name, bold.of(r.Account), prose.Size(r.Bytes))
	})
}

type hubRemoveAccountCmd struct {
	Name string `arg:"" help:"Its name."`
	databaseFlags
}

func (c *hubRemoveAccountCmd) run(a *app) error {
	return onStorage(a, c.databaseFlags, func(program *HubProgram, s launch.Storage) (launch.Account, error) {
		return program.RemoveAccount(a.ctx, s, c.Name)
	}, func(account launch.Account) {
		a.chat.line("Removed the account %s. Its sessions and tokens have ended, and so have all open invitations.", bold.of(account.Name))
		if account.Bytes > 0 {
			a.chat.line("The repositories that it created stay, and take %s.", prose.Size(account.Bytes))
		}
		a.chat.hint("Its keys stay in each vault until an admin there runs `oxy vault member remove`.")
	})
}
