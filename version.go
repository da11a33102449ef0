package oxy

import "fmt"

// A VersionError reports data that a later release wrote. Any package may return one.
// The data is not damaged, and has been left as it was.
type VersionError struct {
	// What names the data, such as "a change".
	What string
	// Found is the version of its format, and Known the latest that this program reads.
	// Both are zero if only an unknown field shows that the data is newer.
	Found, Known uint
}

func (e *VersionError) Error() string {
	if e.Found == 0 {
		return e.What + " has a field that this program does not know: upgrade oxy"
	}
	return fmt.Sprintf("%s has format version %d, and this program reads version %d: upgrade oxy", e.What, e.Found, e.Known)
}
