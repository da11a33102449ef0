package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"
)

type verdict string

const (
	met    verdict = "met"
	missed verdict = "**missed**"
	failed verdict = "**failed**"
)

func judge(ok bool) verdict {
	if ok {
		return met
	}
	return missed
}

// A result is a line of the table. It has no verdict without a target, or without the peer that the target names.
type result struct {
	work, oxygen, others, ratio, target string
	verdict                             verdict
}

func (r result) print(out io.Writer, row string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join([]string{row, r.work, r.oxygen, r.others, r.ratio, r.target, string(r.verdict)}, " | "))
}

// noTarget is for work that is only compared.
const noTarget = 0

// faster compares Oxygen, which is first, with the peer that is second. Any others are only shown.
func faster(work string, target float64, timings ...timing) result {
	r := result{work: work, oxygen: duration(timings[0].elapsed)}
	var others []string
	for _, peer := range timings[1:] {
		if peer.elapsed > 0 {
			others = append(others, peer.name+" "+duration(peer.elapsed))
		}
	}
	r.others = strings.Join(others, "; ")
	if target != noTarget {
		r.target = fmt.Sprintf("%gx %s", target, timings[1].name)
	}
	if timings[1].elapsed > 0 {
		ratio := float64(timings[1].elapsed) / float64(timings[0].elapsed)
		r.ratio = figure(ratio) + "x"
		if target != noTarget {
			r.verdict = judge(ratio >= target)
		}
	}
	return r
}

// grows compares Oxygen on a large input with itself on a small one.
func grows(work string, limit float64, small, large timing) result {
	ratio := float64(large.elapsed) / float64(small.elapsed)
	return result{
		work: work + ", " + large.name, oxygen: duration(large.elapsed), others: small.name + ": " + duration(small.elapsed),
		ratio: figure(ratio) + "x as long", target: fmt.Sprintf("at most %gx", limit), verdict: judge(ratio <= limit),
	}
}

// under holds a figure to a limit. Zero is a figure that this system cannot give.
func under[T ~int64](work string, value, limit T, format func(T) string) result {
	if value == 0 {
		return result{work: work, oxygen: "not measured", target: "under " + format(limit)}
	}
	return result{work: work, oxygen: format(value), target: "under " + format(limit), verdict: judge(value < limit)}
}

// figure gives three significant digits, or all of a larger number's.
func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func duration(d time.Duration) string {
	if d >= time.Second {
		return figure(d.Seconds()) + " s"
	}
	return figure(d.Seconds()*1000) + " ms"
}

const (
	kilobyte = 1 << 10
	megabyte = 1 << 20
)

func size(bytes int64) string {
	if bytes >= megabyte {
		return figure(float64(bytes)/megabyte) + " MB"
	}
	return figure(float64(bytes)/kilobyte) + " KB"
}

func (b *bench) printHeading(out io.Writer) {
	fmt.Fprintf(out, "- Machine: %s, %d cores, %s/%s; a small write and sync takes %s\n",
		b.processor(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, duration(b.syncTime()))
	fmt.Fprintf(out, "- Programs: %s\n", strings.Join(b.versions, "; "))
	if len(b.notFound) > 0 {
		fmt.Fprintf(out, "- Not found on PATH, and left out: %s\n", strings.Join(b.notFound, ", "))
	}
	fmt.Fprintf(out, "- Tree: %s, %d files, %s\n", b.source.name, len(b.source.paths), size(b.source.bytes))
	fmt.Fprintf(out, "- Medians of %d runs, or of %d for work on a whole tree or history\n\n", b.reps, b.slowReps)
	fmt.Fprintln(out, "| Row | Work | Oxygen | Compared with | Ratio | Target | Result |\n|---|---|--:|---|--:|---|---|")
}

func (b *bench) processor() string {
	if runtime.GOOS == "darwin" {
		return strings.TrimSpace(b.hostCommand("sysctl", "-n", "machdep.cpu.brand_string"))
	}
	info, _ := os.ReadFile("/proc/cpuinfo") // not every system has it
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		return string(model[1])
	}
	return "unknown processor"
}

// syncTime tells a disk from a file system in memory, where durability is free.
func (b *bench) syncTime() time.Duration {
	file := must(os.Create(filepath.Join(b.scratch, "sync")))
	defer file.Close()
	return b.race(b.reps, contender{once: func() time.Duration {
		return b.timed(func() {
			must(file.WriteAt(make([]byte, 4*kilobyte), 0))
			check(file.Sync())
		})
	}})[0].elapsed
}
