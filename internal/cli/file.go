package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/internal/lists"
	"github.com/oxygen-vcs/oxy/oxygen"
)

// committedFile names one version of a file.
type committedFile struct {
	Path string `arg:"" help:"The file."`
	At   string `placeholder:"SOURCE" complete:"source" help:"Read it at this bookmark, agent or change."`
}

type catCmd struct{ committedFile }

type catResult struct {
	// Encoding is "utf-8", or else "base64".
	Encoding string `json:"encoding"`
	// Content is the bytes, in that Encoding.
	Content string `json:"content"`
}

func (c *catCmd) run(a *app) error {
	path, options := a.path(c.Path), oxygen.CatOptions{At: c.At}
	if !a.JSON {
		return a.repo.Cat(a.ctx, a.out, path, options)
	}
	var content bytes.Buffer
	if err := a.repo.Cat(a.ctx, &content, path, options); err != nil {
		return err
	}
	result := catResult{"utf-8", content.String()}
	if !utf8.Valid(content.Bytes()) {
		result = catResult{"base64", base64.StdEncoding.EncodeToString(content.Bytes())}
	}
	return report(a, result, nil, nil)
}

type blameCmd struct{ committedFile }

func (c *blameCmd) run(a *app) error {
	lines, err := a.repo.Blame(a.ctx, a.path(c.Path), oxygen.BlameOptions{At: c.At})
	return report(a, lines, err, func(lines []oxygen.BlamedLine) {
		digits := len(strconv.Itoa(len(lines)))
		a.out.table("", lists.Map(lines, func(l oxygen.BlamedLine) []span {
			text := plain.content(fmt.Sprintf("%*d| %s", digits, l.Line, withoutLineEnd(l.Text)))
			if l.Change == "" {
				return []span{red.of("conflict"), {}, {}, text}
			}
			who := l.AuthorName
			if l.Agent != "" {
				who = fmt.Sprintf("%s for %s", l.Agent, l.AuthorName)
			}
			credited := creditStyle(l.Agent).of(who)
			if l.Git != nil && l.Agent == "" {
				credited = importedCredit(l.Git, who)
			}
			return []span{shortID(l.Change), credited, dim.of(l.Time.Time().Local().Format(time.DateOnly)), text}
		}))
	})
}
