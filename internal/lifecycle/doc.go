// Package lifecycle makes, drops, archives and restores workspaces, and clears up after
// commands that were killed while they did. It deletes no file that the store does not hold.
package lifecycle
