// Package limits has no code. Its tests give each parser input that is past a
// limit in docs/limits.md, and bound the memory that refusing it takes.
package limits
