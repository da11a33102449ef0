package rename

import (
	"cmp"
	"slices"
)

const (
	windowSize    = 8  // deleted files that one line can point an added file to
	maxCandidates = 4  // deleted files that an added one is compared with in a round
	weakLead      = 16 // a candidate with this many times fewer votes than the best is dropped
)

// An index finds the deleted files that share sampled lines with an added one.
type index struct {
	pool
	postings []posting // of the deleted files
	leads    [][]lead  // by added file
	votes    []int     // by deleted file; all zero between uses
}

// A posting says that a file's sample holds a line.
type posting struct {
	key  uint64
	file int32
}

// A lead points an added file to some of the deleted files that have one of its
// lines: those in a window of postings.
type lead struct {
	start   int32
	holders int32 // how many deleted files have the line
}

func newIndex(p pool) *index {
	x := &index{pool: p, postings: postingsOf(p.from), leads: make([][]lead, len(p.to)), votes: make([]int, len(p.from))}
	start := 0
	for added := postingsOf(p.to); len(added) > 0; {
		key := added[0].key
		for start < len(x.postings) && x.postings[start].key < key {
			start++
		}
		holders, seekers := countKey(x.postings[start:], key), countKey(added, key)
		for rank := 0; holders > 0 && rank < seekers; rank++ {
			// When many files have a line, each seeker looks at those that are
			// about as far along in path order as it is itself.
			centre := int(int64(rank) * int64(holders) / int64(seekers))
			offset := max(min(centre-windowSize/2, holders-windowSize), 0)
			file := added[rank].file
			x.leads[file] = append(x.leads[file], lead{int32(start + offset), int32(holders)})
		}
		added = added[seekers:]
	}
	return x
}

// postingsOf returns the postings of entries, by key and then by file.
func postingsOf(entries []*entry) []posting {
	count := 0
	for _, e := range entries {
		count += len(e.sample)
	}
	postings := make([]posting, 0, count)
	for i, e := range entries {
		for _, t := range e.sample {
			postings = append(postings, posting{t.key, int32(i)})
		}
	}
	slices.SortFunc(postings, func(a, b posting) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Compare(a.file, b.file)
	})
	return postings
}

// countKey counts the postings at the start that have this key.
func countKey(postings []posting, key uint64) int {
	n := 0
	for n < len(postings) && postings[n].key == key {
		n++
	}
	return n
}

// candidates returns the likeliest partners of the i'th added file. Each shared
// line votes, and the rarer it is the more it counts.
func (x *index) candidates(i int) []*entry {
	const soleHolderVotes = 1 << 20
	var files []int32
	for _, l := range x.leads[i] {
		for _, p := range x.postings[l.start : l.start+min(l.holders, windowSize)] {
			if !sizesAllow(x.from[p.file].Size, x.to[i].Size) {
				continue
			}
			if x.votes[p.file] == 0 {
				files = append(files, p.file)
			}
			x.votes[p.file] += 1 + soleHolderVotes/int(l.holders)
		}
	}
	slices.SortFunc(files, func(a, b int32) int { return cmp.Or(x.votes[b]-x.votes[a], int(a-b)) })
	var best []*entry
	for _, file := range files[:min(len(files), maxCandidates)] {
		if x.votes[file]*weakLead >= x.votes[files[0]] {
			best = append(best, x.from[file])
		}
	}
	for _, file := range files {
		x.votes[file] = 0
	}
	return best
}
