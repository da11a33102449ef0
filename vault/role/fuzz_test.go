package role

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy"
	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/vault"
)

func FuzzTicket(f *testing.F) {
	text := Ticket{Handover: identity.ID{1}}.String()
	for _, seed := range []string{text, strings.ToLower(text[:40]) + "\r\n " + text[40:], text[:100], ticketPrefix} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ticket, err := ParseTicket(text)
		if newer := (*oxy.VersionError)(nil); errors.As(err, &newer) {
			return
		} else if err != nil {
			require.ErrorIs(t, err, ErrInvalid)
			return
		}
		again, err := ParseTicket(ticket.String())
		require.NoError(t, err)
		require.Equal(t, ticket, again)
	})
}

// FuzzStatement signs any statement, and replays it after a registration by the same key.
func FuzzStatement(f *testing.F) {
	session, owner := key("session"), key("owner device")
	v, err := vault.Create(f.Context(), vault.Dir(f.TempDir()), "here", vault.CreateOptions{Device: owner, Owner: key("owner")})
	require.NoError(f, err)
	require.NoError(f, v.Replay(f.Context(), nil))
	rules := Rules{Keyring: v.Keyring(), Policy: policy.Policy{Roles: []policy.RoleRule{{Pattern: "*", Replace: policy.ReplaceWriters}}}}
	relay, _ := rules.Keyring.Member(owner.Public().ID())
	apply := func(r *Register, record *Record) error {
		signature, err := owner.Sign(authorityDomain, record.id[:])
		if err != nil {
			return err
		}
		e := &vault.Event{Data: codec.Encode(&entry{1, 1, record.envelope.Encode(), &authority{owner.Public().Bytes(), signature}})}
		e.Kind, e.Sequence, e.Signer = vault.KindRole, 2, relay
		return r.Apply(e, rules)
	}
	encryption, err := encryptionKey(session)
	require.NoError(f, err)
	about := statement{Vault: rules.Keyring.Vault, Role: "role", Registration: &registration{"label", encryption.PublicKey().Bytes()}}
	first, err := sign(session, about)
	require.NoError(f, err)
	for _, s := range []statement{
		{Registration: about.Registration}, {Challenge: &challenge{Sealed: make([]byte, challengeSize)}}, {Answer: &answer{}},
		{Handover: &handover{Name: "name", Need: "need", Sealed: make([]byte, 64)}}, {Retirement: &struct{}{}}, {Rotation: &rotation{}},
		{Request: &request{Secrets: []RequestedSecret{logs}, Head: Head{Event: 1}}},
	} {
		s.Vault, s.Role, s.Session = about.Vault, about.Role, first.id
		f.Add(codec.Encode(&s), false)
		f.Add(codec.Encode(&s), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, bySession bool) {
		var s statement
		if codec.DecodeCanonical(data, &s) != nil {
			return
		}
		record, err := sign(map[bool]*identity.PrivateKey{false: owner, true: session}[bySession], s)
		require.NoError(t, err)
		if parsed, err := ParseRecord(record.String()); err == nil {
			require.Equal(t, record.String(), parsed.String())
		}
		r := new(Register)
		require.NoError(t, apply(r, first))
		if apply(r, record) != nil {
			require.Len(t, r.byRole, 1)
			require.Len(t, r.byRole["role"], 1)
			require.Zero(t, r.byRole.last("role").Session.Retired)
		}
	})
}
