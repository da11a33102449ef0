package hub_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/hubtest"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

// A hub stores a vault that it cannot read, and proves each answer.
func Example() {
	url, stop := hubtest.Start() // as `oxy hub serve` prints it
	defer stop()
	ctx, owner, device := context.Background(), identity.GenerateKey(), identity.GenerateKey()
	client := hub.New(hub.Options{Transport: must(hubhttp.New(hubhttp.Options{}))})
	must(hubaccount.Signup(ctx, client, url, hub.LoginOptions{Name: "owner", Password: "a long password", Device: device}))

	location, _, _ := strings.Cut(url, "#")
	location += "/notes"
	store := must(client.Store(vault.Address{Location: location}))
	v := must(vault.Create(ctx, store, location, vault.CreateOptions{Device: device, Owner: owner}))
	event := must(v.Append(ctx, vault.Draft{Kind: vault.KindComment, Data: []byte("hello")}))
	fmt.Println(must(client.Repositories(ctx, url))[0].Name, "has", event.Sequence, "events")
	// Output: notes has 2 events
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
