package role

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
)

var (
	siteToken = RequestedSecret{"site-token", "publish the site", AccessWrite}
	logs      = RequestedSecret{"logs", "check the deployment", AccessRead}
)

func TestASealAnswersTheHoldersRequest(t *testing.T) {
	m := newTeam(t)
	c, ctx, secret := m.client("teammate"), t.Context(), []byte("secret")
	m.proven("deployer", "first")
	_, err := c.Seal(ctx, "deployer", secret, SealOptions{Name: "logs"})
	require.ErrorIs(t, err, ErrNotFound)

	s, err := m.client("relay").Request(ctx, "Deployer", key("first"), []RequestedSecret{siteToken, logs})
	require.NoError(t, err)
	require.Equal(t, []RequestedSecret{logs, siteToken}, s.Request.Secrets)
	stored, err := Parse(m.view().Encode())
	require.NoError(t, err)
	require.Equal(t, s, stored.Latest("deployer"))

	given, err := c.Seal(ctx, "deployer", secret, SealOptions{Name: "site-token"})
	h, ticket := given.Handover, given.Ticket
	require.NoError(t, err)
	require.Equal(t, siteToken, RequestedSecret{h.Name, h.Need, h.Access})
	require.Equal(t, s.Request.ID, h.Request)
	opened, err := m.view().Open(ticket, key("first"))
	require.NoError(t, err)
	require.Equal(t, secret, opened)

	// What was not asked for takes the sender's own word, and shows as that.
	_, err = c.Seal(ctx, "deployer", secret, SealOptions{Name: "database"})
	require.ErrorIs(t, err, ErrNotFound)
	given, err = c.Seal(ctx, "deployer", secret, SealOptions{Name: "database", Need: "migrate"})
	h = given.Handover
	require.NoError(t, err)
	require.Zero(t, h.Request)
	require.Zero(t, h.Access)
	view := m.view()
	claim := view.about(s)
	claim.Handover = &handover{Name: "database", Need: "migrate", Head: view.Head, Sealed: secret, Request: s.Request.ID}
	forged, err := sign(key("teammate device"), claim)
	require.NoError(t, err)
	m.force("teammate", forged, nil)
	require.Len(t, m.view().Handovers("deployer"), 2)

	// The next session inherits nothing, and the last can ask no more.
	late, err := m.view().SignRequest("deployer", key("first"), []RequestedSecret{logs})
	require.NoError(t, err)
	m.proven("deployer", "second")
	_, err = c.Seal(ctx, "deployer", secret, SealOptions{Name: "site-token"})
	require.ErrorIs(t, err, ErrNotFound)
	_, err = c.Request(ctx, "deployer", key("first"), []RequestedSecret{logs})
	require.ErrorIs(t, err, ErrSuperseded)
	m.force("teammate", late, nil)
	first := m.view().History("deployer")[0]
	require.Equal(t, s.Request, first.Request)
	require.Equal(t, []Flag{{m.view().Head.Event, "request", late.ID()}}, first.Flags)
}

func TestOnlyTheHoldersLatestRequestStands(t *testing.T) {
	m := newTeam(t)
	c, ctx := m.client("relay"), t.Context()
	m.proven("deployer", "first")
	old, err := m.view().SignRequest("deployer", key("first"), []RequestedSecret{siteToken})
	require.NoError(t, err)
	for range 2 {
		s, err := c.Relay(ctx, old)
		require.NoError(t, err)
		require.Equal(t, old.ID(), s.Request.ID)
	}
	s, err := c.Request(ctx, "deployer", key("first"), []RequestedSecret{logs})
	require.NoError(t, err)
	require.Equal(t, []RequestedSecret{logs}, s.Request.Secrets)
	_, err = c.Relay(ctx, old)
	require.ErrorIs(t, err, ErrInvalid)
	m.force("relay", old, nil)

	for _, other := range []identity.Signer{key("owner device"), key("stranger")} {
		_, err = c.Request(ctx, "deployer", other, []RequestedSecret{siteToken})
		require.ErrorIs(t, err, ErrNotAllowed)
		view := m.view()
		claim := view.about(s)
		claim.Request = &request{[]RequestedSecret{siteToken}, view.Head}
		forged, err := sign(other, claim)
		require.NoError(t, err)
		m.force("owner", forged, nil)
	}
	require.Equal(t, s, m.view().Latest("deployer"))

	var most []RequestedSecret
	for i := range MaxRequested {
		most = append(most, RequestedSecret{fmt.Sprintf("%0*d", MaxNeed, i), strings.Repeat("n", MaxNeed), AccessWrite})
	}
	for _, bad := range [][]RequestedSecret{
		nil, {logs, siteToken, logs}, append(most, logs), {{"logs", " ", AccessRead}}, {{"", "need", AccessRead}},
		{{"logs", "two\nlines", AccessRead}}, {{"logs", "need", ""}}, {{"logs", "need", "admin"}},
	} {
		_, err = c.Request(ctx, "deployer", key("first"), bad)
		require.ErrorIs(t, err, ErrInvalid)
	}
	_, err = c.Request(ctx, "deployer", nil, most)
	require.ErrorIs(t, err, ErrInvalid)
	_, err = c.Request(ctx, "deployer", key("first"), most)
	require.NoError(t, err)
}
