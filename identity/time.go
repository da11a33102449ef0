package identity

import (
	"time"

	"github.com/oxygen-vcs/oxy/internal/signed"
)

// A Time is an instant as objects store it: Unix milliseconds. Zero means
// "none", so a zero expiry never comes.
type Time int64

const maxTime Time = signed.MaxTime

// At converts t. The zero [time.Time] becomes zero.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Time converts t back, in UTC.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// String returns RFC 3339 text, or "never" for zero.
func (t Time) String() string {
	if t == 0 {
		return "never"
	}
	return t.Time().Format(time.RFC3339)
}

// MarshalJSON writes RFC 3339 text, or null for zero.
func (t Time) MarshalJSON() ([]byte, error) {
	if t == 0 {
		return []byte("null"), nil
	}
	return t.Time().MarshalJSON()
}

// UnmarshalJSON reads what [Time.MarshalJSON] writes.
func (t *Time) UnmarshalJSON(data []byte) error {
	var parsed time.Time
	err := parsed.UnmarshalJSON(data)
	*t = At(parsed)
	return err
}

func (t Time) inRange() bool { return signed.CheckTime("", t) == nil }

// passed reports whether the deadline t has come by now.
func (t Time) passed(now Time) bool { return t != 0 && t <= now }

// earlier returns the first of two deadlines.
func earlier(a, b Time) Time {
	if a == 0 || b.passed(a) {
		return b
	}
	return a
}
