package gitremote

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	packSignature  = "PACK\x00\x00\x00\x02"
	packHeaderSize = len(packSignature) + 4
	maxFound       = 1024
)

// packed is an uploaded pack. A ledger only grows, so it serves every try of a push.
type packed struct {
	tips    []git.ID
	needs   []git.ID
	after   []uint64
	objects uint32
	stream  vault.Stream
}

// pack uploads what the tips reach and the vault lacks.
func (p *pusher) pack(ctx context.Context, tips []git.ID) (*packed, error) {
	result := &packed{tips: tips}
	if len(tips) == 0 {
		return result, nil
	}
	shared, err := p.shared(p.finder)
	if err != nil {
		return nil, err
	}
	if result.needs, err = p.boundary(ctx, tips, shared); err != nil {
		return nil, err
	}
	for _, need := range result.needs {
		if shared[need] == 0 {
			// It lies within some push. To name too many costs less than to find which.
			result.after = slices.Collect(maps.Values(shared))
			break
		}
		result.after = append(result.after, shared[need])
	}
	result.after = lists.Set(result.after)
	missing := slices.DeleteFunc(slices.Clone(tips), func(id git.ID) bool {
		_, found := slices.BinarySearch(result.needs, id)
		return found
	})
	if len(missing) == 0 {
		return result, nil
	}
	if err := p.upload(ctx, missing, result); err != nil {
		return nil, err // so that the next try does not take it for uploaded
	}
	return result, nil
}

// shared returns objects that both sides have, each with a push that gives it.
// Where a ref has gone on to what the repository lacks, it looks back through
// the pushes; the state remembers that search, which would else grow with them.
func (r *Remote) shared(f finder) (map[git.ID]uint64, error) {
	shared := map[git.ID]uint64{}
	// keep returns the pushes whose tips are missing here.
	keep := func(tips []tip) (kept []tip, lacking []uint64, err error) {
		ids := make([]git.ID, len(tips))
		for i, t := range tips {
			ids[i] = t.ID
		}
		found, err := f.present(ids)
		for _, t := range tips {
			if len(found) == 0 || found[0] != t.ID {
				lacking = append(lacking, t.Push)
				continue
			}
			// The earliest push brings the least else with it.
			if found, kept = found[1:], append(kept, t); shared[t.ID] == 0 || t.Push < shared[t.ID] {
				shared[t.ID] = t.Push
			}
		}
		return kept, lacking, err
	}
	_, lacking, err := keep(slices.Collect(maps.Values(r.state.Refs)))
	if err != nil {
		return nil, err
	}
	var found []tip
	searchedBefore := false
	err = r.cache.walk(lacking, func(p *push) (bool, error) {
		tips := make([]tip, len(p.Tips))
		for i, id := range p.Tips {
			tips[i] = tip{id, p.Sequence}
		}
		kept, lacking, err := keep(tips)
		if found = append(found, kept...); len(lacking) > 0 && p.Sequence <= r.state.Searched {
			searchedBefore = true
			return false, err
		}
		return len(lacking) > 0, err
	})
	if err == nil && searchedBefore {
		var kept []tip
		kept, _, err = keep(r.state.Found)
		found = append(found, kept...)
	}
	if err != nil {
		return nil, err
	}
	found = lists.SetFunc(found, newestFirst)
	r.state.Searched, r.state.Found = r.vault.Pin().Sequence, found[:min(len(found), maxFound)]
	return shared, nil
}

// boundary returns the shared objects at which the history of the tips ends.
func (p *pusher) boundary(ctx context.Context, tips []git.ID, shared map[git.ID]uint64) (needs []git.ID, err error) {
	if len(shared) == 0 {
		return nil, nil
	}
	// Git lists no boundary for a commit that is itself shared.
	unlisted := map[git.ID]bool{}
	for _, q := range p.requests {
		switch _, pushed := slices.BinarySearch(tips, q.target.id); {
		case pushed && shared[q.target.id] != 0:
			needs = append(needs, q.target.id)
		case pushed && q.peeled.kind == "commit":
			unlisted[q.peeled.id] = true
		}
	}
	if len(unlisted) == 0 {
		return lists.Set(needs), nil
	}
	list := command(slices.Collect(maps.Keys(unlisted)), slices.Collect(maps.Keys(shared)), "rev-list", "--boundary", "--stdin")
	err = p.local.eachLine(ctx, list, func(line string) error {
		line, edge := strings.CutPrefix(line, "-")
		id, err := git.ParseID(line)
		if delete(unlisted, id); edge {
			needs = append(needs, id)
		}
		return err
	})
	return lists.Set(slices.AppendSeq(needs, maps.Keys(unlisted))), err
}

func (r *Remote) upload(ctx context.Context, tips []git.ID, into *packed) error {
	// With one thread git makes the same bytes again, so that an upload that was cut off resumes.
	process, err := r.local.Start(ctx, command(tips, into.needs, "pack-objects", "--stdout", "--revs", "--thin", "--delta-base-offset", "--threads=1", "--quiet"))
	if err != nil {
		return err
	}
	defer process.Stop()
	header, err := process.Out.Peek(packHeaderSize)
	if err != nil {
		return process.Cause(io.ErrUnexpectedEOF)
	}
	into.objects = binary.BigEndian.Uint32(header[len(packSignature):])
	w := r.vault.NewWriter(ctx, vault.WriterOptions{Uncompressed: true})
	_, err = io.Copy(w, io.TeeReader(process.Out, &meter{Progress{Sending: true}, r.options.Progress}))
	if err == nil {
		err = process.Wait()
	}
	stream, failure := w.Finish()
	into.stream = stream
	return cmp.Or(err, failure)
}

func newestFirst(a, b tip) int { return cmp.Or(cmp.Compare(b.Push, a.Push), cmp.Compare(a.ID, b.ID)) }

// A meter reports the bytes that are written to it.
type meter struct {
	Progress
	report func(Progress)
}

func (m *meter) Write(data []byte) (int, error) {
	if m.Done += int64(len(data)); m.report != nil {
		m.report(m.Progress)
	}
	return len(data), nil
}
