package transfer_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/transfer"
)

func changes(tb testing.TB, items ...*transfer.Change) []byte {
	tb.Helper()
	var data bytes.Buffer
	for _, c := range items {
		require.NoError(tb, transfer.WriteChange(&data, c.Seen, c.Envelope.Encode()))
	}
	return data.Bytes()
}

func stream(tb testing.TB, items ...*transfer.Step) []byte {
	tb.Helper()
	var data bytes.Buffer
	for _, item := range items {
		require.NoError(tb, transfer.WriteStep(&data, item))
	}
	return data.Bytes()
}

func TestTheBytesAreStable(t *testing.T) {
	require.Equal(t, "a50001010502416703446d61696e04814172", hex.EncodeToString(transfer.Header{Time: 5, Genesis: []byte("g"), Trunk: "main", Records: [][]byte{[]byte("r")}}.Encode()))
	require.Equal(t, "0000000000000007a2000501814172", hex.EncodeToString(stream(t, &transfer.Step{Seen: 5, Records: [][]byte{[]byte("r")}})))
	require.Equal(t, "0000000000000034"+"0000000000000005"+"a40001014162025820"+strings.Repeat("00", 32)+"034173",
		hex.EncodeToString(changes(t, &transfer.Change{Seen: 5, Envelope: identity.Signed{Body: []byte("b"), Signature: []byte("s")}})))
}

func TestAStreamThatIsCutShortIsMalformed(t *testing.T) {
	data := stream(t, &transfer.Step{Witnessed: identity.ID{1}})
	for size := 1; size < len(data); size++ {
		require.ErrorIs(t, transfer.EachStep(bytes.NewReader(data[:size]), (*transfer.Step).Check), codec.ErrMalformed)
	}
}

// roundTrip checks that whatever parses encodes to the same bytes, and that all else is malformed.
func roundTrip[T any](t *testing.T, data []byte, each func(io.Reader, func(*T) error) error, write func(testing.TB, ...*T) []byte) {
	t.Helper()
	var items []*T
	err := each(bytes.NewReader(data), func(item *T) error {
		items = append(items, item)
		return nil
	})
	if err != nil {
		require.ErrorIs(t, err, codec.ErrMalformed)
	} else {
		require.Equal(t, string(data), string(write(t, items...)))
	}
}

func FuzzStreams(f *testing.F) {
	signed := identity.Signed{Body: []byte("body"), Signature: []byte("signature")}
	cosigned := identity.Cosigned{Body: []byte("body"), Signatures: []identity.Cosignature{{Signature: []byte("signature")}}}
	f.Add(changes(f, &transfer.Change{Envelope: signed, Seen: 1}, &transfer.Change{}))
	f.Add(stream(f,
		&transfer.Step{Records: [][]byte{{1}}}, &transfer.Step{Policy: &transfer.Policy{Envelope: cosigned, Waiting: true}}, &transfer.Step{Seal: &signed},
		&transfer.Step{Move: &transfer.Move{Envelope: cosigned, Approvals: []identity.Signed{signed}}, Seen: 1}, &transfer.Step{Receipt: &signed},
		&transfer.Step{Witnessed: identity.ID{1}}, &transfer.Step{Pointer: &transfer.Pointer{Bookmark: "main", Added: []identity.ID{{1}}}},
	))
	f.Add(bytes.Repeat([]byte{0xff}, 9))
	f.Add([]byte{0, 0, 0, 0, 0x10, 0, 0, 0, 0xa0})
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, data, transfer.EachChange, changes)
		roundTrip(t, data, transfer.EachStep, stream)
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

// FuzzBlobFrames requires that a stream of content reads as exactly the frames that make it up.
func FuzzBlobFrames(f *testing.F) {
	var seed bytes.Buffer
	require.NoError(f, transfer.WriteJoin(&seed, []content.ID{{1}, {2}}))
	require.NoError(f, transfer.BeginFrame(&seed, 1))
	f.Add(append(seed.Bytes(), 'a'))
	f.Add(bytes.Repeat([]byte{0x7f}, 9))
	f.Fuzz(func(t *testing.T, data []byte) {
		var again bytes.Buffer
		err := transfer.EachFrame(bytes.NewReader(data), func(frame *transfer.Frame) error {
			if frame.Join {
				parts, err := frame.Parts()
				return errors.Join(err, transfer.WriteJoin(&again, parts))
			}
			blob, err := frame.Bytes()
			require.NoError(t, transfer.BeginFrame(&again, frame.Size))
			again.Write(blob)
			return err
		})
		if err == nil {
			require.Equal(t, string(data), again.String())
		} else {
			require.ErrorIs(t, err, codec.ErrMalformed)
		}
	})
}
