package transparency

import (
	"bytes"
	"encoding/base32"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/oxygen-vcs/oxy/internal/codec"
	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/internal/translog/wire"
)

const (
	trustVersion = 1
	maxWitnesses = 32
	maxTrustText = 64 << 10
	leastMaxAge  = 5 * time.Second
	mostMaxAge   = 7 * 24 * time.Hour
)

// Trust is whom a client believes about one hub. It is pinned once, and never
// taken from the hub again.
type Trust struct {
	log       *wire.LogKey
	witnesses []*wire.WitnessKey // in order of their keys
	quorum    int
	maxAge    time.Duration
}

// TrustOptions say which cosignatures a checkpoint needs. All three are required.
type TrustOptions struct {
	// WitnessKeys are those who may cosign.
	WitnessKeys []string
	// Quorum is how many of them must.
	Quorum int
	// MaxAge is how long a cosignature counts: whole seconds, from five up to a week.
	MaxAge time.Duration
}

// NewTrust believes a checkpoint of the log that enough witnesses have cosigned
// of late. Keys are in C2SP's form, NAME+ID+BASE64.
func NewTrust(logKey string, options TrustOptions) (*Trust, error) {
	log, err := wire.ParseLogKey(logKey)
	if err != nil {
		return nil, errkind.New(ErrInvalidTrust, "log: %w", err)
	}
	switch {
	case len(options.WitnessKeys) == 0 || len(options.WitnessKeys) > maxWitnesses:
		return nil, errkind.New(ErrInvalidTrust, "there must be 1 to %d witnesses, not %d", maxWitnesses, len(options.WitnessKeys))
	case options.Quorum < 1 || options.Quorum > len(options.WitnessKeys):
		return nil, errkind.New(ErrInvalidTrust, "the quorum must be from 1 to the number of witnesses (%d), not %d", len(options.WitnessKeys), options.Quorum)
	case options.MaxAge < leastMaxAge || options.MaxAge > mostMaxAge || options.MaxAge%time.Second != 0:
		return nil, errkind.New(ErrInvalidTrust, "max-age must be whole seconds from %s to %s, not %s", leastMaxAge, mostMaxAge, options.MaxAge)
	}
	t := &Trust{log: log, quorum: options.Quorum, maxAge: options.MaxAge}
	seen := []*wire.Key{&log.Key}
	for i, text := range options.WitnessKeys {
		witness, err := wire.ParseWitnessKey(text)
		if err != nil {
			return nil, errkind.New(ErrInvalidTrust, "witness %d: %w", i+1, err)
		}
		for _, other := range seen {
			if other.Public.Equal(witness.Public) || other.Name() == witness.Name() && other.KeyHash() == witness.KeyHash() {
				return nil, errkind.New(ErrInvalidTrust, "witness %s repeats the key of %s: each needs its own", witness.Name(), other.Name())
			}
		}
		seen, t.witnesses = append(seen, &witness.Key), append(t.witnesses, witness)
	}
	slices.SortFunc(t.witnesses, func(a, b *wire.WitnessKey) int { return bytes.Compare(a.Public, b.Public) })
	return t, nil
}

// ParseTrust reads the form that [Trust.String] writes. Lines may come in any
// order, and a word that begins with # starts a comment. Without a version, it is 1.
//
//	version 1
//	log KEY
//	witness KEY
//	witness KEY
//	quorum 2
//	max-age 10m
func ParseTrust(text string) (*Trust, error) {
	if len(text) > maxTrustText {
		return nil, errkind.New(ErrInvalidTrust, "the trust settings are longer than %d bytes", maxTrustText)
	}
	if strings.Contains(text, "\x00") {
		return nil, errkind.New(ErrInvalidTrust, "the trust settings are not UTF-8 text: save them as UTF-8")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	values := map[string][]string{"log": nil, "witness": nil, "quorum": nil, "max-age": nil, "version": nil}
	lines := lists.Map(strings.Split(text, "\n"), wordsOf)
	if err := checkTrustVersion(lines); err != nil {
		return nil, err
	}
	for i, words := range lines {
		if len(words) == 0 {
			continue
		}
		name := strings.ToLower(words[0])
		earlier, known := values[name]
		switch {
		case !known:
			return nil, errkind.New(ErrInvalidTrust, "line %d: it must begin with version, log, witness, quorum or max-age, and a space", i+1)
		case len(words) != 2:
			return nil, errkind.New(ErrInvalidTrust, "line %d: %s takes one value, not %d", i+1, name, len(words)-1)
		case name != "witness" && earlier != nil:
			return nil, errkind.New(ErrInvalidTrust, "line %d: %s is given twice", i+1, name)
		}
		values[name] = append(earlier, words[1])
	}
	for _, name := range []string{"log", "witness", "quorum", "max-age"} {
		if values[name] == nil {
			return nil, errkind.New(ErrInvalidTrust, "the trust settings have no %s line", name)
		}
	}
	quorum, err := strconv.Atoi(values["quorum"][0])
	if err != nil {
		return nil, errkind.New(ErrInvalidTrust, "the quorum must be a number, not %q", values["quorum"][0])
	}
	maxAge, err := time.ParseDuration(strings.ToLower(values["max-age"][0]))
	if err != nil {
		return nil, errkind.New(ErrInvalidTrust, "max-age must be a time such as 90s, 10m or 24h, not %q", values["max-age"][0])
	}
	return NewTrust(values["log"][0], TrustOptions{WitnessKeys: values["witness"], Quorum: quorum, MaxAge: maxAge})
}

func wordsOf(line string) []string {
	words := strings.Fields(line)
	if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
		return words[:comment]
	}
	return words
}

// checkTrustVersion comes before all else, since a later version has lines that would read as mistakes.
func checkTrustVersion(lines [][]string) error {
	for i, words := range lines {
		if len(words) != 2 || !strings.EqualFold(words[0], "version") {
			continue
		}
		if version, err := strconv.ParseUint(words[1], 10, 16); err != nil || version == 0 {
			return errkind.New(ErrInvalidTrust, "line %d: the version must be %d, not %.40q", i+1, trustVersion, words[1])
		} else if version > trustVersion {
			return &codec.VersionError{What: "the list of a hub's keys", Found: uint(version), Known: trustVersion}
		}
	}
	return nil
}

// String returns the one spelling of the trust that [ParseTrust] reads.
func (t *Trust) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "version %d\nlog %s\n", trustVersion, t.log)
	for _, witness := range t.witnesses {
		fmt.Fprintf(&text, "witness %s\n", witness)
	}
	fmt.Fprintf(&text, "quorum %d\nmax-age %ds\n", t.quorum, t.maxAge/time.Second)
	return text.String()
}

// Fingerprint names the whole trust in 32 lower-case letters and digits.
func (t *Trust) Fingerprint() string {
	// 160 bits, as the hub picks the keys and so could search for a pair that collides.
	sum := codec.Sum("oxy/log/trust/v1", []byte(t.String()))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:20]))
}

// LogKey returns the log's public key, whose name is the log's origin.
func (t *Trust) LogKey() string { return t.log.String() }

// WitnessKeys returns the witnesses' public keys.
func (t *Trust) WitnessKeys() []string {
	keys := make([]string, len(t.witnesses))
	for i, witness := range t.witnesses {
		keys[i] = witness.String()
	}
	return keys
}

// Quorum returns how many witnesses must cosign.
func (t *Trust) Quorum() int { return t.quorum }

// MaxAge returns how long a cosignature counts.
func (t *Trust) MaxAge() time.Duration { return t.maxAge }
