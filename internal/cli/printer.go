package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/oxygen-vcs/oxy/internal/lists"
)

// A printer writes one stream. It keeps the first write error for close to return.
type printer struct {
	buffer           *bufio.Writer
	terminal, colour bool
	pager            *pager
	err              error
}

func newPrinter(file *os.File) *printer {
	terminal := isTerminal(file)
	return &printer{
		buffer: bufio.NewWriterSize(file, 32<<10), terminal: terminal,
		colour: terminal && os.Getenv("NO_COLOR") == "" && !dumbTerminal(),
	}
}

func discardingPrinter() *printer { return &printer{buffer: bufio.NewWriter(io.Discard)} }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func dumbTerminal() bool { return os.Getenv("TERM") == "dumb" }

// Write passes bytes through as they are.
func (p *printer) Write(data []byte) (int, error) {
	n, err := p.buffer.Write(data)
	p.remember(err)
	return n, err
}

// raw passes text through as it is.
func (p *printer) raw(text string) {
	_, err := p.buffer.WriteString(text)
	p.remember(err)
}

func (p *printer) remember(err error) { p.err = cmp.Or(p.err, err) }

func (p *printer) failed() bool { return p.err != nil }

// readerLeft reports a closed pipe, which is no failure.
func (p *printer) readerLeft() bool { return errors.Is(p.err, syscall.EPIPE) }

func (p *printer) flush() { p.remember(p.buffer.Flush()) }

func (p *printer) close() error {
	if p.flush(); p.pager != nil {
		p.pager.wait()
	}
	return p.err
}

// line prints a line. It escapes every argument that is text, so that no
// caller can forget to.
func (p *printer) line(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		if s, ok := arg.(span); ok {
			safe[i] = p.render(s)
		} else if value := reflect.ValueOf(arg); value.Kind() == reflect.String {
			safe[i] = escape(value.String())
		} else {
			safe[i] = arg
		}
	}
	fmt.Fprintf(p, format+"\n", safe...)
}

// hint prints a line that says what to do next.
func (p *printer) hint(format string, args ...any) {
	p.line("%s", dim.of(fmt.Sprintf(format, args...)))
}

// A style is an SGR parameter.
type style string

const (
	plain   style = ""
	bold    style = "1"
	dim     style = "2"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	magenta style = "35"
	cyan    style = "36"
)

// A span is text in a style.
type span struct {
	text  string
	style style
}

func (s style) of(text string) span { return span{escape(text), s} }

// content is for a line of a file or a message, which keeps its tabs.
func (s style) content(text string) span {
	return span{strings.Join(lists.Map(strings.Split(text, "\t"), escape), "\t"), s}
}

func (p *printer) render(s span) string {
	if !p.colour || s.style == plain || s.text == "" {
		return s.text
	}
	return "\x1b[" + string(s.style) + "m" + s.text + "\x1b[m"
}

// table prints rows with their columns lined up.
func (p *printer) table(indent string, rows [][]span) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(cell.text))
		}
	}
	for _, row := range rows {
		for len(row) > 0 && row[len(row)-1].text == "" {
			row = row[:len(row)-1]
		}
		p.raw(indent)
		for i, cell := range row {
			if p.raw(p.render(cell)); i < len(row)-1 {
				p.raw(padding(cell.text, widths[i]+2))
			}
		}
		p.raw("\n")
	}
}

// showSection prints a table under a title, or nothing if it has no rows.
func showSection(p *printer, title span, rows [][]span) {
	if len(rows) > 0 {
		p.line("%s", title)
		p.table("  ", rows)
	}
}

func heading(titles ...string) []span { return lists.Map(titles, bold.of) }
