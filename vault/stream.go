package vault

import (
	"encoding/binary"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/signed"
)

const (
	paddedChunk = 2 << 20
	// chunkSize leaves room for the method and the padding's marker.
	chunkSize = paddedChunk - 2
	maxInline = 64 << 10
	// transfers is how many chunks of one stream are under way at once.
	transfers = 4
)

// The last byte of a chunk's plaintext says how the rest is stored.
const (
	methodRaw = iota
	methodZstd
)

// A Stream names data of any size. An application may keep one, beside its
// pin, and read it later.
type Stream struct {
	// Size is the data's, in bytes.
	Size int64 `cbor:"0,keyasint" json:"size"`
	// Inline is all of a stream of up to 64 KiB, in the clear. It is encrypted
	// with its event, and needs no chunk.
	Inline []byte `cbor:"1,keyasint,omitempty" json:"inline,omitempty"`
	// Chunks are in order, under the content key whose ID is Key.
	Chunks []identity.ID `cbor:"2,keyasint,omitempty" json:"chunks,omitempty"`
	Key    identity.ID   `cbor:"3,keyasint,omitzero" json:"key,omitzero"`
}

// Stale reports whether a stream was written under an epoch that has since been
// replaced. It can be read, but must be written again before it is appended.
func (v *Vault) Stale(s Stream) bool {
	r := v.state.Load().ring
	return len(s.Chunks) > 0 && (r == nil || s.Key != r.current().Start.Key)
}

// chunkCount is how many chunks hold a stream of this size.
func chunkCount(size int64) int64 {
	if size <= maxInline {
		return 0
	}
	return (size-1)/chunkSize + 1
}

func (s Stream) wellFormed() bool {
	if len(s.Chunks) == 0 {
		return s.Size <= maxInline && s.Size == int64(len(s.Inline))
	}
	return len(s.Inline) == 0 && chunkCount(s.Size) == int64(len(s.Chunks))
}

// chunkObject is the object ID of a stream's chunk: its index.
func chunkObject(index int) (object identity.ID) {
	binary.BigEndian.PutUint64(object[len(object)-8:], uint64(index))
	return object
}

// A manifest lists an event's streams. Their chunks are in the event's own list,
// and their key is its epoch's.
type manifest struct {
	Version uint            `cbor:"0,keyasint"`
	Streams []manifestEntry `cbor:"1,keyasint"`
}

type manifestEntry struct {
	Size   int64  `cbor:"0,keyasint"`
	Inline []byte `cbor:"1,keyasint,omitempty"`
}

func sealManifest(key *ContentKey, slot identity.ID, streams []Stream) (envelope []byte, chunks []identity.ID, err error) {
	if len(streams) == 0 {
		return nil, nil, nil
	}
	m := manifest{Version: signed.Version}
	for _, s := range streams {
		if !s.wellFormed() {
			return nil, nil, because(ErrInvalid, "the stream is not one that a Writer made")
		}
		if len(s.Chunks) > 0 && s.Key != key.id {
			return nil, nil, ErrEpochReplaced
		}
		m.Streams, chunks = append(m.Streams, manifestEntry{s.Size, s.Inline}), append(chunks, s.Chunks...)
	}
	if len(streams) > MaxStreams || len(chunks) > MaxChunks {
		return nil, nil, because(ErrInvalid, "an event has at most %d streams and %d chunks", MaxStreams, MaxChunks)
	}
	return key.Seal(PurposeManifest, slot, codec.Encode(&m)), chunks, nil
}

func openManifest(key *ContentKey, slot identity.ID, envelope []byte, chunks []identity.ID) (streams []Stream, err error) {
	if len(envelope) == 0 && len(chunks) == 0 {
		return nil, nil
	}
	data, err := key.Open(PurposeManifest, slot, envelope)
	if err != nil {
		return nil, err
	}
	misfit := func() error { return because(ErrUnreadable, "the manifest does not fit the event's chunks") }
	var m manifest
	if decodeBounded("manifest", data, &m) != nil || len(m.Streams) > MaxStreams {
		return nil, misfit()
	}
	for _, entry := range m.Streams {
		s := Stream{Size: entry.Size, Inline: entry.Inline}
		if n := min(chunkCount(s.Size), int64(len(chunks))); n > 0 {
			s.Key, s.Chunks, chunks = key.id, chunks[:n:n], chunks[n:]
		}
		if !s.wellFormed() {
			return nil, misfit()
		}
		streams = append(streams, s)
	}
	if len(chunks) > 0 {
		return nil, misfit()
	}
	return streams, nil
}
