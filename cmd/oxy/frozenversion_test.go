package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/kv"
	"github.com/oxygen-vcs/oxy/internal/store"
)

// stamp VERSION FILE... sets the version of files as another program would have.
// stamp FIELD=NUMBER DIR TABLE KEY sets a field of a repository's record, and stamp FIELD=NUMBER FILE KEY of a server's.
func stamp(ts *testscript.TestScript, _ bool, args []string) {
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		ts.Check(err)
		return n
	}
	field, value, isRecord := strings.Cut(args[0], "=")
	if !isRecord {
		for _, pattern := range args[1:] {
			paths, err := filepath.Glob(ts.MkAbs(pattern))
			if ts.Check(err); len(paths) == 0 {
				ts.Fatalf("there is no %s", pattern)
			}
			for _, path := range paths {
				ts.Check(os.WriteFile(path, withVersion(ts, []byte(ts.ReadFile(path)), byte(number(field))), 0o600))
			}
		}
		return
	}
	set := func(fields map[int]cbor.RawMessage) { fields[number(field)] = codec.Encode(new(number(value))) }
	// A failure ends the goroutine, so edits stay outside of transactions.
	var data []byte
	ctx := context.Background()
	if len(args) == 3 {
		db, err := kv.OpenFile(ts.MkAbs(args[1]))
		ts.Check(err)
		defer db.Close()
		err = db.View(ctx, func(r kv.Reader) (err error) {
			data, err = r.Get(args[2])
			data = bytes.Clone(data)
			return err
		})
		ts.Check(err)
		data = edited(ts, data, set)
		ts.Check(db.Update(ctx, func(w kv.Writer) error {
			w.Put(args[2], data)
			return nil
		}))
		return
	}
	editRecord(ts, args[1], args[2], args[3], set)
}

func edited(ts *testscript.TestScript, record []byte, edit func(fields map[int]cbor.RawMessage)) []byte {
	var fields map[int]cbor.RawMessage
	ts.Check(codec.Decode(record, &fields))
	edit(fields)
	return codec.Encode(&fields)
}

func editRecord(ts *testscript.TestScript, repo, tableName, key string, edit func(fields map[int]cbor.RawMessage)) {
	rewrite(ts, repo, func(b *store.Batch) {
		for table := range store.Tables {
			if table.String() == tableName {
				record, err := b.Get(table, []byte(key))
				ts.Check(err)
				b.Put(table, []byte(key), edited(ts, record, edit))
			}
		}
	})
}

func withVersion(ts *testscript.TestScript, data []byte, version byte) []byte {
	const request = "oxy-join:"
	for _, prefix := range []string{"OXY-HANDOVER-", "OXY-RECOVERY-", "oxy_agent_", "version "} {
		if bytes.HasPrefix(data, []byte(prefix)) {
			data[len(prefix)] = '0' + version
			return data
		}
	}
	if block, _ := pem.Decode(data); block != nil {
		block.Bytes = withVersion(ts, block.Bytes, version)
		return pem.EncodeToMemory(block)
	} else if text, found := bytes.CutPrefix(data, []byte(request)); found {
		data, err := base64.RawURLEncoding.AppendDecode(nil, bytes.TrimSpace(text))
		ts.Check(err)
		return base64.RawURLEncoding.AppendEncode([]byte(request), withVersion(ts, data, version))
	}
	data[2] = version // after the map's header and the key 0
	return data
}

func rewrite(ts *testscript.TestScript, repo string, edit func(*store.Batch)) {
	db := store.Open(filepath.Join(ts.MkAbs(repo), ".oxy"))
	defer db.Close()
	b := db.Begin(context.Background())
	defer b.Close()
	edit(b)
	ts.Check(b.Commit(func(*store.Tx) error { return nil }))
}

// scramble DIR gives every entry of a repository's indexes another layout, and adds one.
func scramble(ts *testscript.TestScript, _ bool, args []string) {
	rewrite(ts, args[0], func(b *store.Batch) {
		for table := range store.Tables {
			if !table.IsIndex() {
				continue
			}
			keys := []string{"h: no version has this key"}
			ts.Check(b.View(func(tx *store.Tx) error {
				return tx.Keys(table, nil, nil, func(key []byte) error {
					keys = append(keys, string(key))
					return nil
				})
			}))
			for _, key := range keys {
				b.Put(table, []byte(key), []byte("another layout"))
			}
		}
	})
}

// remember DIR notes all files there but empty ones, which are locks.
func remember(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("REMEMBERED", listing(ts, args[0]))
}

// unchanged DIR requires that they are as they were.
func unchanged(ts *testscript.TestScript, _ bool, args []string) {
	if now := listing(ts, args[0]); now != ts.Getenv("REMEMBERED") {
		ts.Fatalf("the files were\n%s\nand are\n%s", ts.Getenv("REMEMBERED"), now)
	}
}

func listing(ts *testscript.TestScript, dir string) (text string) {
	ts.Check(filepath.Walk(ts.MkAbs(dir), func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.Size() > 0 {
			text += fmt.Sprintf("%.6x %s\n", sha256.Sum256([]byte(ts.ReadFile(path))), path)
		}
		return err
	}))
	return text
}
