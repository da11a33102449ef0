package rename

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/content"
)

const (
	sampleSize  = 64      // tokens of each file that are indexed
	tokenBudget = 2 << 20 // tokens kept besides; files beyond it are read again
	maxRounds   = 4       // chances for a file whose candidates went to others
)

// A scorer compares files within a bound on memory.
type scorer struct {
	read func(File) ([]byte, error)
	room int // for more tokens
}

// A match is a pair that is similar enough.
type match struct {
	from, to *entry
	score    int
	pathRank int // 0 if the paths are the nearest, else 1
}

func pairSimilar(all pool, read func(File) ([]byte, error)) error {
	p := all.filter(func(e *entry) bool {
		return e.partner == nil && e.Mode.IsFile() && e.Size > 0 && e.Size <= content.TextLimit
	})
	s := &scorer{read: read, room: tokenBudget}
	var err error
	if p.from, err = s.sampleTexts(withPartnerSize(p.from, p.to)); err != nil {
		return err
	}
	if p.to, err = s.sampleTexts(withPartnerSize(p.to, p.from)); err != nil {
		return err
	}
	for round := 0; round < maxRounds && !p.barren(); round++ {
		matches, err := s.matches(p)
		if err != nil || len(matches) == 0 {
			return err
		}
		slices.SortStableFunc(matches, func(a, b match) int { return cmp.Or(b.score-a.score, a.pathRank-b.pathRank) })
		for _, m := range matches {
			if m.from.partner == nil && m.to.partner == nil {
				link(m.from, m.to, min(m.score*100/fullScore, 99))
			}
		}
		p = p.filter(func(e *entry) bool { return e.partner == nil })
	}
	return nil
}

func sizesAllow(a, b int64) bool { return a <= 2*b && b <= 2*a }

// withPartnerSize returns the entries that some other's size allows to pair.
func withPartnerSize(entries, others []*entry) []*entry {
	sizes := make([]int64, len(others))
	for i, other := range others {
		sizes[i] = other.Size
	}
	slices.Sort(sizes)
	return filter(entries, func(e *entry) bool {
		i, _ := slices.BinarySearch(sizes, (e.Size+1)/2)
		return i < len(sizes) && sizesAllow(e.Size, sizes[i])
	})
}

// sampleTexts reads entries and returns those that are text.
func (s *scorer) sampleTexts(entries []*entry) ([]*entry, error) {
	for _, e := range entries {
		tokens, err := s.tokens(e)
		if err != nil {
			return nil, err
		}
		if len(tokens) > sampleSize && cap(tokens) <= s.room {
			s.room -= cap(tokens)
			e.sample, e.tokens = tokens[:sampleSize], tokens
			continue
		}
		e.sample = slices.Clone(tokens[:min(len(tokens), sampleSize)])
		if len(tokens) <= sampleSize {
			e.tokens = e.sample
		}
	}
	return filter(entries, func(e *entry) bool { return len(e.sample) > 0 }), nil
}

// tokens returns the tokens of e, or none if it is not text.
func (s *scorer) tokens(e *entry) ([]token, error) {
	if e.tokens != nil {
		return e.tokens, nil
	}
	data, err := s.read(e.File)
	if err != nil {
		return nil, fmt.Errorf("read %q to detect renames: %w", e.Path, err)
	}
	if !content.IsText(data) {
		return nil, nil
	}
	return tokenize(data), nil
}

// matches compares each added file of p with its likeliest partners by content
// and with its nearest by path.
func (s *scorer) matches(p pool) ([]match, error) {
	var matches []match
	byContent, nearest := newIndex(p), nearestPaths(p)
	for i, to := range p.to {
		candidates := byContent.candidates(i)
		if from := nearest[to]; from != nil && sizesAllow(from.Size, to.Size) && !slices.Contains(candidates, from) {
			candidates = append(candidates, from)
		}
		if len(candidates) == 0 {
			continue
		}
		toTokens, err := s.tokens(to)
		if err != nil {
			return nil, err
		}
		for _, from := range candidates {
			fromTokens, err := s.tokens(from)
			if err != nil {
				return nil, err
			}
			m := match{from: from, to: to, score: similarity(fromTokens, toTokens)}
			if from != nearest[to] {
				m.pathRank = 1
			}
			if m.score >= fullScore/2 {
				matches = append(matches, m)
			}
		}
	}
	return matches, nil
}
