package vault

import (
	"cmp"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

const ChunkSize, MaxInline = chunkSize, maxInline

// A Forgery is an event that a dishonest member edits before it is signed.
type Forgery struct {
	*eventBody
	// Key is the one that the event is under, and Slot its envelopes' object.
	Key  *ContentKey
	Slot identity.ID
	// Signer signs the event, and Owner, unless nil, the edit.
	Signer, Owner identity.Signer
}

// Forge makes the event for a draft as if the vault's device were an admin's,
// lets alter change it, and signs it. It stores nothing.
func (v *Vault) Forge(draft Draft, alter func(*Forgery)) []byte {
	at := *v.state.Load()
	signer, key, err := v.memberKey(at)
	if signer.Delegated = false; draft.Edit == nil || draft.Edit.Recover == nil {
		signer.Role = RoleAdmin
	}
	f := Forgery{eventBody: at.nextBody(draft.Kind), Key: must(key, err), Signer: v.device}
	if draft.Edit == nil {
		must(0, sealDraft(f.eventBody, signer, key, draft))
	} else {
		must(0, v.sealDraftEdit(f.eventBody, at.ring, signer, draft))
		f.Owner, f.Key = draft.Edit.Owner, v.keys.get(cmp.Or(f.Change.Epoch, &epochStart{Key: key.id}).Key)
	}
	if f.Slot = f.slot(signer.Key); alter != nil {
		alter(&f)
	}
	if f.Owner != nil {
		f.Authority = must(f.Owner.Sign(editDomain, f.authorized(f.Signer.Public().ID())))
	}
	return SignBody(f.Signer, codec.Encode(f.eventBody))
}

func SignBody(signer identity.Signer, body []byte) []byte {
	envelope, _, err := identity.Sign(signer, eventDomain, body)
	return must(envelope, err).Encode()
}

// SignAgain signs a body, and any edit in it, and returns the event that it follows.
func SignAgain(device, owner identity.Signer, data []byte) (event []byte, previous identity.ID) {
	var body eventBody
	if decodeBounded("event", data, &body) == nil && body.Change != nil {
		body.Authority = must(owner.Sign(editDomain, body.authorized(device.Public().ID())))
		data = codec.Encode(&body)
	}
	return SignBody(device, data), body.Previous
}

// Wrap replaces what the edit wraps for one member.
func (f *Forgery) Wrap(member Key, key *ContentKey) {
	id := member.Public().ID()
	for i, w := range f.Change.Wraps {
		if w.Key == id {
			f.Change.Wraps[i].Data = must(wrapFor(&device{Key: id, Encryption: must(encryptionKey(member)).PublicKey().Bytes()}, key))
		}
	}
}

// Claim changes the keyring in the snapshot.
func (f *Forgery) Claim(alter func(*Keyring)) {
	var s snapshot
	must(0, codec.Decode(must(f.Key.Open(PurposeKeyring, f.Slot, f.Snapshot)), &s))
	alter(&s.Keyring)
	f.Snapshot = f.Key.Seal(PurposeKeyring, f.Slot, codec.Encode(&s))
}

// Admit replaces the encryption key of the device that joins, with its consent.
func (f *Forgery) Admit(address Address, device Key, encryption func([]byte)) {
	c := &f.Change.Admit[0].Consent
	encryption(c.Encryption)
	c.Signature = must(device.Sign(consentDomain, c.digest(address.Repo, address.Vault)))
}

// ChunkOf encrypts any bytes as the first chunk of a stream.
func (v *Vault) ChunkOf(packed []byte) ([]byte, identity.ID) {
	_, key, err := v.memberKey(*v.state.Load())
	return must(key, err).Seal(PurposeChunk, chunkObject(0), packed), key.id
}

// ForgeRequest signs a request without a check. Without an encryption key, it has the device's.
func ForgeRequest(device Key, location, label string, data, encryption []byte) string {
	wire := requestWire{Version: 1, Details: requestDetails{Location: location, Label: label, Data: data}}
	c := must(newConsent(Address{}, device, identity.KeyID{}, wire.Details.hash()))
	if len(encryption) > 0 {
		c.Encryption = encryption
		c.Signature = must(device.Sign(consentDomain, c.digest(identity.RepoID{}, identity.ID{})))
	}
	wire.Consent = c
	return (&Request{wire: wire}).String()
}
