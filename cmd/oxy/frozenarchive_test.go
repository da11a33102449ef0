package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

// archives says which directories each one holds.
var archives = map[string][]string{
	"repositories": {"repo", "collected", "beside", "elsewhere"},
	"keys":         {"home", "papers"},
	"remotes":      {"vault", "gitvault"},
	"servers":      {"HUB", "WITNESS", "MONITOR"},
}

func archivePath(name string) string { return frozenDir + "/" + name + ".tar.zst" }

func packFixtures(t *testing.T) {
	t.Helper()
	here, err := os.Getwd()
	require.NoError(t, err)
	host, err := os.Hostname()
	require.NoError(t, err)
	compressor, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithWindowSize(32<<20))
	require.NoError(t, err)
	packed, total := map[string][]byte{}, 0
	for name, dirs := range archives {
		var plain bytes.Buffer
		w := tar.NewWriter(&plain)
		for _, dir := range dirs {
			require.NoError(t, filepath.Walk(filepath.Join(birthplace, dir), func(path string, info fs.FileInfo, err error) error {
				require.NoError(t, err)
				header := &tar.Header{Name: path[len(birthplace)+1:], Mode: int64(info.Mode().Perm()), Typeflag: tar.TypeDir}
				var data []byte
				if !info.IsDir() {
					data, err = os.ReadFile(path)
					require.NoError(t, err)
					header.Typeflag, header.Size = tar.TypeReg, int64(len(data))
				}
				for _, private := range []string{here, host, filepath.Dir(filepath.Dir(t.TempDir())) + "/Test"} {
					// A shorter one turns up by chance.
					require.False(t, len(private) > 5 && bytes.Contains(data, []byte(private)), "%s holds %q", path, private)
				}
				require.NoError(t, w.WriteHeader(header))
				_, err = w.Write(data)
				return err
			}))
		}
		require.NoError(t, w.Close())
		packed[name] = compressor.EncodeAll(plain.Bytes(), nil)
		total += len(packed[name])
	}
	require.Less(t, total, 2_000_000)
	for name, data := range packed {
		require.NoError(t, os.WriteFile(archivePath(name), data, 0o666))
	}
}

func unpackFixtures(dir string) error {
	for name := range archives {
		if err := unpack(archivePath(name), dir); err != nil {
			return err
		}
	}
	return nil
}

func unpack(archive, dir string) error {
	data, err := os.ReadFile(archive)
	if err != nil {
		return err
	}
	plain, err := zstd.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	defer plain.Close()
	for r := tar.NewReader(plain); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		path, mode := filepath.Join(dir, filepath.FromSlash(header.Name)), header.FileInfo().Mode().Perm()
		if header.Typeflag == tar.TypeDir {
			err = os.MkdirAll(path, mode)
		} else if data, err = io.ReadAll(r); err == nil {
			err = os.WriteFile(path, data, mode)
		}
		if err != nil {
			return err
		}
	}
}
