package git

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/oxygen-vcs/oxy/internal/change"
)

// A Commit is a parsed commit object.
type Commit struct {
	ID, Tree          ID
	Parents           []ID
	Author, Committer change.Ident
	Message           string
	// Encoding is what the commit says its text is in, or "" for UTF-8.
	Encoding string
}

// ParseCommit reads a commit object. Like git, it puts up with a malformed author or committer.
func ParseCommit(id ID, data []byte) (*Commit, error) {
	c := &Commit{ID: id}
	var headers string
	headers, c.Message, _ = strings.Cut(string(data), "\n\n")
	var hasAuthor, hasCommitter bool
	for line := range strings.SplitSeq(headers, "\n") {
		var err error
		switch name, value, _ := strings.Cut(line, " "); {
		case name == "tree" && c.Tree == "":
			c.Tree, err = ParseID(value)
		case name == "parent" && !hasAuthor:
			var parent ID
			parent, err = ParseID(value)
			c.Parents = append(c.Parents, parent)
		case name == "author" && !hasAuthor:
			c.Author, hasAuthor = parseIdent(value), true
		case name == "committer" && !hasCommitter:
			c.Committer, hasCommitter = parseIdent(value), true
		case name == "encoding" && !strings.EqualFold(value, "UTF-8") && !strings.EqualFold(value, "UTF8"):
			c.Encoding = value
		}
		if err != nil {
			return nil, fmt.Errorf("git commit %s is malformed: %w", id, err)
		}
	}
	if c.Tree == "" {
		return nil, fmt.Errorf("git commit %s has no tree", id)
	}
	return c, nil
}

// parseIdent reads "Name <email> seconds +zone". What cannot be read is left empty.
func parseIdent(line string) change.Ident {
	name, rest, _ := strings.Cut(line, "<")
	email, _, _ := strings.Cut(rest, ">")
	ident := change.Ident{Name: cleanIdent(strings.TrimSuffix(name, " ")), Email: cleanIdent(email)}
	if when := strings.Fields(rest[strings.LastIndexByte(rest, '>')+1:]); len(when) == 2 {
		if seconds, err := strconv.ParseInt(when[0], 10, 64); err == nil && seconds >= 0 && seconds <= change.MaxIdentTime {
			ident.Time = seconds
		}
		if zone, err := strconv.ParseInt(when[1], 10, 16); err == nil && max(zone, -zone) <= change.MaxZone {
			ident.Zone = int16(zone)
		}
	}
	return ident
}

// cleanIdent removes from a name or an email address what would end it in a commit's header.
func cleanIdent(text string) string {
	for _, end := range [...]string{"\x00", "\n", "<", ">"} {
		text = strings.ReplaceAll(text, end, "")
	}
	return text[:min(len(text), change.MaxIdent)]
}

// formatIdent returns an author or committer as a commit's header has it.
func formatIdent(i change.Ident) string {
	return fmt.Sprintf("%s <%s> %d %+05d", cleanIdent(i.Name), cleanIdent(i.Email), i.Time, i.Zone)
}

// Origin describes the commit for a change that is made from it.
func (c *Commit) Origin() *change.Origin {
	o := &change.Origin{Commit: string(c.ID), Author: c.Author}
	if c.Committer != c.Author {
		o.Committer = new(c.Committer)
	}
	return o
}

// Commit reads a commit, with its text in UTF-8 if it names another encoding.
func (r *Repo) Commit(ctx context.Context, objects *Objects, id ID) (*Commit, error) {
	data, err := objects.Read(id, "commit")
	if err != nil {
		return nil, err
	}
	c, err := ParseCommit(id, data)
	if err != nil {
		return nil, err
	}
	return c, r.Recode(ctx, c)
}

// Recode has git turn a commit's names and message into UTF-8. Text that it cannot convert stays as it is.
func (r *Repo) Recode(ctx context.Context, c *Commit) error {
	if c.Encoding == "" {
		return nil
	}
	out, err := r.Line(ctx, "rev-list", "--max-count=1", "--encoding=UTF-8", "--format=%x00%an%x00%ae%x00%cn%x00%ce%x00%B", c.ID.String(), "--")
	if err != nil {
		return err
	}
	fields := strings.SplitN(out, "\x00", 6)
	if len(fields) < 6 {
		return fmt.Errorf("git rev-list answered %q", out)
	}
	c.Author.Name, c.Author.Email = cleanIdent(fields[1]), cleanIdent(fields[2])
	c.Committer.Name, c.Committer.Email = cleanIdent(fields[3]), cleanIdent(fields[4])
	c.Message, c.Encoding = fields[5], ""
	return nil
}
