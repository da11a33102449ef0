package vault_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A counter that any number of members can raise at once. Its state is the
// count and the pin, which a real application stores in one transaction.
func ExampleVault_Publish() {
	ctx, store, device := context.Background(), new(storetest.Memory), identity.GenerateKey()
	address := check(vault.Create(ctx, store, "memory", vault.CreateOptions{Owner: identity.GenerateKey(), Device: device})).Address()

	var count int
	var pin vault.Pin
	apply := func(e *vault.Event) error {
		// An event that does not follow by the application's own rule is void too.
		if e.Void == nil && e.Kind == vault.KindPush && string(e.Data) == strconv.Itoa(count+1) {
			count++
		}
		pin = e.Pin()
		return nil
	}
	for range 3 {
		v := check(vault.Open(ctx, store, address, vault.Options{Device: device, Pin: pin}))
		event := check(v.Publish(ctx, apply, func() (*vault.Draft, error) {
			return &vault.Draft{Kind: vault.KindPush, Data: []byte(strconv.Itoa(count + 1))}, nil
		}))
		fmt.Println(apply(event), count)
	}
	// Output:
	// <nil> 1
	// <nil> 2
	// <nil> 3
}

func ExampleVault_NewWriter() {
	ctx := context.Background()
	v := check(vault.Create(ctx, new(storetest.Memory), "memory", vault.CreateOptions{Owner: identity.GenerateKey(), Device: identity.GenerateKey()}))

	var stream *vault.Stream
	event := check(v.Publish(ctx, nil, func() (*vault.Draft, error) {
		if stream == nil || v.Stale(*stream) {
			w := v.NewWriter(ctx, vault.WriterOptions{})
			_, _ = io.WriteString(w, strings.Repeat("large ", 1<<20)) // Finish reports any failure
			written, err := w.Finish()
			if err != nil {
				return nil, err
			}
			stream = &written
		}
		return &vault.Draft{Kind: vault.KindPush, Streams: []vault.Stream{*stream}}, nil
	}))

	r := v.NewReader(ctx, event.Streams[0], vault.ReaderOptions{})
	defer r.Close()
	fmt.Println(check(io.Copy(io.Discard, r)), "bytes in", len(event.Chunks), "chunks")
	// Output: 6291456 bytes in 4 chunks
}

// A person who has lost every key but the one on paper replaces them.
func ExampleEdit_recover() {
	ctx, store := context.Background(), new(storetest.Memory)
	lostOwner, paper := identity.GenerateKey(), identity.GenerateRecoveryKey()
	lost := check(vault.Create(ctx, store, "memory", vault.CreateOptions{Owner: lostOwner, Device: identity.GenerateKey()}))
	check(lost.Append(ctx, vault.Draft{Edit: &vault.Edit{Owner: lostOwner, Recovery: paper}}))
	address, written := lost.Address(), paper.Text()

	v := check(vault.Open(ctx, store, address, vault.Options{Device: check(identity.ParseRecoveryKey(written))}))
	owner, device := identity.GenerateKey(), identity.GenerateKey()
	event := check(v.Publish(ctx, nil, func() (*vault.Draft, error) {
		me, err := v.Member()
		if err != nil {
			return nil, err
		}
		request, err := vault.NewRequest(address, vault.RequestOptions{Person: me.Person, Owner: owner, Device: device, Label: "new laptop"})
		return &vault.Draft{Edit: &vault.Edit{Owner: owner, Recover: request}}, err
	}))
	member, _ := event.Keyring.Member(device.Public().ID())
	fmt.Println(member.Label, member.Role, member.Person == lostOwner.Public().ID(), event.Epoch)
	// Output: new laptop admin true 2
}
