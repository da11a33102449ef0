package oxygen

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/tracking"
	"github.com/oxygen-vcs/oxy/internal/trust"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/gitremote"
)

// A KeyringResult says what an edit of a vault's membership left.
type KeyringResult struct {
	// Remote is its name, or empty without a repository.
	Remote string `json:"remote"`
	// Epoch is the current one.
	Epoch uint32 `json:"epoch"`
	// Removed lists the members that can read nothing new.
	Removed []vault.Member `json:"removed"`
	// Notices say what else is left to do.
	Notices []string `json:"notices"`
}

// A keyringEdit is one attempt at an event that edits a keyring, with the identity records that go with it.
type keyringEdit struct {
	vault.Edit
	*access
	ring *vault.Keyring
	me   vault.Member
	now  identity.Time

	// people and rules are the ledger's, and people gains each record of the event. Both are nil without a repository.
	people  *identity.Directory
	rules   *policy.Revision
	records []identity.Record
	// own is the repository's identities.
	own *identity.Directory
	// unshared holds the repository's own records that the ledger lacks, and the event does not carry.
	unshared []identity.Record
	// heldBack says that the event leaves out some of the person's own unshared records.
	heldBack bool
	notices  []string
}

// edit publishes what build describes. Every edit also removes the barred
// members, and gives the keyring an owner key that it has yet to hear of.
func (a *access) edit(build func(*keyringEdit) error) (KeyringResult, error) {
	// What the event cannot carry goes ahead by itself, but never ahead of a removal.
	errShareFirst, heldBack := errors.New("the event cannot carry the identity"), false
	result, err := a.publishEdit(func(c *keyringEdit) error {
		if err := build(c); err != nil {
			return err
		}
		if heldBack = c.heldBack; !heldBack || len(c.RemoveMembers)+len(c.RemovePeople) > 0 {
			return nil
		}
		if barred, err := c.open.Barred(c.ctx()); err != nil || len(barred) > 0 {
			return err
		}
		return errShareFirst
	})
	shareFirst := errors.Is(err, errShareFirst)
	if !shareFirst && (err != nil || !heldBack) {
		return result, err
	}
	if err := a.ledger.Share(); err != nil && !errors.Is(err, vault.ErrNotAllowed) {
		return result, err
	}
	if shareFirst {
		return a.publishEdit(build)
	}
	_, err = a.publishEdit(func(*keyringEdit) error { return nil })
	return result, err
}

func (a *access) publishEdit(build func(*keyringEdit) error) (KeyringResult, error) {
	var last *keyringEdit
	draft := func(e *replica.Entry) (due bool, err error) {
		last = &keyringEdit{access: a, ring: a.open.Keyring(), now: identity.At(a.core.Clock())}
		if last.me, err = a.open.Member(); err == nil && e != nil {
			err = last.loadIdentities(e)
		}
		if err == nil {
			err = build(last)
		}
		if err != nil {
			return false, err
		}
		return last.complete()
	}
	var err error
	if a.ledger != nil {
		err = a.ledger.Publish(func(e *replica.Entry) (*replica.Outgoing, error) {
			if due, err := draft(e); !due || err != nil {
				return nil, err
			}
			return &replica.Outgoing{Edit: &last.Edit, Records: last.records}, nil
		})
	} else {
		_, err = a.open.Publish(a.ctx(), nil, func() (*vault.Draft, error) {
			if due, err := draft(nil); !due || err != nil {
				return nil, err
			}
			return &vault.Draft{Edit: &last.Edit}, nil
		})
	}
	if err != nil {
		return KeyringResult{}, err
	}
	result := a.keyringResult(last.ring, a.open.Keyring())
	if result.Notices = append(result.Notices, last.notices...); a.ledger != nil {
		result.Notices = append(result.Notices, a.ledger.Report.Notices...)
	}
	return result, nil
}

func (v *Vault) keyringResult(before, after *vault.Keyring) KeyringResult {
	removed := slices.DeleteFunc(slices.Clone(before.Members), func(m vault.Member) bool { _, stays := after.Member(m.Key); return stays })
	return KeyringResult{Remote: v.remote, Epoch: after.Epoch, Removed: removed, Notices: []string{}}
}

// loadIdentities has the event carry the person's own unshared records, so that
// a successor follows them all. Pushing them first would encrypt for whoever is being removed.
func (c *keyringEdit) loadIdentities(e *replica.Entry) error {
	const room = vault.MaxData / 2
	view, err := e.Remote.Ledger.View(e.Batch)
	if err != nil {
		return err
	}
	own, err := e.Verified()
	if err != nil {
		return err
	}
	statements, err := own.Beyond(e.Batch, view)
	c.people, c.rules, c.own = view.People, view.Policy, own.People
	size, earlier := 0, false
	for _, s := range statements {
		var mine []identity.Record
		rotates := false
		for _, data := range s.Records {
			r, _ := identity.ParseRecord(data) // it is verified
			introduced := r.Type == identity.TypeIntroduction &&
				slices.ContainsFunc(own.People.Introductions(r.Subject), func(as identity.Introduction) bool { return as.Person == c.me.Person })
			if introduced || r.Type == identity.TypeIdentity && r.Subject == c.me.Person {
				mine, size = append(mine, r), size+len(data)
				key, _ := own.People.Member(c.me.Person, r.Subject)
				rotates = rotates || introduced && key.Kind == identity.KindOwner
			} else {
				c.unshared = append(c.unshared, r)
			}
		}
		// Once the ledger has a rotation, it takes no policy or revocation that the old key signed.
		if c.heldBack = c.heldBack || size > room || rotates && earlier && !c.ledger.Shared; !c.heldBack {
			c.addAccepted(mine)
		}
		earlier = earlier || s.Policy != nil || len(mine) < len(s.Records)
	}
	return err
}

// addAccepted carries those of some records that the ledger will take.
func (c *keyringEdit) addAccepted(records []identity.Record) {
	if c.add(records...) != nil {
		// The directory has kept those that it verified, and takes exactly those again.
		for _, r := range records {
			_ = c.add(r)
		}
	}
}

func (c *keyringEdit) add(records ...identity.Record) error {
	err := c.people.Add(lists.Map(records, func(r identity.Record) []byte { return r.Data })...)
	if err == nil {
		c.records = append(c.records, records...)
	}
	return err
}

// ownerKey returns the key that signs for the person's identity.
func (c *keyringEdit) ownerKey() (identity.Signer, error) {
	person, known := c.people.Person(c.me.Person)
	if !known {
		return nil, errkind.New(ErrBlocked, "the vault does not have your identity yet: `oxy push` sends it")
	}
	return c.keys.ExactOwnerKey(person.OwnerKey)
}

// editIdentity adds the person's next identity to the event, if the vault has identities.
func (c *keyringEdit) editIdentity(edit identity.Edit, newcomer identity.Signer) error {
	if c.people == nil {
		return nil
	}
	owner, err := c.ownerKey()
	if err != nil {
		return err
	}
	edit.Time = c.now
	records, err := keychain.Delegate(c.people, c.me.Person, owner, edit, newcomer)
	c.records = append(c.records, records...)
	return err
}

func (c *keyringEdit) notice(format string, args ...any) {
	c.notices = append(c.notices, fmt.Sprintf(format, args...))
}

// complete reports whether there is anything to publish.
func (c *keyringEdit) complete() (due bool, err error) {
	if c.Recover != nil {
		return true, nil
	}
	barred, err := c.open.Barred(c.ctx())
	if err != nil {
		return false, err
	}
	for _, m := range barred {
		// One that this device may not remove makes the vault refuse the edit, and say who can.
		if mayRemove(c.me, m) == nil && !slices.Contains(c.RemovePeople, m.Person) {
			c.RemoveMembers = append(c.RemoveMembers, m.Key)
		}
	}
	c.removeAgentsOfDevices()
	c.carryRevocations()
	held, _ := c.ring.Person(c.me.Person)
	if c.NewOwner = c.ownerKeyAfter(held.OwnerKey); c.NewOwner != nil {
		c.noticeLostGrants()
	}
	if due = c.Admit != nil || c.Rotate || c.AgentsLand != nil || c.NewOwner != nil || c.Recovery != nil ||
		len(barred)+len(c.Roles)+len(c.RemoveMembers)+len(c.RemovePeople) > 0; due {
		c.Owner, err = c.keys.ExactOwnerKey(held.OwnerKey)
	}
	return due, err
}

// removeAgentsOfDevices has another person's agents go with a device of theirs. Their keys
// may be on the same machine, without a passphrase, and would go on reading.
func (c *keyringEdit) removeAgentsOfDevices() {
	for _, key := range c.RemoveMembers {
		device, _ := c.ring.Member(key)
		if device.Delegated || device.Role == vault.RoleRecovery || device.Person == c.me.Person {
			continue
		}
		for _, m := range c.ring.Members {
			if m.Person == device.Person && m.Delegated && m.Role != vault.RoleRunner && !slices.Contains(c.RemoveMembers, m.Key) {
				c.RemoveMembers = append(c.RemoveMembers, m.Key)
			}
		}
	}
}

// noticeLostGrants names the person's members that the old owner key granted without the rotation's knowledge.
func (c *keyringEdit) noticeLostGrants() {
	for _, m := range c.ring.Members {
		if c.people == nil || m.Person != c.me.Person || slices.Contains(c.RemoveMembers, m.Key) {
			continue
		}
		switch _, granted := c.people.Member(m.Person, m.Key); {
		case granted:
		case m.Role == vault.RoleRecovery:
			c.notice("your recovery key was made where the rotation was not known, and no longer works: run `oxy vault recovery create`")
		default:
			c.notice("key %s (%s) was admitted where the rotation was not known, and has lost its grant: if it is yours, run `oxy identity delegate add %[1]s`, and otherwise `oxy vault device revoke %[1]s`", m.Key.Short(), m.Label)
		}
	}
}

func mayRemove(me, m vault.Member) error {
	switch {
	case m.Key == me.Key:
		return errRemovesItself()
	case m.Person != me.Person && me.Role != vault.RoleAdmin:
		return errkind.New(ErrRefused, "key %s is another person's, and only an admin of the vault removes it", m.Key.Short())
	}
	return nil
}

func errRemovesItself() error {
	return errkind.New(ErrRefused, "a device cannot remove itself from a vault, since it would know the new key: do it from another device, ask an admin, or run `oxy vault recovery use` with an empty OXY_HOME")
}

// carryRevocations adds the repository's revocations of the members that the event removes, or of their owner keys.
func (c *keyringEdit) carryRevocations() {
	for _, r := range c.unshared {
		ends := func(key identity.KeyID) bool {
			m, _ := c.ring.Member(key)
			person, _ := c.people.Person(m.Person)
			return r.Subject == key || r.Subject == person.OwnerKey
		}
		if r.Type == identity.TypeRevocation && slices.ContainsFunc(c.RemoveMembers, ends) {
			_ = c.add(r) // one that the ledger cannot take yet goes with a push
		}
	}
}

// ownerKeyAfter returns the owner key that has replaced the keyring's, or nil.
func (c *keyringEdit) ownerKeyAfter(held identity.KeyID) *identity.PublicKey {
	if c.people == nil {
		if newest, err := c.keys.OwnerKey(identity.KeyID{}); err == nil && newest.Public().ID() != held {
			return newest.Public()
		}
		return nil
	}
	if old, _ := c.people.Member(c.me.Person, held); old.Removed == 0 {
		return nil
	}
	person, _ := c.people.Person(c.me.Person)
	return c.people.PublicKey(person.OwnerKey)
}

// checkStaysMember refuses a revocation of the device that would have to carry it out.
func checkStaysMember(k *work.Attempt, view *trust.View) error {
	if k.Space.AgentKey != nil {
		return nil
	}
	device, _ := k.Space.Keys.DeviceKey() // without one, there is nothing to lose
	if device == nil {
		return nil
	}
	remotes, err := tracking.Remotes(k)
	for _, r := range remotes {
		ring, err := tracking.PinnedKeyring(k, r)
		if err != nil {
			return err
		}
		if slices.Contains(replica.KeysOf(replica.RevokedAmong(view.People, ring.Members)), device.Public().ID()) {
			return errRemovesItself()
		}
	}
	return err
}

// updateKeyrings tells each remote of keys that have ended, or with none of a rotation.
func (w *Workspace) updateKeyrings(ctx context.Context, revoked []identity.Member) ([]KeyringResult, error) {
	vaults, err := work.Query(ctx, w.space, func(k *work.Attempt) (vaults []*Vault, err error) {
		remotes, err := tracking.Remotes(k)
		for _, r := range remotes {
			ring, err := tracking.PinnedKeyring(k, r)
			if err != nil {
				return nil, err
			}
			// Few agents are members, and one that has joined since the last fetch is still barred.
			concerns := func(m identity.Member) bool {
				_, member := ring.Member(m.Key)
				return member || m.Kind != identity.KindAgent
			}
			if revoked == nil || slices.ContainsFunc(revoked, concerns) {
				vaults = append(vaults, w.vaultOf(r))
			}
		}
		return vaults, err
	})
	results := []KeyringResult{}
	for _, v := range vaults {
		result, failure := v.catchUp(ctx, revoked)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("remote %s has yet to hear of it, which `oxy vault rotate --remote %[1]s` will see to: %w", v.remote, failure))
		} else if len(result.Removed) > 0 {
			results = append(results, result)
		}
	}
	return results, err
}

// announceRotation gives the newest owner key to each remote's keyring, and to that of the vault that git uses here.
func (w *Workspace) announceRotation(ctx context.Context) error {
	_, err := w.updateKeyrings(ctx, nil)
	if failure := w.updateGitKeyring(ctx); failure != nil {
		err = errors.Join(err, fmt.Errorf("git's vault has yet to hear of it, which `oxy vault rotate --remote NAME`, with git's name for it, will see to: %w", failure))
	}
	return err
}

func (w *Workspace) updateGitKeyring(ctx context.Context) error {
	if !w.BesideGit() {
		return nil
	}
	core := w.space.Repo
	userHome, _ := os.UserHomeDir() // without one, "~" is a name like any other
	url, err := gitremote.Find(ctx, core.Root, gitremote.FindOptions{UserHome: userHome})
	if err != nil || url == "" {
		return err
	}
	if _, err := w.Vault(ctx, url); !errors.Is(err, ErrNotFound) {
		return err // it is a remote of the repository too
	}
	v, err := OpenVault(ctx, url, Options{Home: core.Home, Now: core.Clock, OpenStore: core.OpenStore, Hub: core.Hub})
	if err == nil {
		v.keys = w.space.Keys
		_, err = v.catchUp(ctx, nil)
	}
	return err
}

func (v *Vault) catchUp(ctx context.Context, revoked []identity.Member) (KeyringResult, error) {
	for _, m := range revoked {
		// The bar is for this user's other clones, which know nothing of the revocation.
		if m.Kind != identity.KindOwner {
			if err := vault.Bar(v.core.Home, v.address, m.Key.String()); err != nil {
				return KeyringResult{}, err
			}
		}
	}
	return visit(ctx, v, nil, func(a *access) (KeyringResult, error) { return a.edit(func(*keyringEdit) error { return nil }) })
}
