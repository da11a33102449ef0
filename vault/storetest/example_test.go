package storetest_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

// A member notices a store that has changed one bit of an event.
func ExampleMisbehave() {
	ctx, store, device := context.Background(), new(storetest.Memory), identity.GenerateKey()
	v := must(vault.Create(ctx, store, "memory", vault.CreateOptions{Owner: identity.GenerateKey(), Device: device}))
	must(v.Append(ctx, vault.Draft{Kind: vault.KindComment, Data: []byte("hello")}))

	dishonest := must(storetest.Misbehave(ctx, store, storetest.Fault{Harm: storetest.Flip, Event: 2, Offset: 100}))
	v, err := vault.Open(ctx, dishonest, v.Address(), vault.Options{Device: device})
	if err == nil {
		err = v.Replay(ctx, nil)
	}
	fmt.Println(errors.Is(err, vault.ErrTampered))
	// Output: true
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
