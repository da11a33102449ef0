package oplog_test

import (
	"fmt"

	"github.com/oxygen-vcs/oxy/oplog"
)

// The log only grows, so an undo is an operation too.
func Example() {
	operations := []*oplog.Operation{
		{Number: 1, Kind: oplog.Begin, Description: "init"},
		{Number: 2, Parent: 1, Description: "commit one"},
		{Number: 3, Parent: 2, Description: "commit two"},
		{Number: 4, Parent: 3, Kind: oplog.Undo, Reverses: 3, Description: "undo commit two"},
	}
	load := func(n oplog.Number) (*oplog.Operation, error) { return operations[n-1], nil }

	undoable, err := oplog.Undoable(load, 4)
	if err != nil {
		panic(err)
	}
	redoable, err := oplog.Redoable(load, 4)
	if err != nil {
		panic(err)
	}
	fmt.Println("undo reverses:", undoable.Description)
	fmt.Println("redo reverses:", redoable.Description)
	// Output:
	// undo reverses: commit one
	// redo reverses: undo commit two
}
