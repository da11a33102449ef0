package wire

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/oxygen-vcs/oxy/internal/translog/vrf"
)

// The signature types of C2SP's signed-note.
const (
	typeEd25519     = 1
	typeCosignature = 4
)

const (
	keyIDSize = 4
	maxName   = 255
	// originMark precedes the blinding key in an origin, and fixes the format of the log's leaves.
	originMark = "/oxy1/"
)

// A Key is an Ed25519 key with a name, as signed notes use.
type Key struct {
	Public ed25519.PublicKey
	name   string
	kind   byte
}

// Name returns the key's name. A log's is its origin.
func (k *Key) Name() string { return k.name }

// KeyHash returns the key's ID.
func (k *Key) KeyHash() uint32 {
	sum := sha256.Sum256(slices.Concat([]byte(k.name), []byte{'\n', k.kind}, k.Public))
	return binary.BigEndian.Uint32(sum[:])
}

// String returns the key in C2SP's text form.
func (k *Key) String() string {
	return fmt.Sprintf("%s+%08x+%s", k.name, k.KeyHash(), base64.StdEncoding.EncodeToString(append([]byte{k.kind}, k.Public...)))
}

func checkName(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '+' }) {
		return fmt.Errorf("a key's name must be 1 to %d printable ASCII characters, without spaces or +", maxName)
	}
	return nil
}

func parseKey(text string) (Key, error) {
	parts := strings.SplitN(text, "+", 3)
	if strings.HasPrefix(text, "PRIVATE+KEY+") {
		return Key{}, errors.New("this is a private key: give the public one")
	}
	if len(parts) != 3 {
		return Key{}, errors.New("a key has the form NAME+ID+BASE64")
	}
	if err := checkName(parts[0]); err != nil {
		return Key{}, err
	}
	raw, err := base64.StdEncoding.Strict().DecodeString(parts[2])
	if err != nil || len(raw) != 1+ed25519.PublicKeySize || raw[0] != typeEd25519 && raw[0] != typeCosignature {
		return Key{}, fmt.Errorf("the key of %s is cut short, or is not an Ed25519 key", parts[0])
	}
	key := Key{Public: raw[1:], name: parts[0], kind: raw[0]}
	if !strings.EqualFold(parts[1], fmt.Sprintf("%08x", key.KeyHash())) {
		return Key{}, fmt.Errorf("the key of %s does not match its ID: copy it again", key.name)
	}
	// Anyone can sign for a point of small order.
	if _, err := vrf.ParsePublicKey(key.Public); err != nil {
		return Key{}, fmt.Errorf("the key of %s is %w", key.name, err)
	}
	return key, nil
}

// A WitnessKey verifies cosignatures.
type WitnessKey struct{ Key }

// ParseWitnessKey reads a key of type 4, or of type 1, as some witnesses publish theirs.
func ParseWitnessKey(text string) (*WitnessKey, error) {
	key, err := parseKey(text)
	if err != nil {
		return nil, err
	}
	key.kind = typeCosignature
	return &WitnessKey{key}, nil
}

// A LogKey verifies a log's checkpoints and its blinding.
type LogKey struct {
	Key
	Blinding *vrf.PublicKey
}

// Origin names a log. It holds the blinding key, so all who share a log, or
// its witnesses, agree on where each subject is.
func Origin(name string, blinding *vrf.PublicKey) (string, error) {
	return name + originMark + base64.RawURLEncoding.EncodeToString(blinding.Bytes()), checkName(name)
}

// ParseLogKey reads the key of a hub's log.
func ParseLogKey(text string) (*LogKey, error) {
	key, err := parseKey(text)
	if err != nil {
		return nil, err
	}
	if mark := strings.LastIndex(key.name, originMark); mark >= 0 && key.kind == typeEd25519 {
		if raw, err := base64.RawURLEncoding.Strict().DecodeString(key.name[mark+len(originMark):]); err == nil {
			if blinding, err := vrf.ParsePublicKey(raw); err == nil {
				return &LogKey{key, blinding}, nil
			}
		}
	}
	return nil, fmt.Errorf("%s is not the key of a hub's log, whose name ends in %sKEY", key.name, originMark)
}

// Verify checks the log's signature on a note's text.
func (k *LogKey) Verify(text, signature []byte) bool {
	return ed25519.Verify(k.Public, text, signature)
}

// NewKeyPair derives a key, in the text forms of package note.
func NewKeyPair(name string, seed [32]byte) (private, public string, err error) {
	if err := checkName(name); err != nil {
		return "", "", err
	}
	return note.GenerateKey(strings.NewReader(string(seed[:])), name)
}
