package gitremote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/git"
	"github.com/oxygen-vcs/oxy/vault"
)

const (
	partialDir = "partial"
	// smallPack is the number of objects from which a pack is kept as it is, as with fetch.unpackLimit.
	smallPack = 100
	// maxBatch keeps the count of a joined pack far below its limit.
	maxBatch = 1 << 16
	// maxLoose is the number of loose objects from which a fetch packs them.
	maxLoose = 1000
)

var errBadPack = errors.New("the pack is not what its push says")

// batches joins each run of small packs, so that thousands cost one process.
// Joined packs may repeat objects, which unpack-objects accepts and index-pack does not.
func batches(parcels []parcel) (all [][]parcel) {
	for len(parcels) > 0 {
		n := 1
		for n < min(len(parcels), maxBatch) && parcels[0].small() && parcels[n].small() {
			n++
		}
		all, parcels = append(all, parcels[:n]), parcels[n:]
	}
	return all
}

// small also goes by size, since unpack-objects compresses every object again.
func (p parcel) small() bool { return p.objects < smallPack && p.size < 1<<20 }

// storeBatch has git take in some packs. If they are the fetch's only one, git may
// find on the way that nothing is missing.
func (f *fetcher) storeBatch(ctx context.Context, batch []parcel, alone bool) error {
	args, feed := []string{"unpack-objects", "-q"}, f.join
	if !batch[0].small() {
		args, feed = []string{"index-pack", "--stdin", "--fix-thin", "--keep=git-remote-oxy"}, f.copy
	}
	p, err := f.cache.push(batch[0].sequence)
	if err != nil {
		return err
	}
	if alone = alone && !batch[0].small() && len(p.Needs) == 0; alone {
		args = append(args, "--check-self-contained-and-connected")
	}
	process, err := f.local.Start(ctx, git.Command{Args: append(args, f.checks...)})
	if err != nil {
		return err
	}
	defer process.Stop()
	var answer []byte
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		// Git repeats whatever follows a pack, and must not wait to do so.
		answer, _ = io.ReadAll(io.LimitReader(process.Out, 128))
		_, _ = io.Copy(io.Discard, process.Out)
	}()
	pipe := &pipe{Writer: process.In}
	buffer := bufio.NewWriterSize(pipe, 64<<10)
	if err = feed(ctx, buffer, batch); err == nil {
		err = buffer.Flush()
	}
	_ = process.In.Close() // git may have ended
	<-answered
	ended := process.Wait()
	if line, _, _ := strings.Cut(string(answer), "\n"); strings.HasPrefix(line, "keep\t") && !batch[0].small() {
		f.kept = append(f.kept, f.local.packPath("pack-"+line[len("keep\t"):]+".keep"))
	}
	if pipe.broken {
		return cmp.Or(ended, errBadPack)
	} else if err != nil {
		return err
	}
	// Exit code 1 says that the pack refers to objects that the repository had.
	if f.whole = alone && ended == nil; ended != nil && (!alone || git.ExitCode(ended) != 1) {
		return ended
	}
	for _, p := range batch {
		if f.stored[p.sequence] = true; p.small() {
			f.loose += int(p.objects)
		}
	}
	return nil
}

// A pipe notes that its reader has gone.
type pipe struct {
	io.Writer
	broken bool
}

func (p *pipe) Write(data []byte) (int, error) {
	n, err := p.Writer.Write(data)
	p.broken = p.broken || err != nil
	return n, err
}

func (f *fetcher) readPack(ctx context.Context, of parcel, use func(io.Reader) error) error {
	p, err := f.cache.push(of.sequence)
	if err != nil {
		return err
	}
	stream := f.vault.NewReader(ctx, p.Pack, vault.ReaderOptions{Cache: f.cache.path(partialDir)})
	defer stream.Close()
	return use(io.TeeReader(stream, &f.meter))
}

func (f *fetcher) copy(ctx context.Context, to io.Writer, batch []parcel) error {
	return f.readPack(ctx, batch[0], func(pack io.Reader) error {
		_, err := io.Copy(to, pack)
		return err
	})
}

func packHeader(objects uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte(packSignature), objects)
}

// join writes small packs as one. A delta names its base by ID or by distance, so it can move.
func (f *fetcher) join(ctx context.Context, to io.Writer, batch []parcel) error {
	sum := sha256.New()
	if f.local.Format == "sha1" {
		sum = sha1.New()
	}
	var objects uint32
	for _, p := range batch {
		objects += p.objects
	}
	joined := io.MultiWriter(to, sum)
	if _, err := joined.Write(packHeader(objects)); err != nil {
		return err
	}
	for _, p := range batch {
		err := f.readPack(ctx, p, func(pack io.Reader) error {
			data := make([]byte, p.size)
			if _, err := io.ReadFull(pack, data); err != nil {
				return err
			}
			if len(data) < packHeaderSize+sum.Size() || string(data[:packHeaderSize]) != string(packHeader(p.objects)) {
				return errBadPack
			}
			_, err := joined.Write(data[packHeaderSize : len(data)-sum.Size()])
			return err
		})
		if err != nil {
			return err
		}
	}
	_, err := to.Write(sum.Sum(nil))
	return err
}

func (l *local) packPath(name string) string { return filepath.Join(l.common, "objects", "pack", name) }

// packLoose moves the loose objects that the wants reach into one pack.
func (f *fetcher) packLoose(ctx context.Context) error {
	pack := command(f.wants, nil, "pack-objects", "--revs", "--unpacked", "--incremental", "--local", "--non-empty", "--delta-base-offset", "--quiet", f.local.packPath("pack"))
	if _, err := f.local.Run(ctx, pack); err != nil {
		return err
	}
	_, err := f.local.Line(ctx, "prune-packed", "--quiet")
	return err
}

// fsckOptions makes git as strict with a pack as its configuration makes any fetch.
func (l *local) fsckOptions(ctx context.Context) ([]string, error) {
	out, err := l.Line(ctx, "config", "--null", "--type=bool-or-str", "--get-regexp", `^(fetch\.fsck\..*|(fetch|transfer)\.fsckobjects)$`)
	if err != nil && git.ExitCode(err) != 1 {
		return nil, err
	}
	enabled := map[string]string{}
	var rules []string
	for entry := range strings.SplitSeq(out, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		if key == "fetch.fsck.skiplist" {
			if value, err = l.Line(ctx, "config", "--type=path", "--get", key); err != nil {
				return nil, err
			}
			if value, err = filepath.Abs(value); err != nil {
				return nil, err
			}
		}
		if rule, found := strings.CutPrefix(key, "fetch.fsck."); found {
			rules = append(rules, rule+"="+value)
		}
		enabled[key] = value
	}
	if cmp.Or(enabled["fetch.fsckobjects"], enabled["transfer.fsckobjects"]) != "true" {
		return nil, nil
	}
	return []string{strings.TrimSuffix("--strict="+strings.Join(rules, ","), "=")}, nil
}
