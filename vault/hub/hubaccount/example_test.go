package hubaccount_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/hub/hubtest"
	"github.com/oxygen-vcs/oxy/vault/hub"
	"github.com/oxygen-vcs/oxy/vault/hub/hubaccount"
	"github.com/oxygen-vcs/oxy/vault/hub/hubhttp"
)

func Example() {
	url, stop := hubtest.Start() // as `oxy hub serve` prints it
	defer stop()
	ctx := context.Background()
	client := hub.New(hub.Options{Transport: must(hubhttp.New(hubhttp.Options{}))})

	options := hub.LoginOptions{Name: "Owner", Password: "a long password", Device: identity.GenerateKey()}
	account := must(hubaccount.Signup(ctx, client, url, options))
	fmt.Println(account.Name, "has a recovery code to write down:", account.RecoveryCode != "")

	options.Password = "a wrong password"
	_, err := hubaccount.Login(ctx, client, url, options)
	fmt.Println("refused:", errors.Is(err, hub.ErrRefused))
	// Output:
	// owner has a recovery code to write down: true
	// refused: true
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
