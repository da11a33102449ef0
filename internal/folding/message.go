package folding

import (
	"fmt"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/history"
	"github.com/oxygen-vcs/oxy/internal/work"
)

// FooterKey begins each line of the footer that lists a fold's sources.
const FooterKey = "Folded-from: "

// WithoutFooter returns a change's message, without the list of sources that ends a fold's.
func WithoutFooter(c *history.Change) string {
	message := c.Message
	if len(c.Folds) > 0 {
		message, _, _ = strings.Cut(message, "\n\n"+FooterKey)
	}
	return message
}

// Summary words one message for several changes. One change keeps its own.
func Summary(verb string, changes []*history.Change) string {
	if len(changes) == 1 {
		return WithoutFooter(changes[0])
	}
	const listed = 100
	message := fmt.Sprintf("%s %d changes\n", verb, len(changes))
	for _, c := range changes[:min(len(changes), listed)] {
		message += "\n- " + work.Subject(c.Message)
	}
	return message
}
