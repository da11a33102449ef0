// Vault shows envelope encryption and keyring replay with no repository: two
// people share notes through a directory that neither of them trusts.
//
//	go run ./examples/vault
//
// It makes its own keys, and a vault in a temporary directory that it removes.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
)

func main() {
	dir, err := os.MkdirTemp("", "oxy-vault-")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), dir, os.Stdout)
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, out io.Writer) error {
	if err := envelopes(out); err != nil {
		return err
	}
	return share(ctx, dir, out)
}

// envelopes needs no store at all.
func envelopes(out io.Writer) error {
	var secret [32]byte
	rand.Read(secret[:])
	key, object := vault.NewContentKey(identity.RepoID{1}, secret), identity.ID{2}
	envelope := key.Seal(vault.PurposeComment, object, []byte("looks good"))

	text, err := key.Open(vault.PurposeComment, object, envelope)
	if err != nil {
		return err
	}
	_, err = key.Open(vault.PurposeReview, object, envelope)
	fmt.Fprintf(out, "An envelope opens as a comment: %q\n  as a review: refused: %t\n", text, errors.Is(err, vault.ErrUnreadable))
	return nil
}

func share(ctx context.Context, dir string, out io.Writer) error {
	owner, store := identity.GenerateKey(), vault.Dir(dir)
	ours, err := vault.Create(ctx, store, dir, vault.CreateOptions{Owner: owner, Device: identity.GenerateKey(), Label: "owner's laptop"})
	if err != nil {
		return err
	}

	// The teammate needs only the address. The request travels as text, and the
	// two compare its Fingerprint by another channel.
	device := identity.GenerateKey()
	asked, err := vault.NewRequest(ours.Address(), vault.RequestOptions{Owner: identity.GenerateKey(), Device: device, Label: "teammate's laptop"})
	if err != nil {
		return err
	}
	request, err := vault.ParseRequest(asked.String())
	if err != nil {
		return err
	}

	for _, draft := range []vault.Draft{
		{Kind: vault.KindComment, Data: []byte("before the teammate joins")},
		{Edit: &vault.Edit{Owner: owner, Admit: request, Role: vault.RoleReader}},
		{Edit: &vault.Edit{Owner: owner, RemovePeople: []identity.KeyID{request.Person}}},
		{Kind: vault.KindComment, Data: []byte("after the teammate has left")},
	} {
		if _, err := ours.Append(ctx, draft); err != nil {
			return err
		}
	}

	fmt.Fprintln(out, "The teammate replays:")
	theirs, err := vault.Open(ctx, store, request.Address, vault.Options{Device: device})
	if err != nil {
		return err
	}
	err = theirs.Replay(ctx, func(e *vault.Event) error {
		if e.Keyring != nil {
			fmt.Fprintf(out, "  %d %s by %s: members: %d\n", e.Sequence, e.Kind, e.Signer.Label, len(e.Keyring.Members))
		} else {
			fmt.Fprintf(out, "  %d %s by %s: %q\n", e.Sequence, e.Kind, e.Signer.Label, e.Data)
		}
		return e.Void
	})
	fmt.Fprintln(out, "  removed:", errors.Is(err, vault.ErrRemoved))
	return verify(ctx, store, out)
}

// verify replays the keyring as a server does, with no key.
func verify(ctx context.Context, store vault.Store, out io.Writer) error {
	fmt.Fprintln(out, "The store sees:")
	var at vault.Verifier
	for {
		events, err := store.Events(ctx, at.Pin().Sequence+1, 100)
		if err != nil || len(events) == 0 {
			return err
		}
		for _, event := range events {
			var header vault.Header
			if at, header, err = at.Next(event); err != nil {
				return err
			}
			fmt.Fprintf(out, "  %d %s in epoch %d; revoked keys: %d\n", header.Sequence, header.Kind, header.Epoch, len(at.Keyring().Revoked))
		}
	}
}
