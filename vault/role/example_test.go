package role_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/role"
	"github.com/oxygen-vcs/oxy/vault/storetest"
)

// A secret is sealed to whichever session holds a role, and stays shut for it once it is replaced.
func Example() {
	ctx, owner, device := context.Background(), identity.GenerateKey(), identity.GenerateKey()
	v := orExit(vault.Create(ctx, new(storetest.Memory), "memory", vault.CreateOptions{Owner: owner, Device: device}))
	client := role.Client{Ledger: role.Follow(v, new(role.Register), role.Rules{Keyring: v.Keyring()}), Signer: device, Authorities: []identity.Signer{owner}}

	key := identity.GenerateKey()
	first := orExit(client.Register(ctx, "deployer", role.Registration{Key: key, Label: "first"}))
	orExit(client.Challenge(ctx, "deployer"))
	orExit(client.Answer(ctx, "deployer", key))
	sealed, err := client.Seal(ctx, "deployer", []byte("a secret"), role.SealOptions{Need: "to deploy"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", orExit(orExit(client.Fetch(ctx)).Open(sealed.Ticket, key)))

	orExit(client.Register(ctx, "deployer", role.Registration{Key: identity.GenerateKey(), Label: "second", Replaces: first.ID}))
	_, err = orExit(client.Fetch(ctx)).Open(sealed.Ticket, key)
	fmt.Println("superseded:", errors.Is(err, role.ErrSuperseded))
	// Output:
	// a secret
	// superseded: true
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
