package transparency_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/oxygen-vcs/oxy/vault/transparency"
)

// A client pins a hub's keys once, and then uses no answer that they do not prove.
func ExampleTrust_Verify() {
	publicKey := func(name string) string { // the operators of a hub and of its witnesses publish these
		_, public, err := note.GenerateKey(rand.Reader, name)
		if err != nil {
			log.Fatal(err)
		}
		return public
	}
	logKey := publicKey("hub.example/oxy1/11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo")
	trust, err := transparency.NewTrust(logKey, transparency.TrustOptions{WitnessKeys: []string{publicKey("first.example"), publicKey("second.example")}, Quorum: 2, MaxAge: 10 * time.Minute})
	if err != nil {
		log.Fatal(err)
	}

	var pin transparency.Pin // stored between requests, each of which sends pin.Sizes()
	result, err := trust.Verify([]byte("an answer without proof"), pin, time.Now(), transparency.Subject{Kind: "account", Name: "owner"})
	if err != nil {
		fmt.Println("refused:", errors.Is(err, transparency.ErrUnverified))
		return
	}
	fmt.Println(result.States[0].Version, result.Pin.Size())
	// Output: refused: true
}

func ExampleParseTrust() {
	_, err := transparency.ParseTrust("quorum 2\nmax-age 10m\n")
	fmt.Println(errors.Is(err, transparency.ErrInvalidTrust), err)
	// Output: true the trust settings have no log line
}
