// Package account looks up the system's users. Package os/user would link the
// C library into any build that allows cgo, which slows every start.
package account

import (
	"cmp"
	"os"
	"strconv"
	"strings"
)

// The fields of a line of /etc/passwd.
const (
	loginField = 0
	uidField   = 2
	nameField  = 4
	homeField  = 5
	fieldCount = 7
)

// Name returns the current user's full name, or else their login, or else "".
func Name(getenv func(string) string) string {
	entry := find(uidField, strconv.Itoa(os.Getuid()))
	name, _, _ := strings.Cut(entry[nameField], ",")
	return cmp.Or(name, entry[loginField], getenv("USER"), getenv("LOGNAME"), getenv("USERNAME"))
}

// Home returns the home directory of a login, or of the current user for "".
// It returns "" if that is not known.
func Home(getenv func(string) string, login string) string {
	if login == "" {
		return cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
	}
	home := find(loginField, login)[homeField]
	if home == "" && login == getenv("USER") {
		return Home(getenv, "") // macOS keeps people out of /etc/passwd
	}
	return home
}

func find(field int, value string) (entry [fieldCount]string) {
	passwd, _ := os.ReadFile("/etc/passwd") // without it there is nobody to find
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) == fieldCount && fields[field] == value {
			return [fieldCount]string(fields)
		}
	}
	return entry
}
