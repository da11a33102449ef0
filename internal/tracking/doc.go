// Package tracking holds what a repository knows of its remotes without
// contacting them: the record of each, and the tables that replaying its ledger has filled.
package tracking
