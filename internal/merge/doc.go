// Package merge joins two states. [Union] keeps work from appearing twice where one
// side has folded it, records again what depended on that, and settles the edits that merge as text.
package merge
