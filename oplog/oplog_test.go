package oplog_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/oplog"
)

func TestMain(m *testing.M) { testenv.Seeded(m) }

type log []*oplog.Operation

func (l *log) add(op oplog.Operation) {
	op.Parent, op.Number = l.head(), l.head()+1
	*l = append(*l, &op)
}

func (l *log) head() oplog.Number { return oplog.Number(len(*l)) }

func (l *log) load(n oplog.Number) (*oplog.Operation, error) { return oplog.Parse((*l)[n-1].Encode()) }

// Undo and redo behave like an editor's two stacks.
func TestAgainstTwoStacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := &log{}
		l.add(oplog.Operation{Kind: oplog.Begin})
		var done, undone []string
		reverse := func(kind oplog.Kind, find func(oplog.Loader, oplog.Number) (*oplog.Operation, error), from, to *[]string) {
			op, err := find(l.load, l.head())
			require.NoError(t, err)
			if len(*from) == 0 {
				require.Nil(t, op)
				return
			}
			last := len(*from) - 1
			require.Equal(t, (*from)[last], op.Description)
			*from, *to = (*from)[:last], append(*to, op.Description)
			l.add(oplog.Operation{Kind: kind, Reverses: op.Number, Description: op.Description})
		}
		t.Repeat(map[string]func(*rapid.T){
			"do": func(*rapid.T) {
				done, undone = append(done, fmt.Sprint(l.head())), nil
				l.add(oplog.Operation{Description: done[len(done)-1]})
			},
			"note": func(*rapid.T) { l.add(oplog.Operation{Kind: oplog.Note}) },
			"undo": func(*rapid.T) { reverse(oplog.Undo, oplog.Undoable, &done, &undone) },
			"redo": func(*rapid.T) { reverse(oplog.Redo, oplog.Redoable, &undone, &done) },
		})
	})
}

func TestSince(t *testing.T) {
	l := &log{}
	for i := range 40 {
		l.add(oplog.Operation{Description: fmt.Sprint(i)})
	}
	target, later, err := oplog.Since(l.load, l.head(), (*l)[37].ID()[:10])
	require.NoError(t, err)
	require.Equal(t, []string{"37", "39", "38"}, []string{target.Description, later[0].Description, later[1].Description})

	_, _, err = oplog.Since(l.load, l.head(), "")
	require.ErrorIs(t, err, oplog.ErrUnknown)
	// Forty IDs cannot all begin with different digits.
	require.True(t, slices.ContainsFunc(*l, func(op *oplog.Operation) bool {
		_, _, err := oplog.Since(l.load, l.head(), op.ID()[:1])
		return errors.Is(err, oplog.ErrAmbiguous)
	}))
}

func TestParseRefusesLoopsAndNewerVersions(t *testing.T) {
	_, err := oplog.Parse((&oplog.Operation{Number: 3, Parent: 3}).Encode())
	require.ErrorIs(t, err, codec.ErrMalformed)
	_, err = oplog.Parse(codec.Encode(&oplog.Operation{Version: 2, Number: 1}))
	require.ErrorAs(t, err, new(*codec.VersionError))
}
