package tree

import (
	"github.com/oxygen-vcs/oxy/internal/change"
	"github.com/oxygen-vcs/oxy/internal/content"
	"github.com/oxygen-vcs/oxy/internal/gap"
	"github.com/oxygen-vcs/oxy/internal/record"
)

// A body is rendered content. Its bytes are in Ref, or else in the blob ID.
type body struct {
	Kind       change.Kind `cbor:"0,keyasint,omitempty"`
	Size       int64       `cbor:"1,keyasint,omitempty"`
	ID         content.ID  `cbor:"2,keyasint"`
	Ref        record.Ref  `cbor:"3,keyasint,omitzero"`
	Markers    int         `cbor:"4,keyasint,omitempty"`
	Conflicted bool        `cbor:"5,keyasint,omitempty"`
}

func bodyOf(b *change.Blob) body { return body{Kind: b.Kind, Size: b.Size, ID: b.ID} }

func (b body) blob() *change.Blob { return &change.Blob{Kind: b.Kind, Size: b.Size, ID: b.ID} }

func (b body) entry(mode content.Mode) Entry {
	switch b.Kind {
	case change.Symlink:
		mode = content.Symlink
	case change.Submodule:
		mode = content.Submodule
	}
	return Entry{File: content.File{Mode: mode, Size: b.Size, ID: b.ID}, Ref: b.Ref, Markers: b.Markers}
}

func (f *Forest) content(b body) (gap.Content, error) {
	if b.Kind != change.Text {
		return gap.Content{Opaque: b.blob()}, nil
	}
	text, err := f.textAt(b.entry(content.Regular))
	return gap.Content{Text: text}, err
}

// textAt is Bytes for a string.
func (f *Forest) textAt(e Entry) (string, error) {
	if e.Size == 0 {
		return "", nil
	}
	return f.ReadText(record.Source{Ref: e.Ref, Blob: e.ID})
}

// text is the gap graph's source.
func (f *Forest) text(b *change.Blob) (string, error) {
	return f.ReadText(record.Source{Blob: b.ID})
}

// saveBody stores content, as a delta against an earlier body where that pays.
// hunks may hold it whole, in which case nothing need be stored.
func (f *Forest) saveBody(c gap.Content, earlier body, hunks []change.Hunk) (b body, err error) {
	if c.Opaque != nil {
		return bodyOf(c.Opaque), nil
	}
	data := record.Bytes(c.Text)
	b = body{Size: int64(len(data)), ID: content.Sum(data)}
	var base record.Source
	switch {
	case b.Size == 0 || len(hunks) == 1 && hunks[0].Blob != nil && hunks[0].Blob.ID == b.ID:
		return b, nil
	case earlier.ID == b.ID:
		b.Ref = earlier.Ref
		return b, nil
	case earlier.Kind == change.Text && earlier.Size > 0:
		base = record.Source{Ref: earlier.Ref, Blob: earlier.ID}
	}
	b.Ref, err = f.Write(data, base)
	return b, err
}

func (f *Forest) saveShown(s gap.Shown, earlier body) (body, error) {
	b, err := f.saveBody(s.Content, earlier, nil)
	b.Markers, b.Conflicted = s.Style.Width, len(s.Conflicts) > 0
	return b, err
}

// Describe returns the file that has this content, under a mode register's value.
func Describe(c gap.Content, mode content.Mode) content.File {
	if c.Opaque != nil {
		return bodyOf(c.Opaque).entry(mode).File
	}
	return content.Describe(mode, record.Bytes(c.Text))
}
