package transfer_test

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/transfer"
)

func stream[T transfer.Change | transfer.Step](tb testing.TB, items ...*T) []byte {
	tb.Helper()
	var data bytes.Buffer
	for _, item := range items {
		require.NoError(tb, transfer.Write(&data, item))
	}
	return data.Bytes()
}

func TestTheBytesAreStable(t *testing.T) {
	require.Equal(t, "a50001010502416703446d61696e04814172", hex.EncodeToString(transfer.Header{Time: 5, Genesis: []byte("g"), Trunk: "main", Records: [][]byte{[]byte("r")}}.Encode()))
	require.Equal(t, "0000000000000007a2000501814172", hex.EncodeToString(stream(t, &transfer.Step{Seen: 5, Records: [][]byte{[]byte("r")}})))
}

func TestAStreamThatIsCutShortIsMalformed(t *testing.T) {
	data := stream(t, &transfer.Step{Witnessed: identity.ID{1}})
	for size := 1; size < len(data); size++ {
		require.ErrorIs(t, transfer.Each(bytes.NewReader(data[:size]), (*transfer.Step).Check), codec.ErrMalformed)
	}
}

// roundTrip checks that whatever parses encodes to the same bytes, and that all else is malformed.
func roundTrip[T transfer.Change | transfer.Step](t *testing.T, data []byte) {
	t.Helper()
	var items []*T
	err := transfer.Each(bytes.NewReader(data), func(item *T) error {
		items = append(items, item)
		return nil
	})
	if err != nil {
		require.ErrorIs(t, err, codec.ErrMalformed)
	} else {
		require.Equal(t, string(data), string(stream(t, items...)))
	}
}

func FuzzStreams(f *testing.F) {
	signed := identity.Signed{Body: []byte("body"), Signature: []byte("signature")}
	cosigned := identity.Cosigned{Body: []byte("body"), Signatures: []identity.Cosignature{{Signature: []byte("signature")}}}
	f.Add(stream(f, &transfer.Change{Envelope: signed, Seen: 1}, &transfer.Change{}))
	f.Add(stream(f,
		&transfer.Step{Records: [][]byte{{1}}}, &transfer.Step{Policy: &transfer.Policy{Envelope: cosigned, Waiting: true}}, &transfer.Step{Seal: &signed},
		&transfer.Step{Move: &transfer.Move{Envelope: cosigned, Approvals: []identity.Signed{signed}}, Seen: 1}, &transfer.Step{Receipt: &signed},
		&transfer.Step{Witnessed: identity.ID{1}}, &transfer.Step{Pointer: &transfer.Pointer{Bookmark: "main", Added: []identity.ID{{1}}}},
	))
	f.Add(bytes.Repeat([]byte{0xff}, 9))
	f.Add([]byte{0, 0, 0, 0, 0x10, 0, 0, 0, 0xa0})
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip[transfer.Change](t, data)
		roundTrip[transfer.Step](t, data)
	})
}

func FuzzHeader(f *testing.F) {
	f.Add(transfer.Header{Time: 1, Genesis: []byte{1}, Trunk: "main", Records: [][]byte{{2}}, Body: []byte{3}}.Encode())
	f.Add(transfer.Header{}.Encode())
	f.Add([]byte{0xa1, 0, 2})
	f.Fuzz(func(t *testing.T, data []byte) {
		if header, err := transfer.ParseHeader(data); err == nil {
			require.Equal(t, data, header.Encode())
			require.Positive(t, header.Time)
		}
	})
}
