// Package replica keeps a repository in step with a remote's ledger.
//
// [With] opens a [Ledger]. [Ledger.Replay] judges and stores each new event, and [Ledger.Send] and
// [Ledger.Publish] append one, after the same judgement. A [Cloning] makes a new store that way.
package replica
