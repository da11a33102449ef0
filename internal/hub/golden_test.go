package hub

import (
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec/codectest"
	"github.com/oxygen-vcs/oxy/internal/hub/wire"
	"github.com/oxygen-vcs/oxy/vault"
)

// TestGoldenRows pins each field of a row, with a value of its own, and the keys under which rows lie.
func TestGoldenRows(t *testing.T) {
	type (
		id    = identity.ID
		keyID = identity.KeyID
	)
	listed := wire.Repository{Name: "team/app", Repo: identity.RepoID{1}, Vault: id{2}}
	repo := &repository{
		Listed: listed, Head: wire.Head{Version: 1, Sequence: 3, Link: id{4}, Root: tlog.Hash{5}, Entries: 6, Entry: id{7}},
		Event: id{8}, Keyring: id{9}, Edge: edge{{10}}, LogSize: 11, Account: "owner", Bytes: 12, Reader: &readerKey{Key: keyID{13}, Seed: [identity.SeedSize]byte{14}},
	}
	token := wire.Token{Grant: wire.Grant{ID: id{15}, Key: keyID{16}, Agent: "coder", Expires: 17}, Account: "owner", Device: keyID{18}, Person: keyID{19}, Revoked: 20}
	made := map[string][]byte{
		"secrets":    codectest.Record(t, &secrets{Format: 1, Log: [32]byte{21}, Witness: [32]byte{22}, Password: []byte("setup")}),
		"password":   codectest.Record(t, &password{Generation: 23, Record: []byte("record"), Recovery: id{24}}),
		"login":      codectest.Record(t, &login{State: []byte("state"), Session: id{25}}),
		"credential": codectest.Record(t, &credential{Account: "owner", Key: keyID{26}, Expires: 27, Generation: 28, Enrols: 29, Agent: "coder", Vault: id{30}, Revoked: true}),
		"temporary":  codectest.Record(t, &temporary{Until: 31, Value: []byte("value")}),
		"repository": codectest.Record(t, repo),
		"hashes":     codectest.Record(t, &eventHashes{Before: id{32}, Completed: []tlog.Hash{{33}}, Size: 34, LogSize: 35}),
		"chunk":      codectest.Record(t, &chunk{Upload: "upload", Named: true, Size: 37}),
		"audit": codectest.Record(t, &wire.AuditEntry{
			Number: 38, Previous: id{39}, Time: 40, Account: "owner", Agent: "coder", Key: keyID{41}, Method: "append", Kind: vault.KindPush, Object: "object", Refusal: "refusal",
		}),
		"document":         codectest.Record(t, &documentRow{LogSize: 42, Document: wire.Document("document")}),
		"document-state":   wire.Document("document").State(),
		"document-account": codectest.Record(t, &wire.Account{Generation: 43, Password: wire.RecordID([]byte("record")), Devices: []keyID{{44}}}),
		"document-listing": codectest.Record(t, &wire.Listing{listed}),
		"document-tokens":  codectest.Record(t, &wire.Tokens{token}),
		"document-offer":   codectest.Record(t, &wire.Offer{Request: "request"}),
	}
	keys := repo.keys()
	for name, key := range map[string]string{
		"secrets": secretsKey, "trust": trustKey, "password": passwordKey("owner"), "device": deviceKey(keyID{45}),
		"credential": credentialKey(wire.SecretID("secret")), "invitation": invitationKey("code"), "offer": offerKey(id{46}), "event": eventKey(47),
		"repository": keys.head(), "audit": keys.entry(48), "chunk": keys.chunk(id{49}), "hashes": keys.hashes(50), "keyring": keys.keyring(), "reader": keys.reader(), "removed": keys.removed(),
		"document-account": documentKey(wire.AccountSubject("owner")), "document-listing": documentKey(wire.ListingSubject(keyID{51})),
		"document-tokens": documentKey(wire.TokensSubject(id{52})), "document-offer": documentKey(wire.ReaderSubject(id{53})),
	} {
		made["key-of-"+name] = []byte(key)
	}
	codectest.Golden(t, "testdata/rows1.txt", made)
}
