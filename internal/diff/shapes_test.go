package diff

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A shape is an awkward pair of texts of about n lines.
type shape struct {
	name  string
	build func(n int) (before, after []string)
	// most is how many lines a good diff removes and adds in all, if the edit is small.
	most int
}

func generate(n int, line func(i int) string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = line(i) + "\n"
	}
	return lines
}

func distinct(n int) []string { return generate(n, strconv.Itoa) }

func repeating(period int) func(int) []string {
	return func(n int) []string { return generate(n, func(i int) string { return strconv.Itoa(i % period) }) }
}

// noise returns n lines of a few kinds, the same on every run.
func noise(n int, kinds, seed uint64) []string {
	source := rand.NewPCG(seed, 0)
	return generate(n, func(int) string { return strconv.FormatUint(source.Uint64()%kinds, 10) })
}

func coinFlips(n int) []string { return noise(n, 2, 1) }

// scatter returns a shape with evenly spread edits that each remove and add some lines.
func scatter(name string, text func(int) []string, edits, remove, add int) shape {
	return shape{name, func(n int) (before, after []string) {
		before = text(n)
		for part := range slices.Chunk(before, n/edits) {
			middle := len(part) / 2
			added := generate(add, func(i int) string { return fmt.Sprint("new ", len(after)+i) })
			after = append(append(append(after, part[:middle]...), added...), part[middle+remove:]...)
		}
		return before, after
	}, edits * (remove + add)}
}

func rewrite(name string, text func(int) []string, change func(i int, lines []string)) shape {
	return shape{name: name, build: func(n int) (before, after []string) {
		before = text(n)
		after = slices.Clone(before)
		for i := range after {
			change(i, after)
		}
		return before, after
	}}
}

func everyOther(i int, lines []string) {
	if i%2 == 0 {
		lines[i] = "changed " + lines[i]
	}
}

func shapes() []shape {
	return []shape{
		scatter("distinct lines", distinct, 100, 1, 2),
		scatter("equal lines replaced", repeating(1), 1000, 1, 1),
		scatter("equal lines with insertions", repeating(1), 100, 0, 1),
		scatter("two kinds replaced", coinFlips, 100, 1, 1),
		scatter("two kinds with blocks deleted", coinFlips, 4, 500, 0),
		scatter("two kinds with blocks inserted", coinFlips, 4, 0, 500),
		scatter("long period with blocks deleted", repeating(1000), 4, 100, 0),
		scatter("short period replaced", repeating(7), 100, 1, 1),
		{"unique line moved", func(n int) (before, after []string) {
			return slices.Insert(coinFlips(n), n/4, "moved\n"), slices.Insert(coinFlips(n), n/4*3, "moved\n")
		}, 2},
		{"unique line moved among equal ones", func(n int) (before, after []string) {
			return slices.Insert(repeating(1)(n), n/4, "moved\n"), slices.Insert(repeating(1)(n), n/4*3, "moved\n")
		}, 4},
		{name: "unrelated noise", build: func(n int) (before, after []string) { return coinFlips(n), noise(n, 2, 2) }},
		{name: "one anchor a level", build: func(n int) (before, after []string) {
			// Line i+1 is unique only once the box has lost line i and what precedes it.
			for i := range n / 2 {
				before = append(before, fmt.Sprintln(i+1), fmt.Sprintln(i))
				after = append(after, "other\n", fmt.Sprintln(i))
			}
			return before, after
		}},
		rewrite("reformatted", distinct, func(i int, lines []string) {
			if i%10 != 0 {
				lines[i] = "\t" + lines[i]
			}
		}),
		rewrite("every other line", distinct, everyOther),
		rewrite("every other equal line", repeating(1), everyOther),
		rewrite("reversed", distinct, func(i int, lines []string) { lines[i] = fmt.Sprintln(len(lines) - 1 - i) }),
		rewrite("shuffled", distinct, func(i int, lines []string) {
			j := rand.NewPCG(uint64(i), 0).Uint64() % uint64(i+1)
			lines[i], lines[j] = lines[j], lines[i]
		}),
	}
}

func TestAwkwardShapes(t *testing.T) {
	digest := sha256.New()
	for _, s := range shapes() {
		before, after := s.build(20_000)
		edits := checkDiff(t, strings.Join(before, ""), strings.Join(after, ""))
		fmt.Fprintln(digest, edits)
		if s.most > 0 {
			assert.LessOrEqual(t, changedLines(edits), s.most, s.name)
		}
	}
	assert.Equal(t, "f62b6a69cb5f015a2fd9acba870b1893", fmt.Sprintf("%x", digest.Sum(nil)[:16]), frozen)
}

func changedLines(edits []Edit) int {
	sum := 0
	for _, e := range edits {
		sum += e.OldLen() + e.NewLen()
	}
	return sum
}

func BenchmarkMillionLines(b *testing.B) {
	for _, s := range shapes() {
		b.Run(s.name, func(b *testing.B) {
			before, after := s.build(1_000_000)
			var edits []Edit
			for b.Loop() {
				edits = Edits(before, after)
			}
			b.ReportMetric(float64(changedLines(edits)), "lines")
		})
	}
}

func BenchmarkTexts(b *testing.B) {
	for _, text := range []struct{ name, half string }{
		{"one line of 200 KB edited", strings.Join(generate(2500, func(i int) string { return fmt.Sprintf("%39d", i) }), "")},
		{"a line of 50 MB", strings.Repeat("x", 25<<20)},
	} {
		b.Run(text.name, func(b *testing.B) {
			before, after := text.half+"a"+text.half, text.half+"b"+text.half
			for b.Loop() {
				Texts(before, after)
			}
		})
	}
}
