package vault

import (
	"context"
	"encoding/base32"
	"errors"
	"io/fs"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/codec"
)

// MaxPosted is the most bytes of a request in a [Mailbox].
const MaxPosted = 24 << 10

// ErrNoRequest means that a [Mailbox] has nothing under a code.
var ErrNoRequest = errors.New("no request waits under that code")

// A Mailbox is a [Store] in which a key that is no member yet can leave its [Request], so
// that people need to pass on only a short code. It is not trusted: compare the fingerprint.
type Mailbox interface {
	// Post keeps a request under its [MailboxCode].
	Post(ctx context.Context, request []byte) error
	// Collect returns the request under a code, or ErrNoRequest.
	Collect(ctx context.Context, code string) ([]byte, error)
	// Discard removes it, if it is there.
	Discard(ctx context.Context, code string) error
}

const codeBytes = 5

// MailboxCode returns the name of a request in a [Mailbox]: two groups of four letters and digits.
func MailboxCode(request []byte) string {
	sum := codec.Sum("oxy/vault/mailbox/v1", request)
	return codeOf(sum[:codeBytes])
}

func codeOf(data []byte) string {
	text := base32.StdEncoding.EncodeToString(data)
	return text[:4] + "-" + text[4:]
}

// ParseMailboxCode reads a code as people type it, and returns it as [MailboxCode] does.
func ParseMailboxCode(text string) (code string, ok bool) {
	data, err := base32.StdEncoding.DecodeString(strings.ToUpper(strings.Join(strings.Fields(strings.ReplaceAll(text, "-", " ")), "")))
	if err != nil || len(data) != codeBytes {
		return "", false
	}
	return codeOf(data), true
}

const mailboxDir = "requests/"

// Post implements [Mailbox].
func (d Dir) Post(ctx context.Context, request []byte) error {
	if len(request) > MaxPosted {
		return because(ErrInvalid, "a request in a mailbox has at most %d bytes", MaxPosted)
	}
	return d.within(ctx, func(f folder) error { return f.replace(mailboxDir+MailboxCode(request), request) })
}

// Collect implements [Mailbox].
func (d Dir) Collect(ctx context.Context, code string) (request []byte, err error) {
	code, ok := ParseMailboxCode(code)
	if !ok {
		return nil, ErrNoRequest
	}
	err = d.within(ctx, func(f folder) error {
		if request, err = f.read(mailboxDir+code, MaxPosted); errors.Is(err, fs.ErrNotExist) {
			return ErrNoRequest
		}
		return err
	})
	return request, err
}

// Discard implements [Mailbox].
func (d Dir) Discard(ctx context.Context, code string) error {
	code, ok := ParseMailboxCode(code)
	if !ok {
		return nil
	}
	return d.within(ctx, func(f folder) error {
		if err := f.Remove(mailboxDir + code); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}
