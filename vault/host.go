package vault

// A Host is a [Store] that must know who is asking, as a hub must. [Create],
// [Open] and [Restore] tell it.
//
// Its pages of events are never needlessly short: if the limit allows two
// events and it has them, it returns at least two.
type Host interface {
	Store
	// As returns the same store, as a member's key sees it.
	As(key Key) Store
	// Fingerprint names the keys with which the host proves its answers. It is
	// known once a call has succeeded.
	Fingerprint() string
}
