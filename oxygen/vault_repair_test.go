package oxygen_test

import (
	"crypto/rand"
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy"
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
	var newer *oxy.VersionError
	require.ErrorAs(t, errOf(other.Fetch(f.ctx, oxygen.FetchOptions{})), &newer)
	require.ErrorAs(t, errOf(v.RotateEpoch(f.ctx, oxygen.RotateEpochOptions{})), &newer)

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

func TestStatusFindsDamageToWhatWasFetchedLongAgo(t *testing.T) {
	noise := make([]byte, 200<<10)
	rand.Read(noise)
	f := newShared(t, files{"a": hex.EncodeToString(noise)})
	v, dir := must(f.Vault(f.ctx, ""))(f), must(vault.ParseAddress(f.url()))(f).Location
	must(v.RotateEpoch(f.ctx, oxygen.RotateEpochOptions{}))(f)
	status := func(check bool) error { return errOf(v.Status(f.ctx, oxygen.VaultStatusOptions{Check: check})) }
	require.NoError(t, status(true))
	chunk := must(filepath.Glob(filepath.Join(dir, "chunks", "*", "*")))(f)[0]
	for _, file := range []string{filepath.Join(dir, "events", "0", "2"), chunk} {
		data := must(os.ReadFile(file))(f)
		require.NoError(t, os.WriteFile(file, data[:len(data)-1], 0o666))
		require.ErrorIs(t, status(file == chunk), oxygen.ErrUnverified)
		require.NoError(t, os.WriteFile(file, data, 0o666))
	}
	require.NoError(t, os.Remove(chunk))
	require.ErrorIs(t, status(false), vault.ErrChunkLost)

	outside := must(oxygen.OpenVault(f.ctx, f.url(), f.options))(f)
	must(outside.Repair(f.ctx, oxygen.RepairOptions{Event: 2}))(f)
	require.ErrorIs(t, f.tryPush(), vault.ErrAbandoned)
	require.NoError(t, f.RemoveRemote(f.ctx, oxygen.DefaultRemote, oxygen.RemoveRemoteOptions{}))
	must(f.AddRemote(f.ctx, oxygen.DefaultRemote, outside.URL(), oxygen.AddRemoteOptions{}))(f)
	require.Len(t, f.fetch().Void, 1)
	require.True(t, f.push().Pushed)
	require.NoError(t, status(true))
	f.clone()
}
