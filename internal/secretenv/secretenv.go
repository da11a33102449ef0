// Package secretenv names the variables that oxy passes on to no other program.
package secretenv

import (
	"slices"
	"strings"
)

// Holds reports whether an entry, NAME=VALUE, has a secret. Windows ignores the case of names.
func Holds(entry string) bool {
	switch name, _, _ := strings.Cut(entry, "="); strings.ToUpper(name) {
	case "OXY_PASSPHRASE", "OXY_PASSWORD", "OXY_RECOVERY_CODE", "OXY_TOKEN", "OXY_HUB_DATABASE", "OXY_S3_ACCESS_KEY", "OXY_S3_SECRET_KEY":
		return true
	}
	return false
}

// Without returns a copy that is fit for another program. It is never nil, which exec would take for our own.
func Without(environment []string) []string {
	return slices.DeleteFunc(append([]string{}, environment...), Holds)
}
