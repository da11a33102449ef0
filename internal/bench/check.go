package main

import (
	"errors"
	"fmt"
	"strings"
	"sync"
)

// A failure stops a row, as FailNow stops a test: after one, no figure means anything.
type failure struct{ error }

// attempt runs work, and returns the failure that stopped it.
func attempt(work func()) (err error) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case failure:
			err = reason.error
		default:
			panic(reason)
		}
	}()
	work()
	return nil
}

// together runs n pieces of work at once, and fails if any does.
func together(n int, work func(i int)) {
	failures := make([]error, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { failures[i] = attempt(func() { work(i) }) })
	}
	group.Wait()
	check(errors.Join(failures...))
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		check(fmt.Errorf(format, args...))
	}
}

func expectText(text string, wanted ...string) {
	for _, want := range wanted {
		expect(strings.Contains(text, want), "expected %q in %.500q", want, text)
	}
}
