package hub_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

func TestAMailboxKeepsTheNewestRequestsForMembersAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, embedded(t))
	owner, stranger := s.signup("owner"), s.signup("stranger")
	v := owner.create("app")
	var codes []string
	for range 9 {
		request := []byte(must(vault.NewRequest(v.Address(), vault.RequestOptions{Device: identity.GenerateKey(), Label: "ci"})).String())
		require.NoError(t, stranger.store(v).Post(s.ctx, request))
		codes = append(codes, vault.MailboxCode(request))
	}
	require.ErrorContains(t, stranger.store(v).Post(s.ctx, []byte("junk")), "no request to join")
	require.Error(t, errOf(stranger.store(v).Collect(s.ctx, codes[1])))
	require.Error(t, stranger.store(v).Discard(s.ctx, codes[1]))

	mailbox := owner.store(v)
	require.ErrorIs(t, errOf(mailbox.Collect(s.ctx, codes[0])), vault.ErrNoRequest)
	require.Equal(t, codes[1], vault.MailboxCode(must(mailbox.Collect(s.ctx, codes[1]))))
	require.NoError(t, mailbox.Discard(s.ctx, codes[1]))
	require.ErrorIs(t, errOf(mailbox.Collect(s.ctx, codes[1])), vault.ErrNoRequest)
}
