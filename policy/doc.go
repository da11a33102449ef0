// Package policy decides who may move a bookmark. It is pure: no I/O, no clock
// and no repository.
//
// Start with [Default] or [ParseTOML], which give a [Policy]. [NewGenesis]
// makes that the first [Revision] of a new repository; later ones come from
// [Revision.Propose] and [Revision.Accept].
//
// [Revision.MayMove] is the cheap question: may this key move this bookmark at
// all? [Revision.Evaluate] judges a signed [Move] in full. Both return a
// [Decision] that lists each requirement as met or unmet. What is not known to
// be allowed is refused. An [Approval] or a [Receipt] is evidence for one move,
// and a [Seal] vouches for a set of changes.
//
// The encodings are versioned and stay readable; docs/identity.md lists them.
package policy
