//go:build unix

package worktree

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/content"
)

func TestBytesComeBackAsTheyWere(t *testing.T) {
	all := files{
		"crlf": "a\r\nb\r\n", "mixed": "a\nb\r\nc\r", "bom": "\xef\xbb\xbfa", "utf16": "\xff\xfea\x00\n\x00", "empty": "",
		"d/tool": program + "#!/bin/sh", "loop": link + "loop", "large": strings.Repeat("0123456789", 30_000),
	}
	f := newFixture(t, nil)
	require.Empty(t, f.checkOut(all))
	require.Equal(t, all, f.files())
	for path, text := range all {
		data, file, err := f.tree().Read(t.Context(), path)
		require.NoError(t, err)
		_, want := parseText(text)
		assert.Equal(t, want, data, path)
		assert.Equal(t, fileOf(text), file, path)
	}
}

func TestReadOfNoFile(t *testing.T) {
	f := newFixture(t, files{"d/a": "1"})
	for _, path := range []string{"d", "d/b", "d/a/b", "e/f/g"} {
		data, file, err := f.tree().Read(t.Context(), path)
		require.NoError(t, err)
		assert.Nil(t, data)
		assert.Zero(t, file)
	}
	_, _, err := f.tree().Read(t.Context(), "../cache")
	assert.ErrorAs(t, err, new(*content.PathError))
}

func TestLargeFileMustBeStreamed(t *testing.T) {
	const size = content.TextLimit + 1
	f := newFixture(t, files{"a": ""})
	f.must(os.Truncate(f.at("a"), size))
	_, _, err := f.tree().Read(t.Context(), "a")
	assert.Equal(t, &TooLargeError{"a", size}, err)
	hash := content.NewHash()
	file, err := f.tree().Stream(t.Context(), "a", func(r io.Reader, _ int64) error {
		_, err := io.Copy(hash, r)
		return err
	})
	require.NoError(t, err)
	assert.Equal(t, content.File{Mode: content.Regular, Size: size, ID: content.ID(hash.Sum(nil))}, file)
}

// streamWhileEditing overwrites a file halfway through each of its first reads.
func streamWhileEditing(f *fixture, edits []string) (string, content.File, error) {
	var got bytes.Buffer
	file, err := f.tree().Stream(f.t.Context(), "a", func(r io.Reader, size int64) error {
		got.Reset()
		_, err := io.CopyN(&got, r, size/2)
		f.must(err)
		if len(edits) > 0 {
			f.write(files{"a": edits[0]})
			edits = edits[1:]
		}
		if _, err := io.Copy(&got, r); err != nil {
			return errors.New("a consumer need not wrap its errors")
		}
		return nil
	})
	return got.String(), file, err
}

func TestChangeDuringAReadStartsItOver(t *testing.T) {
	for _, edit := range []string{"bbbb", "b", "aaaabb"} {
		got, file, err := streamWhileEditing(newFixture(t, files{"a": "aaaa"}), []string{edit})
		require.NoError(t, err)
		assert.Equal(t, edit, got)
		assert.Equal(t, fileOf(edit), file)
	}
}

func TestFileThatKeepsChangingIsAnError(t *testing.T) {
	_, file, err := streamWhileEditing(newFixture(t, files{"a": "aaaa"}), []string{"bbbb", "cccc", "dddd", "eeee"})
	assert.Equal(t, &SkipError{Skip: Skip{"a", Changing}}, err)
	assert.Zero(t, file)
}

func TestConsumersErrorIsReturned(t *testing.T) {
	full := errors.New("store is full")
	_, err := newFixture(t, files{"a": "1"}).tree().Stream(t.Context(), "a", func(io.Reader, int64) error { return full })
	assert.ErrorIs(t, err, full)
}
