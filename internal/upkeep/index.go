package upkeep

import (
	"context"
	"errors"
	"maps"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/store"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// collectionKey holds a collection, in store.Trees.
const collectionKey = "collected"

// A collection is what the last garbage collection left. The next goes by it to do no more than pays.
type collection struct {
	// History counted the states and changes when the trees were last swept or derived.
	History int   `cbor:"0,keyasint"`
	Bytes   int64 `cbor:"1,keyasint"`
	// Moves and Remotes count those that were kept. Fewer leave garbage that nothing else shows.
	Moves   int `cbor:"2,keyasint"`
	Remotes int `cbor:"3,keyasint"`
}

func (keep *keeping) dropsHistory() bool { return keep.droppedChanges+keep.droppedStates > 0 }

// keepsLookups reports whether the indexes of changes and identities stay as they are.
func (keep *keeping) keepsLookups() bool {
	return keep != nil && keep.droppedChanges == 0 && keep.last != collection{}
}

// freesLittle reports whether nothing is to be dropped, and the store has hardly grown since it was last written anew.
func (keep *keeping) freesLittle(bytes int64) bool {
	last := keep.last
	return !keep.dropsHistory() && keep.droppedOperations+len(keep.expired) == 0 &&
		len(keep.moves) >= last.Moves && len(keep.remotes) >= last.Remotes && bytes <= last.Bytes+last.Bytes/16
}

// markIndex decides what stays of the trees.
func markIndex(k *work.Attempt, keep *keeping) (err error) {
	// What commands leave in the index for nothing grows only as the history does.
	if then := keep.last.History; !keep.dropsHistory() && then > 0 && keep.census.Size() <= then+then/4 {
		return nil
	}
	if keep.survey, err = k.Survey(keep.census, keep.census.WorthIndexing(keep.inUse)); err == nil {
		// An import leaves a tree for each commit. The few that stay would keep most of the others, as the bases of their deltas.
		const few = 64
		if keep.afresh = keep.survey.Surplus > max(few, keep.survey.Kept()/4); keep.afresh {
			return nil
		}
		keep.records, err = k.MarkTrees(keep.survey)
	}
	if errors.Is(err, store.ErrCorrupt) {
		keep.records, keep.afresh = nil, true
		return nil
	} else if err == nil {
		maps.Copy(keep.blobs, keep.records.Blobs)
	}
	return err
}

// finishCollecting derives what the index lacks, and leaves word for the next collection.
func finishCollecting(ctx context.Context, c *work.Repo, keep *keeping) (err error) {
	if keep.idle {
		return nil
	}
	now := collection{History: keep.last.History, Moves: len(keep.moves), Remotes: len(keep.remotes)}
	if keep.afresh || keep.records != nil {
		now.History = keep.census.Size()
	}
	lacking, flatten := keep.afresh || keep.records != nil && len(keep.survey.Lacking) > 0, keep.afresh
	if !keep.keepsLookups() {
		err = reindexPages(ctx, c)
	}
	*keep = keeping{} // so that the marks take no memory meanwhile
	if err == nil && lacking {
		err = reindexTrees(ctx, c, flatten)
	}
	if err == nil {
		now.Bytes, err = c.DB.Size()
	}
	if err != nil {
		return err
	}
	return c.Anonymous().Try(ctx, func(k *work.Attempt) error {
		k.Put(store.Trees, []byte(collectionKey), codec.Encode(&now))
		return k.CommitIndex(func(*store.Tx) error { return nil })
	})
}
