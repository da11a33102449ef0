package oxygen_test

import (
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/oxygen"
)

func TestLogOfAPathFindsFilesThatLeftIt(t *testing.T) {
	f := newFixture(t, files{"dir/a": lines("1 2 3 4"), "dirt": "x\n"})
	root := f.log("@")[0]
	edited := f.commit(f, files{"dir/a": lines("1 2 3 4 5")})
	rename := func(from, to string) oxygen.ChangeID {
		require.NoError(t, os.Rename(f.path(from), f.path(to)))
		return f.commit(f, nil)
	}
	left := rename("dir/a", "b")
	passing := f.commit(f, files{"b": lines("1 2 3 4 5 6")})
	arrived := rename("b", "c")
	f.commit(f, files{"dirt": "y\n"})

	for path, want := range map[string][]oxygen.ChangeID{
		"dir": {edited, root},
		"b":   {passing, left},
		"c":   {arrived, passing, left, edited, root},
	} {
		for _, limit := range []int{0, 9} {
			var got []oxygen.ChangeID
			for _, c := range must(f.Log(f.ctx, oxygen.LogOptions{Paths: []string{path}, Limit: limit}))(f) {
				got = append(got, c.ID)
			}
			require.Equal(t, want, got, path)
		}
	}
}

func TestRevsetsSpanPagesOfTheIndex(t *testing.T) {
	f := newFixture(t, files{"a": "\n", "b": "\n"})
	var last oxygen.ChangeID
	for _, name := range []string{"a", "b"} {
		agent := f.agent(name)
		for i := range 270 {
			last = f.commit(agent, files{name: strconv.Itoa(i) + "\n"})
		}
	}
	check := func() {
		for revset, want := range map[string]int{
			"signed_by(a)": 270, "session(b)": 270, "~agents()": 1, "::" + last.Short(): 271, `date(after:"1 hour ago")`: 541,
		} {
			require.Len(t, f.log(revset), want, revset)
		}
	}
	check()
	must(f.GC(f.ctx, oxygen.GCOptions{}))(f)
	check()
}
