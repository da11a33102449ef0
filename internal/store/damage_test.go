package store

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

var everyBit = flag.Bool("every-bit", false, "flip every bit that matters in the database, not a sample")

// A specimen is a store with inline tables, a deep one, a pack, and old pages.
type specimen struct {
	*DB
	path   string
	intact []byte
	tables map[Table]map[string]string
	blob   []byte
}

func newSpecimen(t *testing.T) *specimen {
	t.Helper()
	s := &specimen{DB: newUncheckedDB(t), tables: map[Table]map[string]string{}, blob: noise(1, maxInline+1)}
	commitBlobs(t, s.DB, s.blob)
	for round := range 4 {
		require.NoError(t, commit(s.DB, func(tx *Tx) error {
			for i := round; i < 40; i += 1 + 5*round {
				tx.Put(Objects, fmt.Appendf(nil, "%02d%0300d", i, 0), []byte{byte(round)})
				tx.Put(States, []byte{byte(i)}, bytes.Repeat([]byte{byte(round)}, 30))
				tx.Put(Meta, []byte{byte(i % 3)}, []byte{byte(round)})
			}
			return nil
		}))
	}
	for _, table := range []Table{Meta, States, Objects} {
		s.tables[table] = contents(t, s.DB, table)
	}
	s.path = filepath.Join(s.gate.dir, databaseFile)
	s.intact = readFile(t, s.path)
	return s
}

// write replaces the file's bytes in place.
func (s *specimen) write(t *testing.T, at int, data []byte) {
	t.Helper()
	file, err := os.OpenFile(s.path, os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = file.WriteAt(data, int64(at))
	require.NoError(t, errors.Join(err, file.Close()))
}

// misread returns any result that is neither right nor ErrCorrupt.
func (s *specimen) misread() (wrong error) {
	judge := func(what string, right bool, err error) {
		if !errors.Is(err, ErrCorrupt) && (err != nil || !right) {
			wrong = errors.Join(errors.New(what), err)
		}
	}
	b := s.Begin(background)
	defer b.Close()
	for table, want := range s.tables {
		found := map[string]string{}
		err := b.View(func(tx *Tx) error {
			for key, value := range want {
				got, err := tx.Get(table, []byte(key))
				judge("get from "+table.String(), string(got) == value, err)
			}
			return tx.Scan(table, nil, nil, func(key, value []byte) error {
				found[string(key)] = string(value)
				judge("visit in "+table.String(), want[string(key)] == string(value), nil)
				return nil
			})
		})
		judge("scan of "+table.String(), maps.Equal(want, found), err)
	}
	var last uint64
	err := b.View(func(tx *Tx) (err error) {
		last, err = tx.sequence(States)
		return err
	})
	judge("sequence number", last == 0, err)
	got, err := b.Blob(content.Sum(s.blob))
	judge("blob", bytes.Equal(s.blob, got), err)
	return wrong
}

// structure lists the offsets of headers and elements, and of some keys and values.
func (s *specimen) structure(t *testing.T) (offsets []int) {
	t.Helper()
	span := func(from, to int) {
		for ; from < to; from++ {
			offsets = append(offsets, from)
		}
	}
	span(0, pageHeaderSize+len(header{}))
	span(pageSize, pageSize+pageHeaderSize+len(header{}))
	require.NoError(t, s.View(t.Context(), func(tx *Tx) error {
		for id := range uint64(len(tx.pages.file) / pageSize) {
			p, at := tx.pages.page(id), int(id)*pageSize
			switch {
			case p == nil || tx.pages.free.has(id):
			case p.kind() == freeListPage:
				span(at, at+pageHeaderSize+len(tx.pages.free))
			case id == tx.pages.root:
				_, _, end := p.bounds(p.count() - 1)
				span(at, at+end)
			default:
				span(at, at+elementAt(p.count()))
				for i := range p.count() {
					start, _, end := p.bounds(i)
					span(at+start, at+start+2)
					span(at+end-5, at+end-3)
				}
			}
		}
		return nil
	}))
	return offsets
}

func TestAFlippedBitIsNeverReadAsData(t *testing.T) {
	s := newSpecimen(t)
	for n, at := range s.structure(t) {
		for bit := range 8 {
			if !*everyBit && (n*8+bit)%29 != 0 {
				continue
			}
			s.write(t, at, []byte{s.intact[at] ^ 1<<bit})
			where := fmt.Sprintf("bit %d of byte %d of page %d", bit, at%pageSize, at/pageSize)
			assert.NoError(t, s.misread(), where)
			if err := s.Check(t.Context()); err != nil {
				assert.ErrorIs(t, err, ErrCorrupt, where)
			}
			if !*everyBit && n%5 != 0 {
				s.write(t, at, s.intact[at:at+1])
				continue
			}
			// Writing must not turn damage into wrong data either.
			err := commit(s.DB, func(tx *Tx) error {
				for table, want := range s.tables {
					key := slices.Max(slices.Collect(maps.Keys(want)))
					tx.Delete(table, []byte(key))
					tx.Put(table, []byte(key), []byte(want[key]))
				}
				return nil
			})
			if err != nil {
				assert.ErrorIs(t, err, ErrCorrupt, where)
			}
			assert.NoError(t, s.misread(), "after a commit, "+where)
			s.write(t, 0, s.intact)
		}
	}
}

func TestABranchThatPointsAstrayIsCorrupt(t *testing.T) {
	s := newSpecimen(t)
	var branch, child, pages uint64
	require.NoError(t, s.View(t.Context(), func(tx *Tx) error {
		root, err := tx.pages.table(Objects)
		require.EqualValues(t, branchPage, root.kind())
		branch, child, pages = root.id(), root.child(0), tx.pages.header.pages()
		return err
	}))
	for id := range pages + 1 { // itself and its child's old versions among them
		if id != child {
			s.write(t, int(branch)*pageSize+elementAt(0)+8, native.AppendUint64(nil, id))
			require.NoError(t, s.misread(), id)
			require.ErrorIs(t, s.Check(t.Context()), ErrCorrupt, id)
			require.ErrorIs(t, commit(s.DB, put(Objects, "0", "")), ErrCorrupt, id)
		}
	}
	require.NoError(t, s.Compact(t.Context(), Compaction{Prepare: func(tx *Tx) error {
		tx.Clear(Objects)
		return nil
	}}))
	assert.NoError(t, s.Check(t.Context()))
}

func TestAFreeListThatNamesAPageInUseStopsWrites(t *testing.T) {
	s := newSpecimen(t)
	require.NoError(t, s.View(t.Context(), func(tx *Tx) error {
		// Keep the list sorted, and name a page that the commit below will not visit.
		root, err := tx.pages.table(States)
		i := max(sort.Search(tx.pages.free.count(), func(i int) bool { return tx.pages.free.at(i) > root.id() })-1, 0)
		s.write(t, int(tx.pages.header.freeListID())*pageSize+pageHeaderSize+8*i, native.AppendUint64(nil, root.id()))
		return err
	}))
	assert.ErrorIs(t, commit(s.DB, put(Meta, "k", "v")), ErrCorrupt)
	require.NoError(t, s.Compact(t.Context(), Compaction{}))
	assert.Equal(t, s.tables[States], contents(t, s.DB, States))
	assert.NoError(t, commit(s.DB, put(Meta, "k", "v")))
}

func TestATruncatedDatabaseIsCorrupt(t *testing.T) {
	s := newSpecimen(t)
	for length := len(s.intact); length >= 0; length -= pageSize / 2 {
		require.NoError(t, os.Truncate(s.path, int64(length)))
		require.NoError(t, s.misread(), length)
	}
	assert.ErrorIs(t, commit(s.DB, nothing), ErrCorrupt)
	assert.Empty(t, readFile(t, s.path))
}

func TestADamagedHeaderDoesNotRollBackInSilence(t *testing.T) {
	db := newDB(t)
	s := &specimen{DB: db, path: filepath.Join(db.gate.dir, databaseFile)}
	var newest uint64
	note := func(tx *Tx) error {
		newest = uint64(tx.bolt.ID())
		return put(Meta, fmt.Sprint(newest), "")(tx)
	}
	require.NoError(t, commit(db, note))
	s.write(t, int(headerAt(newest-1)), []byte("damage"))
	require.NoError(t, commit(db, note), "the older header does not matter")
	require.NoError(t, db.GiveUpLastCommit(t.Context()))
	require.Len(t, contents(t, db, Meta), 2)

	s.write(t, int(headerAt(newest)), []byte("damage"))
	require.ErrorIs(t, db.View(t.Context(), nothing), ErrLastCommitLost)
	require.ErrorIs(t, commit(db, note), ErrCorrupt)
	require.NoError(t, db.GiveUpLastCommit(t.Context()))
	require.Len(t, contents(t, db, Meta), 1)
	require.NoError(t, commit(db, note))
}

func TestADamagedPackIsCorrupt(t *testing.T) {
	s := newSpecimen(t)
	path := packFiles(t, s.DB)[0]
	intact := readFile(t, path)
	flipped := func(at int) []byte { return slices.Replace(bytes.Clone(intact), at, at+1, intact[at]^1) }
	for _, damaged := range [][]byte{flipped(len(packHeader)), flipped(len(intact) - 1), intact[:len(intact)-1], {}, nil} {
		require.NoError(t, os.WriteFile(path, damaged, 0o666))
		if damaged == nil {
			require.NoError(t, os.Remove(path))
		}
		b := s.Begin(t.Context())
		var written bytes.Buffer
		assert.ErrorIs(t, b.WriteBlob(&written, content.Sum(s.blob)), ErrCorrupt)
		assert.Zero(t, written.Len())
		b.Close()
		assert.ErrorIs(t, s.Compact(t.Context(), Compaction{}), ErrCorrupt)
	}
}

func TestPuttingABlobAgainRepairsItsEntry(t *testing.T) {
	db, data := newDB(t), []byte("some content")
	commitBlobs(t, db, data)
	s := &specimen{DB: db, path: filepath.Join(db.gate.dir, databaseFile)}
	s.write(t, bytes.Index(readFile(t, s.path), data), []byte("S"))
	_, err := begin(t, db).Blob(content.Sum(data))
	require.ErrorIs(t, err, ErrCorrupt)
	commitBlobs(t, db, data)
	requireBlob(t, begin(t, db), data)
}
