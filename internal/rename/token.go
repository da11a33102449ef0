package rename

import (
	"bytes"
	"cmp"
	"hash/fnv"
	"slices"
)

// A token stands for all the copies of one line in a file.
type token struct {
	// key is the line's hash divided by its length. So the lowest keys of a
	// file are a sample that favours long lines, and that similar files share.
	key  uint64
	size int // in bytes, of all the copies
}

// tokenize returns the tokens of text in key order. Line endings do not count.
func tokenize(text []byte) []token {
	const (
		batch  = 1 << 16            // bounds the memory that repeated lines take
		spread = 0x9e3779b97f4a7c15 // carries FNV's good low bits into the high ones
	)
	tokens := make([]token, 0, min(bytes.Count(text, []byte{'\n'})+1, batch))
	hash := fnv.New64a()
	for line := range bytes.Lines(text) {
		if len(tokens) == cap(tokens) {
			tokens = compact(tokens)
			tokens = slices.Grow(tokens, len(tokens))
		}
		line = bytes.TrimRight(line, "\r\n")
		hash.Reset()
		hash.Write(line)
		size := len(line) + 1
		tokens = append(tokens, token{hash.Sum64() * spread / uint64(size), size})
	}
	return compact(tokens)
}

func compact(tokens []token) []token {
	slices.SortFunc(tokens, func(a, b token) int { return cmp.Compare(a.key, b.key) })
	kept := tokens[:0]
	for _, t := range tokens {
		if last := len(kept) - 1; last >= 0 && kept[last].key == t.key {
			kept[last].size += t.size
		} else {
			kept = append(kept, t)
		}
	}
	return kept
}

// fullScore is the similarity of files with the same lines. It is finer than a
// percentage, to tell apart files that are mostly boilerplate.
const fullScore = 1_000_000

// similarity returns how much of the larger file is lines that both have.
func similarity(a, b []token) int {
	larger, common := max(totalSize(a), totalSize(b)), 0
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0].key < b[0].key:
			a = a[1:]
		case a[0].key > b[0].key:
			b = b[1:]
		default:
			common += min(a[0].size, b[0].size)
			a, b = a[1:], b[1:]
		}
	}
	return int(int64(common) * fullScore / int64(max(larger, 1)))
}

func totalSize(tokens []token) int {
	sum := 0
	for _, t := range tokens {
		sum += t.size
	}
	return sum
}
