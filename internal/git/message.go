package git

import "strings"

// TrailerPrefix begins the key of each trailer that Oxygen writes.
const TrailerPrefix = "Oxygen-"

// The keys of trailers.
const (
	AgentKey   = "Agent"
	SessionKey = "Session"
	ChangeKey  = "Change"
)

// A Trailer is a line at the end of a commit message. Its key follows TrailerPrefix.
type Trailer struct{ Key, Value string }

// Message returns a commit message whose trailers are exactly those given. A
// line of the text that could pass for one of Oxygen's, or at which git would
// stop looking for them, is indented.
func Message(text string, trailers []Trailer) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimSpace(strings.ReplaceAll(text, "\x00", ""))) {
		if strings.HasPrefix(strings.ToLower(line), strings.ToLower(TrailerPrefix)) ||
			strings.HasPrefix(line, "---") || strings.Contains(line, "- >8 -") {
			out.WriteString("  ")
		}
		out.WriteString(line)
	}
	out.WriteString("\n")
	if len(trailers) > 0 {
		out.WriteString("\n")
	}
	for _, t := range trailers {
		out.WriteString(TrailerPrefix + t.Key + ": " + strings.Join(strings.Fields(t.Value), " ") + "\n")
	}
	return out.String()
}
