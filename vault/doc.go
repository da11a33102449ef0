// Package vault shares data through storage that it does not trust: a signed,
// encrypted ledger of events, with streams of any size beside it. It needs no
// repository, and never prints, prompts or reads the environment.
//
// A [Store] holds the bytes; [Dir] is one. [Create] begins a vault, and its
// [Address] is all that a member needs to [Open] it. [Vault.Replay] then yields
// the events, verified and decrypted, and [Vault.Publish] adds one. Large data
// goes through [Vault.NewWriter] and [Vault.NewReader].
//
// An application keeps its own state, and stores a [Pin] in the same
// transaction. Opening from that pin costs the same however long the ledger is,
// and a store that has since rolled back or forked is [ErrTampered].
//
// The [Keyring] says who is a member. A device asks to join with [NewRequest],
// and a [Draft] with an [Edit] admits it, removes it or recovers from its loss.
// A server, which holds no key, checks events with a [Verifier].
//
// [ContentKey] is the envelope encryption by itself.
//
// The encodings are versioned and stay readable; docs/vault-format.md lists them.
package vault
