package main

import (
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

func TestTheVaultShowsNothing(t *testing.T) {
	c := newVault(t)
	c.git("config", "core.compression", "0")
	c.git("checkout", "-b", "secret-branch")
	c.commit("secret-path", strings.Repeat("secret content\n", 10_000))
	c.git("push", "origin", "HEAD")
	id := c.commit("secret-small", "secret content")
	c.git("tag", "-m", "secret note", "secret-tag")
	c.git("push", "--follow-tags", "origin", "HEAD")
	stored := strings.ToLower(allBytes(t, string(c.store())))
	require.Greater(t, len(stored), 150_000)
	for _, text := range []string{"secret", "refs/", "heads", "pack\x00", id} {
		require.NotContains(t, stored, text)
	}
	require.NotContains(t, allBytes(t, string(c.store())), raw(id))
}

func TestRoles(t *testing.T) {
	c := newVault(t)
	for _, role := range []vault.Role{vault.RoleReader, vault.RoleAgent} {
		home, _ := c.admit(role)
		member := c.cloneAs(home)
		member.commit("file", "text")
		member.fails("only a writer or an admin can push", "push")
	}
	home, person := c.admit(vault.RoleWriter)
	writer := c.cloneAs(home)
	last := writer.commit("file", "text")
	writer.git("push")
	c.git("pull", "origin", "main")
	c.edit(vault.Edit{RemovePeople: []identity.KeyID{person}})
	id := c.commit("later", "later")
	c.git("push", "origin", "main")
	for _, command := range []string{"fetch", "ls-remote", "push"} {
		writer.fails("was removed", command)
	}
	writer.fails("was removed", "clone", c.url(), t.TempDir())
	writer.fails("", "cat-file", "-e", id)
	require.Equal(t, last, writer.git("rev-parse", "origin/main"))
	require.NoError(t, identity.Home(filepath.Join(c.dir, "oxy")).Init(identity.Profile{Name: "Stranger"}, nil))
	checkout{t, t.TempDir(), c.dir}.fails("not a member", "clone", c.url(), ".")
}

func TestAMisbehavingStore(t *testing.T) {
	c := newVault(t)
	home, _ := c.admit(vault.RoleReader)
	base := c.cloneAs(home)
	c.commit("large", noise(1, 100_000))
	c.git("push", "origin", "main")
	c.edit(vault.Edit{Rotate: true})
	c.commit("larger", noise(2, 110_000))
	c.git("push", "origin", "main")
	id := c.commit("small", "small")
	c.git("push", "origin", "main")
	// This member has seen the ledger's end, but no pack and in no repository.
	checkout{t, t.TempDir(), home}.git("ls-remote", c.url())
	events := c.open(c.store()).Pin().Sequence

	faults, err := storetest.Faults(t.Context(), c.store())
	require.NoError(t, err)
	for at := uint64(2); at <= events; at++ {
		other, err := storetest.Copy(t.Context(), c.store(), at-1)
		require.NoError(t, err)
		for v := c.open(other); v.Pin().Sequence < events; {
			_, err = v.Append(t.Context(), vault.Draft{Kind: vault.KindComment})
			require.NoError(t, err)
		}
		faults = append(faults, storetest.Fault{Harm: storetest.Fork, Event: at, Other: other})
	}
	before, address, store := base.git("for-each-ref"), c.address(), c.store()
	for _, fault := range faults {
		t.Run(fault.String(), func(t *testing.T) {
			bad, err := storetest.Misbehave(t.Context(), store, fault)
			require.NoError(t, err)
			address.Location = filepath.Join(t.TempDir(), "vault")
			require.NoError(t, bad.Save(t.Context(), vault.Dir(address.Location)))
			member := checkout{t, t.TempDir(), home}
			require.NoError(t, os.CopyFS(member.dir, os.DirFS(base.dir)))
			member.fails("fails verification", "clone", "oxy::"+address.String(), "fresh")
			require.NoDirExists(t, filepath.Join(member.dir, "fresh"))

			out, err := member.run("", "fetch", "oxy::"+address.String(), "main:refs/remotes/origin/main")
			if err != nil {
				require.Contains(t, out, "fails verification")
				require.Equal(t, before, member.git("for-each-ref"))
				member.git("fetch")
			}
			require.Equal(t, id, member.git("rev-parse", "origin/main"))
			member.git("fsck")
		})
	}
}

// A forgedPush is the record as docs/git-remote.md has it.
type forgedPush struct {
	Version uint         `cbor:"0,keyasint"`
	Format  string       `cbor:"1,keyasint"`
	Moves   []forgedMove `cbor:"2,keyasint"`
	Head    string       `cbor:"3,keyasint,omitempty"`
	Objects uint32       `cbor:"4,keyasint,omitempty"`
	Needs   []string     `cbor:"5,keyasint,omitempty"`
	After   []uint64     `cbor:"6,keyasint,omitempty"`
}

type forgedMove struct {
	Name string `cbor:"0,keyasint"`
	Old  string `cbor:"1,keyasint,omitempty"`
	New  string `cbor:"2,keyasint,omitempty"`
}

func raw(id string) string {
	data, _ := hex.DecodeString(id)
	return string(data)
}

func (c checkout) forge(kind vault.Kind, streams ...[]byte) {
	v, draft := c.open(c.store()), vault.Draft{Kind: kind}
	for _, data := range streams {
		w := v.NewWriter(c.t.Context(), vault.WriterOptions{})
		_, _ = w.Write(data)
		stream, err := w.Finish()
		require.NoError(c.t, err)
		draft.Streams = append(draft.Streams, stream)
	}
	_, err := v.Append(c.t.Context(), draft)
	require.NoError(c.t, err)
}

func TestAMembersBadEventIsVoid(t *testing.T) {
	c := newVault(t)
	id := raw(c.git("rev-parse", "HEAD"))
	forged := func(edit func(*forgedPush)) []byte {
		p := forgedPush{Version: 1, Format: "sha1", Moves: []forgedMove{{Name: "refs/heads/new", New: id}}, Needs: []string{id}, After: []uint64{2}}
		edit(&p)
		return codec.Encode(&p)
	}
	edits := []func(*forgedPush){
		func(p *forgedPush) { p.Moves[0] = forgedMove{Name: mainBranch, Old: noise(1, 20)} },
		func(p *forgedPush) { p.Moves[0].Name = mainBranch },
		func(p *forgedPush) { p.Moves[0].Old = noise(1, 20) },
		func(p *forgedPush) { p.Moves[0].New = id[:19] },
		func(p *forgedPush) { p.Moves[0].New = strings.Repeat("\x00", 20) },
		func(p *forgedPush) { p.Moves = append(p.Moves, p.Moves[0]) },
		func(p *forgedPush) { p.Moves = append(p.Moves, forgedMove{Name: "refs/heads/new/below", New: id}) },
		func(p *forgedPush) { p.Moves = nil },
		func(p *forgedPush) { p.Head = "refs/heads/none\x1b[2J" },
		func(p *forgedPush) { p.Format, p.Needs, p.Moves[0].New = "sha256", nil, noise(1, 32) },
		func(p *forgedPush) { p.Format = "\x1b[2J" },
		func(p *forgedPush) { p.Objects = 1 },
		func(p *forgedPush) { p.After = []uint64{1 << 60} },
		func(p *forgedPush) { p.Version = 0 },
	}
	for _, name := range []string{
		"HEAD", "refs/", "refs/heads", "refs/tags", "refs/heads/main/below", "refs/heads/a b", "refs/heads/a\n" + strings.Repeat("1", 40) + " refs/heads/b",
		"refs/heads/../../config", "refs/heads/\x1b[2J", "refs/heads/\u009b2J", "refs/heads/\u202egnp", "refs/heads/\xff", "refs/heads/a.lock",
		"refs/heads/a^{}", "refs/heads//a", "refs/heads/.a", "refs/heads/" + strings.Repeat("a", 251),
	} {
		edits = append(edits, func(p *forgedPush) { p.Moves[0].Name = name })
	}
	before := c.git("ls-remote", "origin")
	for _, edit := range edits {
		c.forge(vault.KindGitRefs, forged(edit))
	}
	c.forge(vault.KindGitRefs)
	c.forge(vault.KindGitRefs, []byte("no record"))
	good := forged(func(*forgedPush) {})
	c.forge(vault.KindPush, good)

	warnings := c.git("fetch")
	require.Equal(t, len(edits)+2, strings.Count(warnings, "skipped push"), warnings)
	require.Regexp(t, `^[ -~\n]*$`, warnings)
	require.Equal(t, before, c.git("ls-remote", "origin"))

	c.forge(vault.KindGitRefs, good)
	next := c.commit("next", "next")
	c.git("push", "origin", "main")
	clone := c.clone()
	require.Equal(t, next, clone.git("rev-parse", "HEAD"))
	require.Equal(t, id, raw(clone.git("rev-parse", "origin/new")))

	c.forge(vault.KindGitRefs, forged(func(p *forgedPush) { p.Version = 2 }))
	c.fails("upgrade oxy", "fetch")
}

func TestAMembersBadPackSpoilsOnlyItsRef(t *testing.T) {
	for name, spoil := range map[string]func(pack string, p *forgedPush) string{
		"noise":       func(string, *forgedPush) string { return noise(1, 200) },
		"large noise": func(_ string, p *forgedPush) string { p.Objects = 1000; return noise(1, 500_000) },
		"cut short":   func(pack string, _ *forgedPush) string { return pack[:len(pack)-30] },
		"incomplete":  func(pack string, _ *forgedPush) string { return pack },
		"incomplete and large": func(pack string, p *forgedPush) string {
			p.Objects, p.Needs, p.After = 1000, nil, nil
			return pack
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newVault(t)
			other, first := c.clone(), c.git("rev-parse", "HEAD")
			id := c.commit("file", "text")
			pack, err := c.run(id+"\n", "pack-objects", "--stdout", "-q")
			require.NoError(t, err)
			p := forgedPush{
				Version: 1, Format: "sha1", Moves: []forgedMove{{Name: "refs/heads/bad", New: raw(id)}},
				Objects: binary.BigEndian.Uint32([]byte(pack[8:])), Needs: []string{raw(first)}, After: []uint64{2},
			}
			pack = spoil(pack, &p)
			c.forge(vault.KindGitRefs, codec.Encode(&p), []byte(pack))
			before := other.git("for-each-ref")
			other.fails("cannot get all objects of refs/heads/bad", "fetch")
			require.Equal(t, before, other.git("for-each-ref"))
			other.fails("cannot get all objects of refs/heads/bad", "clone", c.url(), t.TempDir())

			other.commit("good", "good")
			other.git("push", "origin", "main")
			c.clone("--single-branch")
			other.git("push", "origin", ":bad")
			c.git("push", "origin", "HEAD:refs/heads/bad")
			require.Equal(t, id, c.clone().git("rev-parse", "origin/bad"))
		})
	}
}

func TestFsckObjectsIsHonoured(t *testing.T) {
	c := newVault(t)
	other, filtered := c.clone(), c.clone("--filter=blob:none", "--config=fetch.fsckObjects=true")
	commit := "tree " + c.git("rev-parse", "HEAD^{tree}") + "\nauthor Owner 1 +0000\ncommitter Owner <> 1 +0000\n\n"
	id, err := c.run(commit, "hash-object", "-t", "commit", "-w", "--literally", "--stdin")
	require.NoError(t, err)
	c.git("push", "origin", strings.TrimSpace(id)+":refs/heads/odd")
	other.git("config", "transfer.fsckObjects", "yes")
	other.fails("missingEmail", "fetch")
	filtered.fails("missingEmail", "fetch") // where git asks the vault for what it finds missing
	other.git("config", "fetch.fsck.missingEmail", "ignore")
	other.git("fetch")
}
