// Package gate decides what may land. A [Judge] checks changes and seals from their stored
// bytes, and a [Motion] is a bookmark's move with all that policy needs to decide on it.
// Landing, pushing, replaying a remote and verifying share both, so they cannot disagree.
package gate
