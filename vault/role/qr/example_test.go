package qr_test

import (
	"fmt"
	"log"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/vault/role"
	"github.com/oxygen-vcs/oxy/vault/role/qr"
)

func Example() {
	ticket := role.Ticket{Handover: identity.ID{1}} // role.Client.Seal gives a real one
	image, err := qr.Encode(ticket)
	if err != nil {
		log.Fatal(err)
	}
	read, err := qr.Decode(image)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(read.String() == ticket.String())
	// Output: true
}
