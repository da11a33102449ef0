package revset

import (
	"strconv"
	"strings"
	"time"
)

// datePattern compiles after:, before:, and a bare date for that calendar day.
func (o Options) datePattern(p pattern) (func(time.Time) bool, error) {
	if p.kind != "" && p.kind != "after" && p.kind != "before" {
		return nil, p.unknownKind("after before")
	}
	text := strings.ToUpper(strings.Join(strings.Fields(p.value), " "))
	moment, ok := absoluteDate(text, o.Now.Location())
	if !ok {
		if moment, ok = relativeDate(text, o.Now); ok && o.Now.IsZero() {
			return nil, p.at.errorf(ErrInvalid, "%q needs the current time, which is not known here", p.value)
		}
	}
	switch {
	case !ok:
		return nil, p.at.errorf(ErrInvalid, `%q is not a date such as "2026-10-03", "2026-10-03 14:30", "2 hours ago" or "yesterday"`, p.value)
	case p.kind == "after":
		return func(t time.Time) bool { return !t.Before(moment) }, nil
	case p.kind == "before":
		return moment.After, nil
	}
	start, end := midnight(moment, 0), midnight(moment, 1)
	return func(t time.Time) bool { return !t.Before(start) && t.Before(end) }, nil
}

// midnight returns the start of the day that is some days after that of t.
func midnight(t time.Time, days int) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day()+days, 0, 0, 0, 0, t.Location())
}

func absoluteDate(text string, zone *time.Location) (time.Time, bool) {
	return parseTime(strings.Replace(text, " ", "T", 1), zone,
		time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.RFC3339)
}

func parseTime(text string, zone *time.Location, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// relativeDate takes its text in upper case.
func relativeDate(text string, now time.Time) (time.Time, bool) {
	first, rest, _ := strings.Cut(text, " ")
	switch first {
	case "NOW":
		return now, rest == ""
	case "TODAY":
		return atClock(midnight(now, 0), rest)
	case "YESTERDAY":
		return atClock(midnight(now, -1), rest)
	case "TOMORROW":
		return atClock(midnight(now, 1), rest)
	case "A", "AN":
		first = "1"
	}
	// With 21 bits, that many hours still fit in a Duration.
	count, err := strconv.ParseUint(first, 10, 21)
	unit, isPast := strings.CutSuffix(rest, " AGO")
	if err != nil || !isPast {
		return now, false
	}
	return ago(now, int(count), strings.TrimSuffix(unit, "S"))
}

func atClock(day time.Time, text string) (time.Time, bool) {
	if text == "" {
		return day, true
	}
	clock, ok := parseTime(strings.ReplaceAll(text, " ", ""), time.UTC, "15:04", time.TimeOnly, "3PM", "3:04PM")
	return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, day.Location()), ok
}

func ago(now time.Time, count int, unit string) (time.Time, bool) {
	switch unit {
	case "SECOND", "SEC":
		return now.Add(-time.Duration(count) * time.Second), true
	case "MINUTE", "MIN":
		return now.Add(-time.Duration(count) * time.Minute), true
	case "HOUR":
		return now.Add(-time.Duration(count) * time.Hour), true
	case "DAY":
		return now.AddDate(0, 0, -count), true
	case "WEEK":
		return now.AddDate(0, 0, -7*count), true
	case "MONTH":
		return monthsAgo(now, count), true
	case "YEAR":
		return monthsAgo(now, 12*count), true
	}
	return now, false
}

// monthsAgo stops at the end of a shorter month, where AddDate runs into the next.
func monthsAgo(now time.Time, count int) time.Time {
	t := now.AddDate(0, -count, 0)
	if t.Day() != now.Day() {
		return t.AddDate(0, 0, -t.Day())
	}
	return t
}
