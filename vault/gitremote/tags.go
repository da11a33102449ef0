package gitremote

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	peeledSuffix = "^{}"
	// maxTagPack is the largest pack that is read for its tags. A larger one brings them along with its commits.
	maxTagPack = 1 << 20
	// maxTagBytes bounds what the tags of one pack inflate to.
	maxTagBytes = 16 << 20

	// Kinds of entry in a pack: see gitformat-pack(5).
	packedTag         = 4
	packedOffsetDelta = 6
	packedIDDelta     = 7
)

// peelTags finds what each new tag leads to, which a push's record does not say.
// Without that, git would not follow a tag that was pushed after its commit.
func (r *Remote) peelTags(ctx context.Context) error {
	if r.cache == nil {
		return nil
	}
	peeled, packs := map[string]git.ID{}, map[uint64]map[git.ID]git.ID{}
	for name, t := range r.state.Refs {
		if !strings.HasPrefix(name, tagPrefix) {
			continue
		}
		target, known := r.state.Peeled[t.ID.String()]
		if !known {
			if _, read := packs[t.Push]; !read {
				tags, err := r.readTags(ctx, t.Push)
				if err != nil {
					return err
				}
				packs[t.Push] = tags
			}
			target, r.unsaved = packs[t.Push][t.ID], true
		}
		if target != "" || peeled[t.ID.String()] == "" {
			peeled[t.ID.String()] = target
		}
	}
	r.state.Peeled = peeled
	return r.save()
}

func (r *Remote) readTags(ctx context.Context, sequence uint64) (map[git.ID]git.ID, error) {
	p, err := r.cache.push(sequence)
	if err != nil || p.Objects == 0 || p.Pack.Size > maxTagPack {
		return nil, err
	}
	stream := r.vault.NewReader(ctx, p.Pack, vault.ReaderOptions{})
	defer stream.Close()
	pack, err := io.ReadAll(stream)
	if err != nil && !errors.Is(err, vault.ErrUnreadable) { // which concerns only a fetch of that push
		return nil, err
	}
	return peelAll(tagsIn(pack, idSize(r.state.Format)), r.state.Format), nil
}

// peelAll maps the ID of each tag to what it leads to, through any of the others.
func peelAll(tags map[int][]byte, format string) map[git.ID]git.ID {
	next := map[git.ID]object{}
	for _, data := range tags {
		target, rest, _ := bytes.Cut(bytes.TrimPrefix(data, []byte("object ")), []byte("\ntype "))
		kind, _, _ := bytes.Cut(rest, []byte("\n"))
		if id, err := git.ParseID(target); err == nil && len(id) == idSize(format) {
			sum := (&git.Repo{Format: format}).NewHash("tag", int64(len(data)))
			sum.Write(data)
			next[git.ID(sum.Sum(nil))] = object{id, string(kind)}
		}
	}
	peeled := map[git.ID]git.ID{}
	for id, o := range next {
		for o.kind == "tag" {
			o = next[o.id]
		}
		peeled[id] = o.id
	}
	return peeled
}

// tagsIn returns a pack's tag objects by offset, as far as it is well formed.
func tagsIn(pack []byte, idSize int) map[int][]byte {
	tags, room := map[int][]byte{}, maxTagBytes
	in := bytes.NewReader(pack[min(packHeaderSize, len(pack)):])
	for in.Len() > idSize {
		at := len(pack) - in.Len()
		kind, distance := readEntryHeader(in, idSize)
		base := tags[at-distance]
		inflated, err := zlib.NewReader(in)
		if err != nil {
			break
		}
		if kind != packedTag && base == nil {
			if _, err := io.Copy(io.Discard, inflated); err != nil {
				break
			}
			continue
		}
		data, err := io.ReadAll(io.LimitReader(inflated, int64(room)))
		if base != nil {
			data = applyDelta(base, data, room)
		}
		if room -= len(data); err != nil || room <= 0 {
			break
		}
		tags[at] = data
	}
	return tags
}

// readEntryHeader returns an entry's kind, and for a delta within the pack how far back its base is.
func readEntryHeader(in *bytes.Reader, idSize int) (kind byte, distance int) {
	b, _ := in.ReadByte() // at the end this gives zeros, and then inflating fails
	for kind = b >> 4 & 7; b&0x80 != 0; {
		b, _ = in.ReadByte()
	}
	switch kind {
	case packedIDDelta:
		_, _ = in.Seek(int64(idSize), io.SeekCurrent)
	case packedOffsetDelta:
		for distance, b = -1, 0x80; b&0x80 != 0; {
			b, _ = in.ReadByte()
			distance = (distance+1)<<7 | int(b&0x7f)
		}
	}
	return kind, distance
}

// applyDelta returns nil for a delta that is malformed, or makes more than limit bytes.
func applyDelta(base, delta []byte, limit int) (result []byte) {
	in := bytes.NewBuffer(delta)
	_, _ = binary.ReadUvarint(in) // the base's size; a wrong result has a hash that no ref names
	_, _ = binary.ReadUvarint(in) // the result's
	for in.Len() > 0 {
		op, _ := in.ReadByte()
		var part []byte
		if op&0x80 == 0 {
			part = in.Next(int(op))
		} else {
			var fields uint64
			for i := range 7 {
				if op>>i&1 != 0 {
					b, _ := in.ReadByte()
					fields |= uint64(b) << (8 * i)
				}
			}
			from, size := fields&0xffffffff, fields>>32
			if size == 0 {
				size = 1 << 16
			}
			if from+size > uint64(len(base)) {
				return nil
			}
			part = base[from : from+size]
		}
		if result = append(result, part...); len(result) > limit {
			return nil
		}
	}
	return result
}
