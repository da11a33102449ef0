package patch

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

func file(path string, mode content.Mode, data string) File {
	return File{Path: path, Mode: mode, Data: []byte(data)}
}

func regular(path, data string) File { return file(path, content.Regular, data) }

func binary(path string, id byte) File {
	return File{Path: path, Mode: content.Regular, Binary: true, ID: content.ID{id}}
}

const largePatch = "diff --git a/f b/f\nindex 0000000..0000000 100644\nBinary files a/f and b/f differ\n"

var goldens = []struct {
	name          string
	before, after File
	stat          Stat
	patch         string
}{
	{"nothing", File{}, File{}, Stat{}, ""},
	{"unchanged", regular("f", "a\n"), regular("f", "a\n"), Stat{}, ""},
	{"new", File{}, regular("f", "a\n"), Stat{Added: 1}, `diff --git a/f b/f
new file mode 100644
--- /dev/null
+++ b/f
@@ -0,0 +1 @@
+a
`},
	{"new and empty", File{}, regular("a b", ""), Stat{}, "diff --git a/a b b/a b\nnew file mode 100644\n"},
	{"deleted and empty", regular("f", ""), File{}, Stat{}, "diff --git a/f b/f\ndeleted file mode 100644\n"},
	{"renamed and made executable", regular("é", "a"), file("\xff\n", content.Executable, "a"), Stat{}, `diff --git a/é "b/\377\n"
old mode 100644
new mode 100755
rename from é
rename to "\377\n"
`},
	{"CRLF and a space", regular("a b", "a\r\nb\r\n"), regular("a b", "a\r\n"), Stat{Removed: 1},
		"diff --git a/a b b/a b\n--- a/a b\t\n+++ b/a b\t\n@@ -1,2 +1 @@\n a\r\n-b\r\n"},
	{"a file becomes a link", regular("f", "a\n"), file("f", content.Symlink, "a"), Stat{Added: 1, Removed: 1}, `diff --git a/f b/f
deleted file mode 100644
--- a/f
+++ /dev/null
@@ -1 +0,0 @@
-a
diff --git a/f b/f
new file mode 120000
--- /dev/null
+++ b/f
@@ -0,0 +1 @@
+a
\ No newline at end of file
`},
	{"hunks part at seven lines",
		regular("f", "func\n1\n2\n3\n-\n1\n2\n3\n4\n5\n6\n-\n1\n2\n3\n4\n5\n6\n7\n-\n"),
		regular("f", "func\n1\n2\n3\n+\n1\n2\n3\n4\n5\n6\n+\n1\n2\n3\n4\n5\n6\n7\n"),
		Stat{Added: 2, Removed: 3},
		"diff --git a/f b/f\n--- a/f\n+++ b/f\n" +
			"@@ -2,14 +2,14 @@ func\n 1\n 2\n 3\n--\n++\n 1\n 2\n 3\n 4\n 5\n 6\n--\n++\n 1\n 2\n 3\n" +
			"@@ -17,4 +17,3 @@ func\n 5\n 6\n 7\n--\n"},
	{"large", binary("f", 1), binary("f", 2), Stat{Binary: true}, largePatch},
	{"large without IDs", binary("f", 0), binary("f", 0), Stat{Binary: true}, largePatch},
	{"binary renamed", binary("f", 1), binary("g", 1), Stat{}, "diff --git a/f b/g\nrename from f\nrename to g\n"},
}

func TestGoldenPatches(t *testing.T) {
	for _, c := range goldens {
		var out strings.Builder
		stat, err := Write(&out, c.before, c.after)
		require.NoError(t, err)
		assert.Equal(t, c.patch, out.String(), c.name)
		assert.Equal(t, c.stat, stat, c.name)
		assert.Equal(t, c.stat, Count(c.before, c.after), c.name)
	}
}

func TestWriteReportsErrors(t *testing.T) {
	r, w := io.Pipe()
	require.NoError(t, r.Close())
	_, err := Write(w, File{}, regular("f", "a\n"))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}
