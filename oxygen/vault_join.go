package oxygen

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/keychain"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/replica"
	"github.com/oxygen-vcs/oxy/internal/signed"
	"github.com/oxygen-vcs/oxy/internal/work"
	"github.com/oxygen-vcs/oxy/vault"
)

// JoinOptions say who asks to join a vault.
type JoinOptions struct {
	// Name and Email are for keys that are yet to be made, as in [InitOptions].
	Name, Email string
	// For makes the key a delegate of a person who is in the vault, and who then
	// admits it. No owner key is made. Kind says what holds the key: a device, by default.
	For  identity.KeyID
	Kind identity.Kind
	// Label names the key to the other members. The default is the profile's name.
	Label string
}

// A JoinRequest is a key's signed wish to join. It holds no secret.
type JoinRequest struct {
	*vault.Request
	// Text is what [Vault.AddDevice] takes.
	Text string `json:"request"`
}

// requestData is what a request carries for a repository.
type requestData struct {
	Version uint     `cbor:"0,keyasint"`
	Records [][]byte `cbor:"1,keyasint"`
}

// RequestToJoin returns what a member needs to admit this device, with its identity.
// It makes keys if Home has none, and does not contact the vault.
func (v *Vault) RequestToJoin(ctx context.Context, options JoinOptions) (_ JoinRequest, err error) {
	if err := v.personOnly("ask to join a vault"); err != nil {
		return JoinRequest{}, err
	}
	profile, people := identity.Profile{Name: options.Name, Email: options.Email}, identity.NewDirectory(v.address.Repo)
	request, records := vault.RequestOptions{Label: options.Label}, []identity.Record(nil)
	if options.For, err = v.keys.ServedPerson(options.For); err != nil {
		return JoinRequest{}, err
	}
	delegated := options.For != identity.KeyID{}
	options.Kind = cmp.Or(options.Kind, identity.KindDevice)
	if options.Kind != identity.KindDevice && (!delegated || options.Kind != identity.KindAgent && options.Kind != identity.KindHost) {
		return JoinRequest{}, errkind.New(ErrInvalid, "a key joins as a device or, for a person who is named, as an agent or a host")
	}
	if _, err := v.keys.Home.Profile(); delegated && errors.Is(err, identity.ErrNoKey) && !v.keys.Given {
		if err := v.keys.Home.InitDevice(options.For, profile); err != nil {
			return JoinRequest{}, keychain.IdentityError(err)
		}
	}
	if profile, err = v.keys.Profile(profile); err != nil {
		return JoinRequest{}, err
	}
	if request.Device, err = replica.DeviceKey(v.keys); err != nil {
		return JoinRequest{}, err
	}
	if request.Label = cmp.Or(request.Label, profile.Name); delegated {
		records = make([]identity.Record, 1)
		records[0], err = people.Introduce(request.Device, identity.Introduction{Person: options.For, Kind: options.Kind, Name: request.Label})
	} else if request.Owner, err = v.keys.OwnerKey(identity.KeyID{}); err == nil {
		_, records, err = v.keys.IntroduceOwner(people, profile, identity.At(v.core.Clock()))
	}
	if err != nil {
		return JoinRequest{}, keychain.IdentityError(err)
	}
	request.Data = codec.Encode(&requestData{signed.Version, lists.Map(records, func(r identity.Record) []byte { return r.Data })})
	signedRequest, err := vault.NewRequest(v.address, request)
	if err != nil {
		return JoinRequest{}, replica.VaultError(keychain.IdentityError(err))
	}
	return JoinRequest{signedRequest, signedRequest.String()}, vault.Remember(ctx, v.core.Home, v.address)
}

// AddDeviceOptions say on what terms a key joins.
type AddDeviceOptions struct {
	// Role is a new person's, and defaults to vault.RoleWriter. A key of one's own
	// needs it: one's own role for a device, vault.RoleAgent for an agent and vault.RoleRunner for a host.
	Role vault.Role
	// Fingerprint, if it is set, must be the request's.
	Fingerprint string
	// Expires is as in [AddDelegateOptions], for a delegate of the person who admits it.
	Expires time.Duration
}

// An Admission is a new member.
type Admission struct {
	KeyringResult
	vault.Member
	// Name is the person's own word.
	Name string `json:"name"`
	// Email is too.
	Email string `json:"email"`
	// Fingerprint is the request's.
	Fingerprint string `json:"fingerprint"`
	// Unlisted has the patterns of the policy's rules that must list the person before they can land there.
	Unlisted []string `json:"unlisted"`
}

// AddDevice admits the key that made a request, and its identity, in one event.
// The key can then read all history. Who may land is still for policy to say.
func (v *Vault) AddDevice(ctx context.Context, text string, options AddDeviceOptions) (Admission, error) {
	request, err := vault.ParseRequest(text)
	if err != nil {
		return Admission{}, replica.VaultError(err)
	}
	if request.Address.Vault != v.address.Vault || request.Address.Repo != v.address.Repo {
		return Admission{}, errkind.New(ErrInvalid, "the request is for another vault, at %q: this one is %s", request.Address.Location, v.address)
	}
	if options.Fingerprint != "" && lettersOf(options.Fingerprint) != lettersOf(request.Fingerprint) {
		return Admission{}, errkind.New(ErrUnverified, "the request has another fingerprint, so it is not the one that they made: check what you typed, or have them make a new request")
	}
	records, offer, err := readRequest(request)
	if err != nil {
		return Admission{}, err
	}
	return v.admit(ctx, request, func(c *keyringEdit) error {
		if c.Role = options.Role; request.Person == (identity.KeyID{}) {
			return c.admitDelegate(records, offer, options)
		}
		return c.admitPerson(records)
	})
}

func lettersOf(text string) string {
	return strings.ToUpper(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '-' || unicode.IsSpace(r) }), ""))
}

// readRequest returns a request's records, which may speak only of its own person, and what its key says of itself.
func readRequest(request *vault.Request) (records []identity.Record, offer identity.Introduction, err error) {
	if len(request.Data) == 0 {
		return nil, offer, nil
	}
	var data requestData
	people := identity.NewDirectory(request.Address.Repo)
	if err = signed.Decode("the request's identity", request.Data, vault.MaxRequestData, &data); err == nil {
		err = people.Add(data.Records...)
	}
	if codec.IsNewer(err) {
		return nil, offer, err
	} else if err != nil {
		return nil, offer, errkind.New(ErrUnverified, "the identity in the request does not verify: %w", err)
	}
	for _, encoded := range data.Records {
		r, _ := identity.ParseRecord(encoded) // Add has parsed it
		if r.Type == identity.TypeIdentity && r.Subject == request.Person || r.Type == identity.TypeIntroduction && r.Subject == request.Key {
			records = append(records, r)
		}
	}
	offers := people.Introductions(request.Key)
	if len(records) != len(data.Records) || len(offers) != 1 {
		return nil, offer, errkind.New(ErrUnverified, "the request holds other records than its own identity")
	}
	return records, offers[0], nil
}

func (v *Vault) admit(ctx context.Context, request *vault.Request, build func(*keyringEdit) error) (Admission, error) {
	if err := v.personOnly("change who is in a vault"); err != nil {
		return Admission{}, err
	}
	return visit(ctx, v, nil, func(a *access) (result Admission, err error) {
		result = Admission{Fingerprint: request.Fingerprint, Unlisted: []string{}}
		var last *keyringEdit
		result.KeyringResult, err = a.edit(func(c *keyringEdit) error {
			if _, member := c.ring.Member(request.Key); member {
				return errkind.New(ErrExists, "key %s is a member already", request.Key.Short())
			}
			last, c.Admit = c, request
			return build(c)
		})
		if err != nil {
			return result, err
		}
		ring := a.open.Keyring()
		result.Member, _ = ring.Member(request.Key)
		person, err := findPerson(namePeople(ring, last.people), result.Person.String())
		if err != nil {
			person.Name = result.Label // someone has taken that ID for a name
		}
		result.Name, result.Email = person.Name, person.Email
		if last.rules != nil && result.Role.Writes() {
			for _, rule := range last.rules.Rules {
				if !slices.Contains(rule.Keys, result.Person) {
					result.Unlisted = append(result.Unlisted, rule.Pattern)
				}
			}
		}
		return result, nil
	})
}

func (c *keyringEdit) admitPerson(records []identity.Record) error {
	request := c.Admit
	defer c.noticeNamesakes()
	if c.people == nil {
		if _, known := c.ring.Person(request.Person); !known && request.Person != request.OwnerKey {
			return errkind.New(ErrUnverified, "nothing shows that owner key %s speaks for %s", request.OwnerKey.Short(), request.Person.Short())
		}
		return nil
	}
	// An identity that is here already, as by an import, has no need of a rival.
	c.addAccepted(slices.DeleteFunc(slices.Clone(c.unshared), func(r identity.Record) bool {
		return r.Type == identity.TypeRevocation || r.Subject != request.Person && r.Subject != request.Key
	}))
	if _, granted := c.people.Member(request.Person, request.Key); !granted {
		if err := c.add(records...); err != nil {
			return errkind.New(ErrUnverified, "the identity in the request is at odds with the vault's: %w", err)
		}
	}
	person, _ := c.people.Person(request.Person)
	if device, _ := c.people.Member(request.Person, request.Key); person.OwnerKey != request.OwnerKey || !device.Live(c.now) {
		return errkind.New(ErrRefused, "the identity of %s does not have that owner key and that device: they can make a new request, with new keys if theirs were revoked", request.Person.Short())
	}
	return nil
}

// noticeNamesakes catches a member who meant to add a device, and a stranger who poses as a member.
func (c *keyringEdit) noticeNamesakes() {
	if _, known := c.ring.Person(c.Admit.Person); known {
		return
	}
	newcomer := identity.Profile{Name: c.Admit.Label}
	if c.people != nil {
		person, _ := c.people.Person(c.Admit.Person)
		newcomer = person.Profile
	}
	for _, p := range namePeople(c.ring, c.people) {
		if p.Name == newcomer.Name || p.Email != "" && p.Email == newcomer.Email {
			c.notice("this is a new person, and not the member %q (%s): for a further device of theirs, run `oxy vault member remove %s`, and have it ask again with an empty OXY_HOME and `--for %s`",
				p.Name, p.ID.Short(), c.Admit.Person.Short(), p.ID)
		}
	}
}

func (c *keyringEdit) admitDelegate(records []identity.Record, offer identity.Introduction, options AddDeviceOptions) error {
	if len(records) == 0 && c.people == nil {
		return nil
	}
	if offer.Person != c.me.Person {
		return errkind.New(ErrRefused, "key %s asks to act for %s, and you are %s: only that person can admit it", c.Admit.Key.Short(), offer.Person.Short(), c.me.Person.Short())
	}
	grant := identity.Grant{Key: c.Admit.Key, Scope: identity.ScopeChanges, Name: offer.Name, Kind: offer.Kind}
	fits := c.me.Role
	switch offer.Kind {
	case identity.KindAgent:
		fits, grant.Expires = vault.RoleAgent, c.now.Add(DefaultExpiry)
	case identity.KindHost:
		fits = vault.RoleRunner
	}
	// No default will do: whoever expects a teammate's request must not admit a key that signs as themselves.
	if c.Role != fits {
		return errkind.New(ErrInvalid, "key %s asks to be your own %s, and to sign as you: if it is yours, admit it with --role %s", grant.Key.Short(), offer.Kind, fits)
	}
	if c.people == nil {
		return nil
	}
	if err := c.add(records...); err != nil {
		return errkind.With(ErrUnverified, err)
	}
	if known, _ := c.people.Member(c.me.Person, grant.Key); known.Live(c.now) {
		if options.Expires == 0 {
			return nil
		}
		grant.Scope = known.Scope
	}
	grant.Expires = expiryOf((&work.Attempt{Now: c.now}), options.Expires, grant.Expires)
	return c.editIdentity(identity.Edit{Grant: []identity.Grant{grant}}, nil)
}

// AddAgentOptions adjust [Vault.AddAgent]. There are none yet.
type AddAgentOptions struct{}

// AddAgent admits the key of an agent on this machine, so that it can fetch, and push its own bookmarks.
func (v *Vault) AddAgent(ctx context.Context, name string, _ AddAgentOptions) (Admission, error) {
	key, err := v.namedAgentKey(ctx, name)
	if err != nil {
		return Admission{}, err
	}
	request, err := vault.NewRequest(v.address, vault.RequestOptions{Device: key, Label: name})
	if err != nil {
		return Admission{}, replica.VaultError(err)
	}
	return v.admit(ctx, request, func(c *keyringEdit) error {
		c.Role = vault.RoleAgent
		return nil
	})
}

// namedAgentKey returns the key of an agent's session or, if there is none of that name, of a delegate.
func (v *Vault) namedAgentKey(ctx context.Context, name string) (vault.Key, error) {
	if v.ws == nil {
		return nil, errkind.New(ErrNoRepository, "an agent belongs to a repository: run this in that one")
	}
	if err := v.personOnly("use another agent's key"); err != nil {
		return nil, err
	}
	by, err := work.Query(ctx, v.ws.space, func(k *work.Attempt) (work.Actor, error) {
		rec, err := work.LoadRecord(k, name)
		if err != nil {
			return work.Actor{}, err
		} else if rec != nil && rec.IsAgent() {
			return k.Act(v.keys.AgentKey(rec.Agent), work.AnyScope)
		}
		return namedAgent(k, name)
	})
	if err != nil {
		return nil, err
	}
	return vaultKey(by.Signer, nil)
}

func vaultKey(signer identity.Signer, err error) (vault.Key, error) {
	key, ok := signer.(vault.Key)
	if err == nil && !ok {
		err = errkind.New(ErrInvalid, "key %s cannot decrypt: it must be a vault.Key", signer.Public().ID().Short())
	}
	return key, err
}
