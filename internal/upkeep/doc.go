// Package upkeep collects garbage, derives the indexes again, and checks the store, while others go on working.
package upkeep
