//go:build wasip1

// Command module is the client of package opaque, for a browser's worker.
//
// Arguments and results lie at the start of one buffer. Each call returns the
// length of its result or, negated, that of an error's text.
package main

import (
	"bytes"
	"errors"
	"unsafe"

	"github.com/oxygen-vcs/oxy/internal/opaque"
)

var (
	buffer [4096]byte
	// pending finishes the exchange that was last started.
	pending func(name string, message []byte) ([]byte, error)
)

func main() {}

//go:wasmexport buffer
func address() unsafe.Pointer { return unsafe.Pointer(&buffer) }

//go:wasmexport capacity
func capacity() int32 { return int32(len(buffer)) }

//go:wasmexport startRegistration
func startRegistration(passwordSize int32) int32 {
	registration, request, err := opaque.StartRegistration(string(buffer[:passwordSize]))
	pending = registration.Finish
	return answer(request, err)
}

//go:wasmexport startLogin
func startLogin(passwordSize int32) int32 {
	login, first, err := opaque.StartLogin(string(buffer[:passwordSize]))
	if errors.Is(err, opaque.ErrPassword) {
		err = opaque.ErrDenied // no account has such a password
	}
	pending = func(name string, second []byte) ([]byte, error) {
		third, _, err := login.Finish(name, second)
		return third, err
	}
	return answer(first, err)
}

// finish takes the account's name, and after it the server's message.
//
//go:wasmexport finish
func finish(nameSize, messageSize int32) int32 {
	return answer(pending(string(buffer[:nameSize]), bytes.Clone(buffer[nameSize:][:messageSize])))
}

func answer(result []byte, err error) int32 {
	clear(buffer[:])
	if err != nil {
		return -int32(copy(buffer[:], err.Error()))
	}
	return int32(copy(buffer[:], result))
}
