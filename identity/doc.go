// Package identity holds Oxygen's keys, signatures and people. It needs no
// repository, and never prints, prompts or reads the clock.
//
// Start with [GenerateKey], or with a [Home] for keys on disk. Any [Signer]
// can [Sign] a body; a [Cosigned] body takes several signatures.
//
// A [Directory] says whose key is whose. A person is named by the [KeyID] of
// their first owner key, and grants rights to other keys, their delegates,
// with [Directory.Next]. A grant counts once the delegate has named that
// person with [Directory.Introduce]. [Directory.Verify] then judges what a key
// signed. [Directory.Revoke] ends a key, and [Directory.Pick] settles rival
// rotations of an owner key.
//
// Lost keys come back from [Home.Backup], or are replaced with a [RecoveryKey]
// and [Directory.Recover].
//
// The encodings are versioned and stay readable; docs/identity.md lists them.
package identity
