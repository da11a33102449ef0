package vault

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/atomicfile"
)

const (
	eventsPerShard = 1000
	pageBytes      = 8 << 20 // a page of events ends once it has this much
)

// A Dir is a [Store] in the directory at that path, which the first event
// creates. Any number of processes and machines may use it at once, without
// locks. What it creates gets the directory's own permissions, so a directory
// that a group can write stays so.
type Dir string

func eventPath(sequence uint64) string {
	return fmt.Sprintf("events/%d/%d", sequence/eventsPerShard, sequence)
}

func chunkPath(name identity.ID) string {
	text := name.String()
	return path.Join("chunks", text[:2], text)
}

// within runs one operation, confined to the directory.
func (d Dir) within(ctx context.Context, do func(folder) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f, err := openFolder(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w at %s: check the path, and that its drive is mounted; if it has moved, its address needs the new path before the #", ErrNoVault, d)
	} else if err != nil {
		return err
	}
	defer f.Close()
	if err := do(f); err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	return nil
}

// Events implements [Store]. An event that is missing although the next one is
// there is [ErrTampered].
func (d Dir) Events(ctx context.Context, from uint64, limit int) (events [][]byte, err error) {
	err = d.within(ctx, func(f folder) error {
		for size := 0; len(events) < limit && size < pageBytes; {
			event, found, err := readEvent(f, from+uint64(len(events)))
			if !found {
				return err
			}
			events, size = append(events, event), size+len(event)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

func readEvent(f folder, sequence uint64) (event []byte, found bool, err error) {
	event, err = f.read(eventPath(sequence), MaxEvent)
	if !errors.Is(err, fs.ErrNotExist) {
		return event, err == nil, err
	}
	if later, err := f.has(eventPath(sequence + 1)); !later {
		return nil, false, err
	}
	// Both may have been appended just now. A network drive may also remember
	// that the name was missing until its directory is opened again.
	f.refresh(path.Dir(eventPath(sequence)))
	if event, err = f.read(eventPath(sequence), MaxEvent); errors.Is(err, fs.ErrNotExist) {
		err = missingEvent(sequence)
	}
	return event, err == nil, err
}

// Append implements [Store].
func (d Dir) Append(ctx context.Context, sequence uint64, event []byte) error {
	if sequence == 0 || len(event) > MaxEvent {
		return because(ErrInvalid, "events are numbered from 1, and have at most %d bytes", MaxEvent)
	}
	if sequence == 1 && ctx.Err() == nil {
		if other := d.stranger(); other != "" {
			return because(ErrInvalid, "%s holds %q, and a vault needs a directory of its own: name a new or empty one", d, other)
		}
		if err := atomicfile.MakeDir(string(d), fs.ModePerm); err != nil {
			return err
		}
	}
	return d.within(ctx, func(f folder) error {
		name := eventPath(sequence)
		holder, taken, err := readEvent(f, sequence)
		if err != nil {
			return err
		}
		if !taken {
			if err := checkFollows(f, sequence); err != nil {
				return err
			}
			if sequence%eventsPerShard == 0 {
				f.sweep()
			}
			failure := f.create(name, event)
			if failure == nil {
				return f.sync(path.Dir(name))
			}
			// A network drive can report a failure after it has made the link.
			if holder, taken, err = readEvent(f, sequence); !taken && !errors.Is(failure, fs.ErrExist) {
				return errors.Join(failure, err)
			}
		}
		if !taken || !bytes.Equal(holder, event) {
			return ErrBehind
		}
		return f.sync(path.Dir(name))
	})
}

// stranger names something in the directory that is neither a vault's nor, like a hidden file, the drive's own.
func (d Dir) stranger() string {
	if _, err := os.Stat(string(d) + "/" + eventPath(1)); err == nil {
		return "" // it is a vault, and appending says so
	}
	entries, _ := os.ReadDir(string(d) + string(os.PathSeparator) + ".") // creating it says what is wrong
	for _, e := range entries {
		if name := e.Name(); name[0] != '.' && !slices.Contains([]string{"events", "chunks", tempDir, "lost+found"}, name) {
			return name
		}
	}
	return ""
}

func checkFollows(f folder, sequence uint64) error {
	if sequence == 1 {
		return nil
	}
	found, err := f.has(eventPath(sequence - 1))
	if err == nil && !found {
		return because(ErrTampered, "event %d is missing, so none can follow it", sequence-1)
	}
	return err
}

// PutChunk implements [Store].
func (d Dir) PutChunk(ctx context.Context, name identity.ID, data []byte) error {
	if len(data) > MaxChunk || ChunkName(data) != name {
		return because(ErrInvalid, "a chunk is named by its hash, and has at most %d bytes", MaxChunk)
	}
	return d.within(ctx, func(f folder) error { return f.replace(chunkPath(name), data) })
}

// GetChunk implements [Store].
func (d Dir) GetChunk(ctx context.Context, name identity.ID) (data []byte, err error) {
	err = d.within(ctx, func(f folder) error {
		if data, err = f.read(chunkPath(name), MaxChunk); errors.Is(err, fs.ErrNotExist) {
			return ErrNoChunk
		}
		return err
	})
	return data, err
}

// HasChunk implements [Store].
func (d Dir) HasChunk(ctx context.Context, name identity.ID) (found bool, err error) {
	err = d.within(ctx, func(f folder) error {
		found, err = f.has(chunkPath(name))
		return err
	})
	return found, err
}

// ListChunks implements [Store]. It passes over whatever a vault would not have put there.
// A gap in the ledger is [ErrTampered], since the chunks of the events beyond it would pass for leftovers.
func (d Dir) ListChunks(ctx context.Context, after identity.ID) (chunks []StoredChunk, err error) {
	err = d.within(ctx, func(f folder) error {
		if after == (identity.ID{}) {
			if err := checkNoGap(f); err != nil {
				return err
			}
		}
		for first := int(after[0]); first <= math.MaxUint8 && len(chunks) == 0; first++ {
			dir := path.Dir(chunkPath(identity.ID{byte(first)}))
			files, err := f.list(dir)
			if err != nil {
				return err
			}
			for _, file := range files {
				c := StoredChunk{Size: file.Size()}
				if c.Name.UnmarshalText([]byte(file.Name())) == nil && chunkPath(c.Name) == path.Join(dir, file.Name()) && c.Name.Compare(after) > 0 && c.Size <= MaxChunk {
					chunks = append(chunks, c)
				}
			}
		}
		return nil
	})
	slices.SortFunc(chunks, func(a, b StoredChunk) int { return a.Name.Compare(b.Name) })
	return chunks, err
}

// checkNoGap finds a gap of any length, where readEvent finds that of one event.
func checkNoGap(f folder) error {
	shards, err := f.numbers("events")
	next := uint64(1)
	for i := 0; i < len(shards) && err == nil; i++ {
		var found []uint64
		found, err = f.numbers(fmt.Sprint("events/", shards[i]))
		for _, sequence := range found {
			for ; next <= sequence && sequence/eventsPerShard == shards[i]; next++ {
				// A listing may miss what is appended meanwhile.
				if next == sequence {
					continue
				} else if there, err := f.has(eventPath(next)); !there {
					return cmp.Or(err, missingEvent(next))
				}
			}
		}
	}
	return err
}

func missingEvent(sequence uint64) error {
	return because(ErrTampered, "event %d is missing, and a later one is there", sequence)
}

// DeleteChunk implements [Store]. The old temporary files of uploads that were cut short go with it.
func (d Dir) DeleteChunk(ctx context.Context, name identity.ID) error {
	return d.within(ctx, func(f folder) error {
		f.sweep()
		if err := f.Remove(chunkPath(name)); errors.Is(err, os.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return f.sync(path.Dir(chunkPath(name)))
	})
}
