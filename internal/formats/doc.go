// Package formats has only tests. They hold the signed and stored formats to what
// docs/formats.md promises.
package formats
