package vault

import (
	"encoding/base32"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

// MaxRequestData is the most bytes of an application's data in a request.
const MaxRequestData = 1 << 20

const (
	consentDomain = "oxy/vault/consent/v1"
	vouchDomain   = "oxy/vault/vouch/v1"
	detailsDomain = "oxy/vault/request/v1"

	requestPrefix    = "oxy-join:"
	maxRequestText   = 2 * MaxRequestData
	fingerprintBytes = 15
	fingerprintGroup = 4
)

// A consent is the public half of a request: a key's own word that it joins,
// without which a member could claim, and then revoke, someone else's key.
type consent struct {
	// Person is zero if the key will belong to whoever admits it.
	Person     identity.KeyID `cbor:"0,keyasint,omitzero"`
	Signing    []byte         `cbor:"1,keyasint"`
	Encryption []byte         `cbor:"2,keyasint"`
	// Details is the hash of the rest of the request.
	Details        identity.ID `cbor:"3,keyasint,omitzero"`
	Signature      []byte      `cbor:"4,keyasint,omitempty"`
	OwnerSignature []byte      `cbor:"5,keyasint,omitempty"`
}

// newConsent signs for one vault, whose ID is zero while it is being created.
func newConsent(a Address, key Key, person identity.KeyID, details identity.ID) (c consent, err error) {
	private, err := encryptionKey(key)
	if err != nil {
		return consent{}, err
	}
	c = consent{Person: person, Signing: key.Public().Bytes(), Encryption: private.PublicKey().Bytes(), Details: details}
	c.Signature, err = key.Sign(consentDomain, c.digest(a.Repo, a.Vault))
	return c, err
}

func (c consent) digest(repo identity.RepoID, vault identity.ID) []byte {
	c.Signature, c.OwnerSignature = nil, nil
	digest := codec.Sum(consentDomain, repo[:], vault[:], codec.Encode(&c))
	return digest[:]
}

func (c consent) verify(repo identity.RepoID, vault identity.ID) (*identity.PublicKey, error) {
	key, err := identity.ParsePublicKey(c.Signing)
	if err != nil || key.Verify(consentDomain, c.digest(repo, vault), c.Signature) != nil {
		return nil, because(ErrInvalid, "the request was altered, or is for another vault")
	}
	// A key that nothing can be wrapped for would block every new epoch.
	if _, err := wrapFor(&device{Encryption: c.Encryption}, NewContentKey(repo, [secretSize]byte{})); err != nil {
		return nil, because(ErrInvalid, "the request's encryption key is not usable")
	}
	return key, nil
}

type requestWire struct {
	Version uint           `cbor:"0,keyasint"`
	Consent consent        `cbor:"1,keyasint"`
	Details requestDetails `cbor:"2,keyasint"`
}

type requestDetails struct {
	// Nonce keeps a store from guessing the label from the hash.
	Nonce    [secretSize]byte `cbor:"0,keyasint"`
	Location string           `cbor:"1,keyasint"`
	Repo     identity.RepoID  `cbor:"2,keyasint"`
	Vault    identity.ID      `cbor:"3,keyasint"`
	Owner    []byte           `cbor:"4,keyasint,omitempty"`
	Label    string           `cbor:"5,keyasint"`
	Data     []byte           `cbor:"6,keyasint,omitempty"`
}

func (d *requestDetails) hash() identity.ID { return codec.Sum(detailsDomain, codec.Encode(d)) }

// A Request is a key's signed wish to join a vault. It is not secret, and not
// encrypted. Its fields are for reading: an [Edit] goes by what was signed.
type Request struct {
	// Address is the vault that it asks to join.
	Address Address `json:"address"`
	// Person and OwnerKey are zero if no owner key signed. For someone new to the
	// keyring whose Person is not their OwnerKey, Person is only a claim: check it
	// against their identity records.
	Person   identity.KeyID `json:"person,omitzero"`
	OwnerKey identity.KeyID `json:"owner_key,omitzero"`
	// Key is the one to admit.
	Key identity.KeyID `json:"key"`
	// Label is the key's own word.
	Label string `json:"label"`
	// Fingerprint is for the two people to compare, by another channel than the
	// one that carried the request.
	Fingerprint string `json:"fingerprint"`
	// Data is as in [RequestOptions].
	Data []byte `json:"-"`

	wire requestWire
}

// RequestOptions describe who asks to join.
type RequestOptions struct {
	// Device is the key that asks to join.
	Device Key
	// Owner vouches for the device. Without it, the device becomes a key of the
	// person who admits it: their agent, their runner or their further device.
	Owner identity.Signer
	// Person is the ID of Owner's person. It defaults to the ID of that key.
	Person identity.KeyID
	// Label names the device to the other members, in one line.
	Label string
	// Data is the application's own, such as identity records.
	Data []byte
}

// NewRequest signs a request to join the vault at a whole address.
func NewRequest(address Address, options RequestOptions) (*Request, error) {
	switch {
	case !address.pinned():
		return nil, ErrUnpinned
	case options.Device == nil || options.Owner == nil && options.Person != identity.KeyID{}:
		return nil, because(ErrInvalid, "a request needs a device key, and the owner key of any person that it names")
	}
	wire := requestWire{Version: signed.Version, Details: requestDetails{
		Nonce: randomBytes(), Location: address.Location, Repo: address.Repo, Vault: address.Vault, Label: options.Label, Data: options.Data,
	}}
	if options.Owner != nil {
		wire.Details.Owner, options.Person = options.Owner.Public().Bytes(), personOf(options.Person, options.Owner)
	}
	if err := wire.Details.check(); err != nil {
		return nil, err
	}
	var err error
	if wire.Consent, err = newConsent(address, options.Device, options.Person, wire.Details.hash()); err != nil {
		return nil, err
	}
	if options.Owner != nil {
		if wire.Consent.OwnerSignature, err = options.Owner.Sign(vouchDomain, wire.Consent.digest(address.Repo, address.Vault)); err != nil {
			return nil, err
		}
	}
	return wire.verify()
}

func personOf(given identity.KeyID, owner identity.Signer) identity.KeyID {
	if given == (identity.KeyID{}) {
		return owner.Public().ID()
	}
	return given
}

func (d *requestDetails) check() error {
	if len(d.Data) > MaxRequestData || len(d.Location) > maxLocation || strings.ContainsFunc(d.Location, unicode.IsControl) {
		return because(ErrInvalid, "a request has a location of one line, and at most %d bytes of data", MaxRequestData)
	}
	return identity.CheckLabel(d.Label)
}

// String returns the request as one line of about 16,000 characters.
func (r *Request) String() string {
	return requestPrefix + base64.RawURLEncoding.EncodeToString(codec.Encode(&r.wire))
}

// ParseRequest reads what [Request.String] returns, and checks its signatures.
// Spaces and line breaks anywhere in it do not count.
func ParseRequest(text string) (*Request, error) {
	if len(text) > maxRequestText {
		return nil, because(ErrInvalid, "a join request has at most %d characters", maxRequestText)
	}
	parts := strings.FieldsFunc(text, func(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Cf) })
	text, found := strings.CutPrefix(strings.Join(parts, ""), requestPrefix)
	if !found {
		return nil, because(ErrInvalid, "a join request begins with %q", requestPrefix)
	}
	var wire requestWire
	data, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err == nil {
		err = decodeBounded("the join request", data, &wire)
	}
	if newer := (*oxy.VersionError)(nil); errors.As(err, &newer) {
		return nil, newer
	} else if err != nil {
		return nil, because(ErrInvalid, "the join request is damaged or cut short: copy all of it, and nothing else")
	}
	return wire.verify()
}

func (w requestWire) verify() (*Request, error) {
	c, d := w.Consent, w.Details
	key, err := c.verify(d.Repo, d.Vault)
	if err != nil {
		return nil, err
	}
	digest := c.digest(d.Repo, d.Vault)
	r := &Request{
		Address: Address{Location: d.Location, Repo: d.Repo, Vault: d.Vault}, Person: c.Person, Key: key.ID(),
		Label: d.Label, Fingerprint: fingerprint(digest), Data: slices.Clone(d.Data), wire: w,
	}
	vouched := c.Person != identity.KeyID{}
	if c.Details != d.hash() || vouched && !signedBy(d.Owner, vouchDomain, digest, c.OwnerSignature) || !vouched && len(d.Owner)+len(c.OwnerSignature) > 0 {
		return nil, because(ErrInvalid, "the request was altered")
	}
	if vouched {
		r.OwnerKey = must(identity.ParsePublicKey(d.Owner)).ID()
	}
	if err := d.check(); err != nil {
		return nil, err
	}
	return r, nil
}

func fingerprint(digest []byte) string {
	var groups []string
	for group := range slices.Chunk(base32.StdEncoding.AppendEncode(nil, digest[:fingerprintBytes]), fingerprintGroup) {
		groups = append(groups, string(group))
	}
	return strings.Join(groups, "-")
}
