package oxygen_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/vault"
)

func TestAnAdminGetsPastAReaderWhoStopsEveryReplay(t *testing.T) {
	f := newShared(t, files{"a": "1\n"})
	other, reader := f.clone(), f.memberClone(vault.RoleReader)
	spoil := vault.Draft{Edit: &vault.Edit{Owner: must(reader.options.Home.Owner(nil))(f), Rotate: true}, Data: codec.Encode(&transfer.Header{Version: 2})}
	first, second := must(reader.deviceLedger().Append(f.ctx, spoil))(f), must(reader.deviceLedger().Append(f.ctx, spoil))(f)
	v := must(f.Vault(f.ctx, ""))(f)
	var newer *vault.VersionError
	require.ErrorAs(t, errOf(other.Fetch(f.ctx, oxygen.FetchOptions{})), &newer)
	require.ErrorAs(t, errOf(v.Rotate(f.ctx)), &newer)

	require.ErrorContains(t, errOf(v.Repair(f.ctx, oxygen.RepairOptions{})), "`oxy vault repair 4`")
	require.ErrorIs(t, errOf(v.Repair(f.ctx, oxygen.RepairOptions{Event: 2})), oxygen.ErrInvalid, "that one is sound")
	require.ErrorIs(t, errOf(must(reader.Vault(f.ctx, ""))(f).Repair(f.ctx, oxygen.RepairOptions{Event: first.Sequence})), oxygen.ErrRefused)
	result := must(v.Repair(f.ctx, oxygen.RepairOptions{Event: first.Sequence, Remove: []string{first.Signer.Person.Short()}}))(f)
	require.Equal(t, []vault.Member{first.Signer}, result.Removed)
	require.Len(t, result.Notices, 1)
	require.Contains(t, result.Notices[0], "`oxy vault repair 5`")
	require.Empty(t, must(v.Repair(f.ctx, oxygen.RepairOptions{Event: second.Sequence}))(f).Notices)

	require.Len(t, other.fetch().Void, 2)
	require.EqualValues(t, 7, must(f.clone().Remotes(f.ctx))(f)[0].Events)
	require.ErrorIs(t, errOf(v.Repair(f.ctx, oxygen.RepairOptions{})), oxygen.ErrInvalid)
}
