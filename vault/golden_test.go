package vault

import (
	"testing"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/codec/codectest"
)

// TestGoldenRecords pins each field, with a value of its own, and what is derived from them.
// The fixtures of cmd/oxy hold real events, with signatures and wraps.
func TestGoldenRecords(t *testing.T) {
	type (
		id    = identity.ID
		keyID = identity.KeyID
	)
	repo, signer := identity.RepoID{1}, keyID{2}
	asked := consent{Person: keyID{3}, Signing: []byte("signing"), Encryption: []byte("encryption"), Details: id{4}, Signature: []byte("signature"), OwnerSignature: []byte("owner's")}
	start := epochStart{Key: id{5}, Proof: id{6}, Follows: 7, Link: [32]byte{8}}
	event := eventBody{
		Version: 1, Repo: repo, Sequence: 9, Previous: id{10}, Keyring: 11, Kind: KindKeyring, Epoch: 12, Chunks: []id{{13}},
		Data: []byte("data"), Manifest: []byte("manifest"), Snapshot: []byte("snapshot"), Authority: []byte("authority"),
		Change: &change{
			Previous: id{14}, People: []personChange{{ID: keyID{15}, Owner: []byte("owner"), Role: RoleAdmin}}, Admit: []admission{{Consent: asked, Role: RoleAgent}},
			RemovePeople: []keyID{{16}}, RemoveMembers: []keyID{{17}}, Epoch: &start, Wraps: []wrap{{Key: keyID{18}, Data: []byte("wrap")}},
			AgentsLand: new(false), Void: []uint64{19},
		},
	}
	someone := Person{ID: keyID{20}, OwnerKey: keyID{21}, Role: RoleWriter}
	replayed := &ring{
		Version: 1, Repo: repo, Vault: id{22}, Head: id{23}, Sequence: 24, People: []person{{Person: someone, Owner: []byte("owner")}},
		Devices: []*device{{
			Key: keyID{25}, Person: keyID{26}, Role: RoleRunner, Label: "label", Signing: []byte("signing"), Encryption: []byte("encryption"),
			Wrap: []byte("wrap"), WrappedBy: author{Device: keyID{27}, Person: keyID{28}}, Request: id{29},
		}},
		Revoked: []keyID{{30}}, Epochs: []epoch{{Start: start, By: author{Device: keyID{31}, Person: keyID{32}}, After: id{33}, Lost: true}},
		AgentsLand: true, Voided: []uint64{34}, Left: []departure{{Key: keyID{35}, Person: keyID{36}, Request: id{37}}},
	}
	shown := Keyring{
		Repo: repo, Vault: id{38}, Head: id{39}, Epoch: 40, People: []Person{someone}, Revoked: []keyID{{41}}, AgentsLand: true,
		Members: []Member{{Key: keyID{42}, Person: keyID{43}, Role: RoleReader, Delegated: true, Label: "label"}},
	}
	details := requestDetails{Nonce: [32]byte{44}, Location: "/vault", Repo: repo, Vault: id{45}, Owner: []byte("owner"), Label: "label", Data: []byte("data")}
	seen := mark{Version: 1, Repo: repo, Vault: id{46}, Sequence: [8]byte{47}, Event: id{48}}
	key := NewContentKey(repo, [32]byte{49})
	hash := func(sum [32]byte) []byte { return sum[:] }

	codectest.Golden(t, "testdata/records1.txt", map[string][]byte{
		"event":            codectest.Record(t, &event),
		"event-least":      codectest.Record(t, &eventBody{Version: 1, Repo: repo, Sequence: 1, Kind: KindPush, Epoch: 1, Change: &change{}}),
		"event-id":         hash(identity.Signed{Signer: signer, Body: codec.Encode(&event)}.ID(eventDomain)),
		"event-slot":       hash(event.slot(signer)),
		"event-authorized": event.authorized(signer),
		"manifest":         codectest.Record(t, &manifest{Version: 1, Streams: []manifestEntry{{Size: 50}, {Size: 6, Inline: []byte("inline")}}}),
		"stream":           codectest.Record(t, &Stream{Size: 51, Inline: []byte("inline"), Chunks: []id{{52}}, Key: id{53}}),
		"keyring":          codectest.Record(t, replayed),
		"snapshot":         codectest.Record(t, &snapshot{Version: 1, Keyring: shown}),
		"request":          codectest.Record(t, &requestWire{Version: 1, Consent: asked, Details: details}),
		"request-details":  hash(details.hash()),
		"pin":              codectest.Record(t, &Pin{Sequence: 54, Event: id{55}, Keyring: []byte("keyring")}),
		"mark":             codectest.Record(t, &seen),
		"backup-note":      codectest.Record(t, &backupNote{Version: 1, Location: "/vault", Mark: seen, Hub: "hub"}),
		"key-id":           hash(key.ID()),
		"key-proof":        hash(key.proof(id{56}, signer)),
		"key-link":         hash(key.link(hash([32]byte{57}))),
		"wrap-info":        wrapInfo(repo, signer),
		"envelope":         key.seal(PurposeRefs, id{58}, [32]byte{59}, []byte("text")),
		"chunk-name":       hash(ChunkName(key.sealChunk(id{60}, []byte("text")))),
	})
}
