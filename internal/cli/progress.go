package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/oxygen-vcs/oxy/oxygen"
)

const (
	progressDelay    = 400 * time.Millisecond
	progressInterval = 80 * time.Millisecond
	progressWidth    = 20
	eraseLine        = "\r\x1b[K"
)

// A progressBar draws on standard error. It needs no timer: each report looks at the clock.
type progressBar struct {
	next  time.Time
	drawn bool
}

// progressFunc returns what the library reports to, or nil if nobody is watching.
func (a *app) progressFunc() func(oxygen.Progress) {
	if !a.errOut.terminal || dumbTerminal() || a.Quiet || a.JSON {
		return nil
	}
	a.progress.next = time.Now().Add(progressDelay)
	return a.progress.draw
}

func (b *progressBar) draw(p oxygen.Progress) {
	now := time.Now()
	if now.Before(b.next) {
		return
	}
	b.next, b.drawn = now.Add(progressInterval), true
	text := fmt.Sprintf("%s %d", p.Step, p.Done)
	if p.Total > 0 {
		filled := strings.Repeat("=", min(p.Done, p.Total)*progressWidth/p.Total)
		text = fmt.Sprintf("%s [%s] %d/%d", p.Step, pad(filled, progressWidth), p.Done, p.Total)
	}
	// A line that wraps cannot be erased.
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		text = text[:min(len(text), width-1)]
	}
	fmt.Fprint(os.Stderr, eraseLine+text)
}

func (b *progressBar) clear() {
	if b.drawn {
		fmt.Fprint(os.Stderr, eraseLine)
		b.drawn = false
	}
}
