package formats

import (
	"crypto/sha512"
	"encoding/base64"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/policy"
)

var makeFixtures = flag.Bool("make-fixtures", false, "write "+signedFile+", if it is not there")

// signedFile has a line for each object: its name, its ID, and its bytes in base 64.
const signedFile = "testdata/signed1.txt"

const now identity.Time = 1_735_732_800_000

func key(name string) *identity.PrivateKey { return identity.KeyFromSeed(sha512.Sum512([]byte(name))) }

func keyID(name string) identity.KeyID { return key(name).Public().ID() }

// An object is made afresh. Signatures are random, so only they may differ from the stored bytes.
type object struct {
	data []byte
	// open parses and verifies an object of this kind, and returns it without signatures.
	open func(data []byte) (id identity.ID, unsigned []byte, err error)
}

func TestGoldenSignedObjects(t *testing.T) {
	objects := makeObjects(t)
	if *makeFixtures {
		require.NoFileExists(t, signedFile, "a fixture is never overwritten")
		var text []byte
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			id, _, err := objects[name].open(objects[name].data)
			require.NoError(t, err, name)
			text = fmt.Appendln(text, name, id, base64.StdEncoding.EncodeToString(objects[name].data))
		}
		require.NoError(t, os.WriteFile(signedFile, text, 0o666))
	}
	text, err := os.ReadFile(signedFile)
	require.NoError(t, err)
	require.Equal(t, len(objects), strings.Count(string(text), "\n"))
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		t.Run(fields[0], func(t *testing.T) {
			o := objects[fields[0]]
			stored, err := base64.StdEncoding.DecodeString(fields[2])
			require.NoError(t, err)
			id, want, err := o.open(stored)
			require.NoError(t, err)
			require.Equal(t, fields[1], id.String())
			_, made, err := o.open(o.data)
			require.NoError(t, err)
			require.Equal(t, want, made)
			require.Len(t, o.data, len(stored))

			// Each map's first field is its version: the envelope's, and the body's in it.
			newer := slices.Clone(stored)
			newer[2] = 2
			_, _, err = o.open(newer)
			require.ErrorAs(t, err, new(*oxy.VersionError))
			if body := bodyAt(stored); body > 0 {
				newer[2], newer[body+2] = 1, 2
				_, _, err = o.open(newer)
				require.ErrorAs(t, err, new(*oxy.VersionError))
			}
		})
	}
}

// bodyAt is 0 for an object without an envelope.
func bodyAt(data []byte) int {
	signed, _ := identity.ParseSigned(data)
	cosigned, _ := identity.ParseCosigned(data)
	return strings.Index(string(data), string(signed.Body)+string(cosigned.Body))
}

func signedBy(signer, domain string, parse func(identity.Signed) error) func([]byte) (identity.ID, []byte, error) {
	return func(data []byte) (id identity.ID, _ []byte, _ error) {
		s, err := identity.ParseSigned(data)
		if err == nil {
			err = parse(s)
		}
		if err == nil {
			err = s.Verify(domain, key(signer).Public())
		}
		s.Signature = nil
		return s.ID(domain), s.Encode(), err
	}
}

func cosignedBy(signer, domain string, parse func(identity.Signed) error) func([]byte) (identity.ID, []byte, error) {
	return func(data []byte) (id identity.ID, _ []byte, _ error) {
		c, err := identity.ParseCosigned(data)
		if err == nil {
			err = parse(identity.Signed{Body: c.Body})
		}
		if err != nil {
			return id, nil, err
		}
		id = c.ID(domain)
		err = key(signer).Public().Verify(domain, id[:], c.Signatures[0].Signature)
		c.Signatures[0].Signature = nil
		return id, c.Encode(), err
	}
}

func body[T any](parse func([]byte) (T, error)) func(identity.Signed) error {
	return func(s identity.Signed) error {
		_, err := parse(s.Body)
		return err
	}
}

func makeObjects(t *testing.T) map[string]object {
	t.Helper()
	owner, one, two := keyID("owner"), identity.ID{1}, identity.ID{2}
	checks := policy.Checks{Approvals: 1, Receipts: []string{"test"}}
	rules := policy.Policy{Roots: []identity.KeyID{owner}, RootThreshold: 1, Rules: []policy.Rule{{Pattern: "**", Keys: []identity.KeyID{owner}, Threshold: 1}}}
	genesis, err := policy.NewGenesis([32]byte{7}, []*identity.PublicKey{key("owner").Public()}, rules)
	require.NoError(t, err)
	objects := identityRecords(t, genesis.Repo)
	objects["genesis"] = object{genesis.Data, func(data []byte) (identity.ID, []byte, error) {
		g, err := policy.ParseGenesis(data)
		if err != nil {
			return identity.ID{}, nil, err
		}
		return identity.ID(g.Repo), g.Data, nil
	}}

	people := slices.SortedFunc(slices.Values([]identity.KeyID{owner, keyID("root"), keyID("reviewer")}), identity.KeyID.Compare)
	rules.Rules = []policy.Rule{{
		Pattern: "release/*", Keys: people, Threshold: 1, RequireSigned: true, Delegates: 1,
		Checks: checks, AgentWork: checks, AgentResolutions: checks, Runners: rules.Roots, Rewrite: true,
	}}
	rules.Roles = []policy.RoleRule{{Pattern: "a*", Owners: rules.Roots}, {Pattern: "b*", Replace: 1, Keys: rules.Roots}}
	revision, err := genesis.First.Propose(rules, now)
	require.NoError(t, err)
	revision, err = revision.Cosign(key("owner"), policy.RevisionDomain)
	require.NoError(t, err)
	objects["policy"] = object{revision.Encode(), cosignedBy("owner", "oxy/policy/v1", body(policy.ParseRevision))}

	move := policy.Move{
		Repo: genesis.Repo, Bookmark: "main", Previous: identity.ID{3}, Added: []identity.ID{one, two}, Removed: []identity.ID{{4}},
		Tree: identity.ID{5}, Policy: genesis.First.ID, Time: now, Accepted: []identity.ID{two}, Base: identity.ID{6},
	}
	moved, err := move.Sign(key("owner"))
	require.NoError(t, err)
	objects["move"] = object{moved.Encode(), cosignedBy("owner", "oxy/move/v1", body(policy.ParseMove))}

	add := func(name string, parse func(identity.Signed) error) func(identity.Signed, error) {
		return func(s identity.Signed, err error) {
			require.NoError(t, err)
			objects[name] = object{s.Encode(), signedBy("owner", "oxy/"+name+"/v1", parse)}
		}
	}
	candidate := move.Candidate(nil)
	add("approval", body(policy.ParseApproval))(policy.Approval{Candidate: candidate, Time: now}.Sign(key("owner")))
	withdrawal, err := policy.Approval{Candidate: candidate, Time: now, Withdrawn: true}.Sign(key("owner"))
	require.NoError(t, err)
	objects["approval-withdrawn"] = object{withdrawal.Encode(), signedBy("owner", "oxy/approval/v1", body(policy.ParseApproval))}
	add("receipt", body(policy.ParseReceipt))(policy.Receipt{Candidate: candidate, Time: now, Name: "test", Passed: true, Command: []string{"go", "test"}}.Sign(key("owner")))
	add("seal", body(policy.ParseSeal))(policy.Seal{Repo: genesis.Repo, Changes: move.Added, Time: now}.Sign(key("owner")))

	// Package change pins the bytes of every field of a body.
	data, err := (&change.Change{Author: owner, Time: int64(now), Message: "Start", Edits: []change.Edit{{
		Path: &change.PathWrite{Value: "f"}, Mode: &change.ModeWrite{Value: content.Regular}, Hunks: []change.Hunk{{Atoms: 1, Text: "x\n"}},
	}}}).Body()
	require.NoError(t, err)
	envelope, _, err := identity.Sign(key("owner"), change.Domain, data)
	add("change", func(s identity.Signed) error {
		_, err := change.Decode(change.ID(s.ID(change.Domain)), s.Signer, s.Body)
		return err
	})(envelope, err)
	return objects
}

func identityRecords(t *testing.T, repo identity.RepoID) map[string]object {
	t.Helper()
	objects, people := map[string]object{}, identity.NewDirectory(repo)
	owner := keyID("owner")
	people.SetRoots([]identity.KeyID{keyID("root")})
	// With no name, the record is only loaded.
	add := func(name, signer, kind string) func(identity.Record, error) {
		return func(r identity.Record, err error) {
			require.NoError(t, err, name)
			require.NoError(t, people.Add(r.Data), name)
			objects[name] = object{r.Data, signedBy(signer, "oxy/"+kind+"/v1", func(s identity.Signed) error {
				_, err := identity.ParseRecord(s.Encode())
				return err
			})}
			delete(objects, "")
		}
	}
	load := add("", "", "")
	introduce := func(name string, kind identity.Kind) (identity.Record, error) {
		return people.Introduce(key(name), identity.Introduction{Person: owner, Kind: kind, Name: name})
	}
	grant := func(name string) identity.Grant {
		return identity.Grant{Key: keyID(name), Scope: identity.ScopeChanges | identity.ScopeRefs, Expires: now + 9000, Name: name, Kind: identity.KindAgent}
	}
	load(people.Next(keyID("root"), key("root"), identity.Edit{Time: now, Profile: &identity.Profile{Name: "Root"}}))
	profile := &identity.Profile{Name: "Owner", Email: "owner@example.com", Expires: now + 99000}
	add("identity", "owner", "identity")(people.Next(owner, key("owner"), identity.Edit{Time: now, Profile: profile}))
	add("introduction", "coder", "introduction")(introduce("coder", identity.KindAgent))
	add("grant", "owner", "identity")(people.Next(owner, key("owner"), identity.Edit{Time: now + 1, Grant: []identity.Grant{grant("coder")}}))
	add("introduction-of-owner", "next", "introduction")(people.Introduce(key("next"), identity.Introduction{Person: owner, Kind: identity.KindOwner}))
	add("rotation", "owner", "identity")(people.Next(owner, key("owner"), identity.Edit{Time: now + 2, NewOwner: key("next").Public()}))
	add("pick", "root", "pick")(people.Pick(key("root"), owner, keyID("next"), now+3))
	add("revocation", "next", "revocation")(people.Revoke(key("next"), keyID("coder"), now+4))

	var many []identity.Grant
	for i := range 17 {
		name := fmt.Sprint("agent", i)
		load(introduce(name, identity.KindAgent))
		many = append(many, grant(name))
	}
	load(people.Next(owner, key("next"), identity.Edit{Time: now + 5, Grant: many}))
	based, err := people.Next(owner, key("next"), identity.Edit{Time: now + 6, Remove: []identity.KeyID{keyID("agent0")}})
	add("removal-with-base", "next", "identity")(based, err)
	require.NotZero(t, based.Base)
	return objects
}
