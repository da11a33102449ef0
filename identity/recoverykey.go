package identity

import (
	"bytes"
	"crypto/rand"
	"crypto/sha512"
	"encoding/base32"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

const (
	recoveryDomain      = "oxy/recovery/v1"
	recoveryCheckDomain = "oxy/recovery-check/v1"

	// The text begins with its name, its version and a colon.
	recoveryName, recoveryVersion = "OXY-RECOVERY-", 1

	recoverySecretSize, recoveryCheckSize = 22, 3
	recoveryLength, recoveryGroup         = 40, 5 // characters

	// Crockford's alphabet has no two characters that look alike.
	recoveryAlphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
)

// A RecoveryKey is a key that is short enough to keep on paper. Grant it as
// [KindRecovery].
type RecoveryKey struct {
	*PrivateKey
	secret func() []byte // a function, so that printing the key shows no secret
}

// GenerateRecoveryKey returns a new random recovery key.
func GenerateRecoveryKey() *RecoveryKey {
	secret := make([]byte, recoverySecretSize)
	rand.Read(secret)
	return newRecoveryKey(secret)
}

func newRecoveryKey(secret []byte) *RecoveryKey {
	seed := sha512.Sum512(slices.Concat([]byte(recoveryDomain+"\x00"), secret))
	return &RecoveryKey{KeyFromSeed(seed), func() []byte { return secret }}
}

func withChecksum(secret []byte) []byte {
	sum := codec.Sum(recoveryCheckDomain, secret)
	return slices.Concat(secret, sum[:recoveryCheckSize])
}

// Text returns the secret to write down: "OXY-RECOVERY-1:", and eight groups of five characters.
func (k *RecoveryKey) Text() string {
	text := base32.NewEncoding(recoveryAlphabet).AppendEncode(nil, withChecksum(k.secret()))
	return fmt.Sprintf("%s%d:%s", recoveryName, recoveryVersion, bytes.Join(slices.Collect(slices.Chunk(text, recoveryGroup)), []byte("-")))
}

// asWritten undoes what does not count in copying by hand.
func asWritten(text string) string {
	return strings.Map(func(r rune) rune {
		switch r = unicode.ToUpper(r); {
		case unicode.In(r, unicode.White_Space, unicode.Dash, unicode.Cf):
			return -1
		case r == 'O':
			return '0'
		case r == 'I' || r == 'L':
			return '1'
		}
		return r
	}, text)
}

// withoutRecoveryPrefix checks the prefix, if the text has one, and returns the rest.
func withoutRecoveryPrefix(text string) (string, error) {
	prefix, rest, found := strings.Cut(text, ":")
	if !found {
		if prefix = asWritten(recoveryName); len(text) == recoveryLength || !strings.HasPrefix(text, prefix) {
			return text, nil
		}
		at := min(len(prefix)+1, len(text)) // the colon was left out
		prefix, rest = text[:at], text[at:]
	}
	number, named := strings.CutPrefix(prefix, asWritten(recoveryName))
	switch version, err := strconv.ParseUint(number, 10, 16); {
	case !named || err != nil || version == 0:
		return "", fmt.Errorf(`%w: it should begin with "%s%d:"`, ErrMistyped, recoveryName, recoveryVersion)
	case version > recoveryVersion:
		return "", &codec.VersionError{What: "the recovery key", Found: uint(version), Known: recoveryVersion}
	}
	return rest, nil
}

// ParseRecoveryKey reads what [RecoveryKey.Text] returns, with or without its prefix, whatever its
// letter case, dashes and spacing, and with O for 0 and I or L for 1. Any other difference,
// but a later version, is [ErrMistyped]. Errors never quote the text.
func ParseRecoveryKey(text string) (*RecoveryKey, error) {
	text, err := withoutRecoveryPrefix(asWritten(text))
	if err != nil {
		return nil, err
	}
	if at := strings.IndexFunc(text, func(r rune) bool { return !strings.ContainsRune(recoveryAlphabet, r) }); at >= 0 {
		return nil, fmt.Errorf("%w: character %d of group %d is in no recovery key", ErrMistyped, at%recoveryGroup+1, at/recoveryGroup+1)
	}
	if len(text) != recoveryLength {
		return nil, fmt.Errorf("%w: it has %d letters and digits in its groups, and should have %d", ErrMistyped, len(text), recoveryLength)
	}
	data, err := base32.NewEncoding(recoveryAlphabet).DecodeString(text)
	if err != nil || !bytes.Equal(data, withChecksum(data[:recoverySecretSize])) {
		return nil, fmt.Errorf("%w: its checksum does not match: compare each character", ErrMistyped)
	}
	return newRecoveryKey(data[:recoverySecretSize]), nil
}
