// Package transparency checks that a hub shows everyone the same state.
//
// A hub logs each change of a [Subject], and witnesses cosign the log. A client
// holds a [Trust], which names their keys, and a [Pin], which is what it has
// seen so far. With each request it sends [Pin.Sizes], and it gives the hub's
// proof bundle to [Trust.Verify]. Only then does it use the states, and store
// the pin that [Pin.Advance] returns.
//
// When a hub contradicts itself, [EvidenceOf] the error is a file that anyone
// can give to [CheckEvidence]. docs/transparency.md has the formats.
//
// Stored pins, evidence and the text of a Trust stay readable, and a fingerprint never changes.
package transparency
