package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

const day = 24 * time.Hour

// A duration is written as for time.ParseDuration, and may begin with days: 90d, 1d12h.
type duration time.Duration

func (d *duration) Decode(ctx *kong.DecodeContext) error {
	text, err := nextArgument(ctx)
	if err != nil {
		return err
	}
	parsed, ok := parseDuration(text)
	if !ok {
		return fmt.Errorf("%q is not a length of time such as 30m, 8h or 90d", text)
	}
	*d = duration(parsed)
	return nil
}

// An expiry is a duration or "never", as the library takes it: zero if unset, and negative for never.
type expiry duration

func (e *expiry) Decode(ctx *kong.DecodeContext) error {
	if ctx.Scan.Peek().String() == "never" {
		ctx.Scan.Pop()
		*e = -1
		return nil
	}
	err := (*duration)(e).Decode(ctx)
	if err == nil && *e == 0 {
		return errors.New("it must be more than zero, such as 8h, or never")
	}
	return err
}

func parseDuration(text string) (_ time.Duration, ok bool) {
	if strings.ContainsAny(text, "+-") {
		return 0, false
	}
	days, rest, found := strings.Cut(text, "d")
	if !found {
		total, err := time.ParseDuration(text)
		return total, err == nil
	}
	const longest = 100 * 365 * day
	asHours, err := time.ParseDuration(days + "h")
	if err != nil || strings.Trim(days, "0123456789.") != "" || asHours > longest/24 {
		return 0, false
	}
	var more time.Duration
	if rest != "" {
		more, err = time.ParseDuration(rest)
	}
	return asHours*24 + more, err == nil && more <= longest
}

// roughly gives a span in its largest unit.
func roughly(d time.Duration) string {
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d.Round(day)/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d.Round(time.Hour)/time.Hour)
	}
	return fmt.Sprintf("%dm", max(1, d.Round(time.Minute)/time.Minute))
}
