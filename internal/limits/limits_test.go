package limits_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/ignore"
	"github.com/oxygen-vcs/oxy/internal/review"
	"github.com/oxygen-vcs/oxy/internal/testenv"
	"github.com/oxygen-vcs/oxy/internal/transfer"
	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/oxygen/hook"
	"github.com/oxygen-vcs/oxy/policy"
	"github.com/oxygen-vcs/oxy/revset"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/role"
	"github.com/oxygen-vcs/oxy/vault/transparency"
)

const mib = 1 << 20

// refused requires an error that names the limit, for less memory than the cap. Work that
// allocates so little cannot be slow either, unless it goes over its input again and again.
func refused(t *testing.T, limit string, memoryCap uint64, parse func() error) {
	t.Helper()
	var err error
	assert.Less(t, testenv.Allocated(func() { err = parse() }), memoryCap, limit)
	if assert.ErrorContains(t, err, limit) {
		assert.Less(t, len(err.Error()), 1000, "the message does not repeat the input")
	}
}

// on binds a parser to its input, which is made before the count begins.
func on[In, Out any](parse func(In) (Out, error), input In) func() error {
	return func() error {
		_, err := parse(input)
		return err
	}
}

func numbered(format string, count int) (text []byte) {
	for i := range count {
		text = fmt.Appendf(text, format, i)
	}
	return text
}

// list is a CBOR array of elements that take one byte each.
func list(count int, element byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0x9a}, uint32(count)), bytes.Repeat([]byte{element}, count)...)
}

func decodeChange(body []byte) (*change.Change, error) {
	return change.Decode(change.ID{1}, identity.KeyID{}, body)
}

func TestSizes(t *testing.T) {
	// Nothing reads these bytes, so they take no memory.
	huge := make([]byte, 321*mib)
	text := strings.Repeat("a", 4*mib)
	for limit, parse := range map[string]func() error{
		"it is larger than 268435456":    on(decodeChange, huge),
		"move has more than 268435456":   on(policy.ParseMove, huge),
		"seal has more than 268435456":   on(policy.ParseSeal, huge),
		"approval has more than 65536":   on(policy.ParseApproval, huge),
		"receipt has more than 65536":    on(policy.ParseReceipt, huge),
		"policy: is longer than 4194304": on(policy.ParseTOML, huge),
		"toml has more than 1048576":     on(review.ParseJobs, huge),
		"more than 524288":               on(review.Parse, huge),
		"has more than 269":              on(identity.ParseSigned, huge),
		"has more than 8192":             func() error { _, err := identity.ParseKeyFile(huge, nil); return err },
		"backup has more than 4194304":   func() error { _, err := identity.OpenBackup(huge, "passphrase"); return err },
		"at most 2097152":                on(vault.ParseRequest, text),
		"at most 524288":                 on(role.ParseRecord, text),
		"65536":                          on(transparency.ParseTrust, text),
		"longer than 131072":             on(revset.Parse, text),
		"longer than 4096":               func() error { return content.CheckPath(text) },
		"part longer than 255":           func() error { return content.CheckPath(text[:256]) },
		"1024":                           func() error { return policy.CheckBookmark(text) },
		"message is longer than 1048576": func() error { _, err := (&change.Change{Message: text}).Body(); return err },
		"and the limit is 335544320": func() error {
			return transfer.EachStep(bytes.NewReader(binary.BigEndian.AppendUint64(nil, 1<<40)), nil)
		},
	} {
		refused(t, limit, mib, parse)
	}
}

func TestCountsInCBOR(t *testing.T) {
	const count, emptyMap, emptyBytes = 4 * mib, 0xa0, 0x40
	id := append([]byte{0x58, 32}, make([]byte, 32)...)
	edits := slices.Concat([]byte{0xa4, 0, 1, 1}, id, []byte{2, 0, 5})
	refused(t, "32 times its size", mib, on(decodeChange, slices.Concat(edits, list(count, emptyMap))))
	refused(t, "32 times its size", mib, on(decodeChange, slices.Concat(edits, []byte{0x81, 0xa2, 0, 0x82, 0, 0, 3}, list(count, emptyMap))))

	const limit = "more than 65536 elements"
	refused(t, limit, mib, on(policy.ParseGenesis, slices.Concat([]byte{0xa2, 0, 1, 2}, list(mib/2, emptyBytes))))
	refused(t, limit, mib, on(identity.ParseCosigned, slices.Concat([]byte{0xa2, 0, 1, 4}, list(count, emptyMap))))
	refused(t, limit, mib, on(transfer.ParseHeader, slices.Concat([]byte{0xa2, 0, 1, 4}, list(count, emptyBytes))))
	record := identity.Signed{Body: slices.Concat([]byte{0xa2, 0, 1, 4}, list(count, emptyBytes))}
	refused(t, limit, 2*count, on(identity.ParseRecord, record.Encode()))

	deep := append(bytes.Repeat([]byte{0x81}, 1000), 0)
	refused(t, "32", mib, func() error { return codec.DecodeCanonical(deep, new([][]int)) })
}

func TestTheDensestRealChangeIsWithinTheCounts(t *testing.T) {
	c := &change.Change{Edits: []change.Edit{{Node: change.NodeID{Change: change.ID{2}}}}}
	for i := range uint32(100_000) {
		c.Edits[0].Hunks = append(c.Edits[0].Hunks, change.Hunk{Consumes: []change.Run{{Change: change.ID{2}, Hunk: i / 12, Start: i % 12 * 2, Count: 2}}})
	}
	body, err := c.Body()
	require.NoError(t, err)
	_, err = decodeChange(body)
	require.NoError(t, err)
}

func TestNestingAndCountsInText(t *testing.T) {
	brackets := strings.Repeat("[", mib/2)
	for limit, parse := range map[string]func() error{
		"deeper than 100 levels":       on(revset.Parse, strings.Repeat("(", 100_000)),
		"line 1: arrays and inline":    on(policy.ParseTOML, []byte("roots = "+brackets)),
		"10000 levels":                 on(review.ParseJobs, []byte("jobs = "+brackets)),
		"rules number more than 1024":  on(policy.ParseTOML, bytes.Repeat([]byte("[[rules]]\n"), 400_000)),
		"roles number more than 1024":  on(policy.ParseTOML, bytes.Repeat([]byte("[[roles]]\n"), 400_000)),
		"more than 10000 keys":         on(review.ParseJobs, numbered("[jobs.j%d]\n", 50_000)),
		"it has more than 10000 keys":  on(review.ParseJobs, slices.Concat([]byte("jobs = {"), numbered("j%d={},", 11_000), []byte("}"))),
		"line 1: unknown key \"key0\"": on(review.ParseJobs, numbered("key%d=1\n", 50_000)),
		"exceeded max depth":           on(hook.Read, io.Reader(strings.NewReader(brackets))),
	} {
		refused(t, limit, 32*mib, parse)
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestAHookEventWithoutEnd(t *testing.T) {
	// A buffer that doubles adds up to four times what it holds.
	refused(t, "larger than 128 MiB", 5*hook.MaxEvent, on(hook.Read, io.MultiReader(strings.NewReader("\""), endless('a'))))
}

func TestIgnoreFiles(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	repo, err := oxygen.Init(ctx, dir, oxygen.InitOptions{Options: oxygen.Options{Owner: identity.GenerateKey()}, Name: "Owner"})
	require.NoError(t, err)
	defer repo.Close()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "sub"), 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "sub/secret"), nil, 0o666))
	blank := bytes.Repeat([]byte("\n"), ignore.MaxFile)
	for _, name := range []string{".gitignore", "sub/.oxyignore"} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, append(blank, "secret"...), 0o666))
		for _, paths := range [][]string{nil, {"sub/secret"}} {
			refused(t, fmt.Sprintf("%q has more than 8 MiB", name), 4*mib, func() error {
				_, err := repo.Commit(ctx, oxygen.CommitOptions{Message: "m", Paths: paths})
				return err
			})
		}
		require.NoError(t, os.Remove(path))
	}
	assert.Less(t, testenv.Allocated(func() { new(ignore.Rules).With("", blank) }), uint64(2*ignore.MaxFile))
}
