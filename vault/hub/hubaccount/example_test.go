package hubaccount_test

import (
	"context"
	"fmt"
	"log"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

func Example() {
	const url = "http://127.0.0.1:7420"
	ctx, owner, device := context.Background(), identity.GenerateKey(), identity.GenerateKey()
	transport, err := hubhttp.New(hubhttp.Options{})
	if err != nil {
		log.Fatal(err)
	}
	client := hub.New(hub.Options{Transport: transport})
	account, err := hubaccount.Signup(ctx, client, url, hub.LoginOptions{Name: "owner", Password: "a long password", Device: device})
	if err != nil {
		log.Fatal(err)
	}
	store, err := client.Store(vault.Address{Location: url + "/notes"})
	if err != nil {
		log.Fatal(err)
	}
	v, err := vault.Create(ctx, store, url+"/notes", vault.CreateOptions{Device: device, Owner: owner})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(account.RecoveryCode, v.Address())
}
