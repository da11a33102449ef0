//go:build unix

package worktree

import (
	"fmt"
	"os"
	"testing"
)

// spread returns files in directories of the given size.
func spread(count, perDirectory int) files {
	all := files{".gitignore": "*.o\n/out\n"}
	for i := range count {
		dir := i / perDirectory
		all[fmt.Sprintf("top%d/dir%d/file%d.go", dir/20, dir, i)] = fmt.Sprintln("package", i)
	}
	return all
}

func BenchmarkScan(b *testing.B) {
	for _, shape := range [][2]int{{5_000, 20}, {100_000, 20}, {100_000, 100_000}} {
		b.Run(fmt.Sprintf("%d files, %d a directory", shape[0], shape[1]), func(b *testing.B) {
			f := newFixture(b, spread(shape[0], shape[1]))
			f.write(files{"top0/dir0/file1.go": "edited", "top0/dir0/new.go": ""})
			f.warm()
			for _, paths := range [][]string{nil, {"top0/dir0/file1.go"}, {"top0/dir0/new.go"}} {
				b.Run(fmt.Sprint(paths), func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						f.status(paths...)
					}
				})
			}
		})
	}
}

func BenchmarkApply(b *testing.B) {
	all := spread(5_000, 20)
	updates := updatesBetween(nil, all)
	for _, options := range []ApplyOptions{{}, {Fresh: true}} {
		b.Run(fmt.Sprintf("%+v", options), func(b *testing.B) {
			f := newFixture(b, nil)
			for b.Loop() {
				root, err := os.MkdirTemp(f.root, "") //nolint:usetesting // It goes with the fixture.
				f.must(err)
				_, err = Open(root, f.options).Apply(b.Context(), updates, all.source(updates), options)
				f.must(err)
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	f := newFixture(b, files{"d/a": string(make([]byte, 16<<10))})
	tree := f.tree()
	b.ReportAllocs()
	for b.Loop() {
		_, _, err := tree.Read(b.Context(), "d/a")
		f.must(err)
	}
}
