package oxygen

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/oxygen-vcs/oxy/internal/errkind"
)

// A JSON string holds only Unicode, and files and messages hold any bytes. So a text that is not
// UTF-8 is written as base64, and a further field, KEY_encoding, says so. Valid text has no such field.
const (
	encodingSuffix = "_encoding"
	base64Encoding = "base64"
)

// A rawText is a field that may hold any bytes, and its key in JSON.
type rawText struct {
	key   string
	value *string
}

// marshalExact encodes a copy of an object, into which the texts point, and changes that copy.
func marshalExact[T any](object *T, texts ...rawText) ([]byte, error) {
	var encodings []byte
	for _, text := range texts {
		if !utf8.ValidString(*text.value) {
			*text.value = base64.StdEncoding.EncodeToString([]byte(*text.value))
			encodings = fmt.Appendf(encodings, ",%q:%q", text.key+encodingSuffix, base64Encoding)
		}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // that is for the caller's encoder to choose
	if err := encoder.Encode(object); err != nil {
		return nil, err
	}
	return append(append(bytes.TrimSuffix(out.Bytes(), []byte("}\n")), encodings...), '}'), nil
}

func unmarshalExact[T any](data []byte, object *T, texts ...rawText) error {
	if err := json.Unmarshal(data, object); err != nil {
		return err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	for _, text := range texts {
		named, encoded := fields[text.key+encodingSuffix]
		if !encoded {
			continue
		}
		var encoding string
		raw, err := base64.StdEncoding.DecodeString(*text.value)
		if err != nil || json.Unmarshal(named, &encoding) != nil || encoding != base64Encoding {
			return errkind.New(ErrInvalid, "%s has the encoding %.40s, and must then be base64", text.key, named)
		}
		*text.value = string(raw)
	}
	return nil
}

// These have the fields of their types, and not the methods.
type (
	plainBlamedLine     BlamedLine
	plainChange         Change
	plainConflict       Conflict
	plainConflictSide   ConflictSide
	plainFileDiff       FileDiff
	plainGitOrigin      GitOrigin
	plainOperation      Operation
	plainPickDependency PickDependency
)

// MarshalJSON implements json.Marshaler. It keeps the bytes of Text: see "JSON" in the package's comment.
func (l BlamedLine) MarshalJSON() ([]byte, error) {
	return marshalExact((*plainBlamedLine)(&l), rawText{"text", &l.Text})
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *BlamedLine) UnmarshalJSON(data []byte) error {
	return unmarshalExact(data, (*plainBlamedLine)(l), rawText{"text", &l.Text})
}

// MarshalJSON implements json.Marshaler. It keeps the bytes of Message: see "JSON" in the package's comment.
func (c Change) MarshalJSON() ([]byte, error) {
	return marshalExact((*plainChange)(&c), rawText{"message", &c.Message})
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Change) UnmarshalJSON(data []byte) error {
	return unmarshalExact(data, (*plainChange)(c), rawText{"message", &c.Message})
}

// MarshalJSON implements json.Marshaler. It keeps the bytes of Ancestor: see "JSON" in the package's comment.
func (c Conflict) MarshalJSON() ([]byte, error) {
	return marshalExact((*plainConflict)(&c), rawText{"ancestor", &c.Ancestor})
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Conflict) UnmarshalJSON(data []byte) error {
	return unmarshalExact(data, (*plainConflict)(c), rawText{"ancestor", &c.Ancestor})
}

// MarshalJSON implements json.Marshaler. It keeps the bytes of Text: see "JSON" in the package's comment.
func (s ConflictSide) MarshalJSON() ([]byte, error) {
	return marshalExact((*plainConflictSide)(&s), rawText{"text", &s.Text})
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *ConflictSide) UnmarshalJSON(data []byte) error {
	return unmarshalExact(data, (*plainConflictSide)(s), rawText{"text", &s.Text})
}

// MarshalJSON implements json.Marshaler. It keeps the bytes of Patch: see "JSON" in the package's comment.
func (d FileDiff) MarshalJSON() ([]byte, error) {
	return marshalExact((*plainFileDiff)(&d), rawText{"patch", &d.Patch})
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *FileDiff) UnmarshalJSON(data []byte) error {
	return unmarshalExact(data, (*plainFileDiff)(d), rawText{"patch", &d.Patch})
}

// MarshalJSON implements json.Marshaler. It keeps the bytes of Name and Email: see "JSON" in the package's comment.
func (o GitOrigin) MarshalJSON() ([]byte, error) {
	return marshalExact((*plainGitOrigin)(&o), rawText{"name", &o.Name}, rawText{"email", &o.Email})
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *GitOrigin) UnmarshalJSON(data []byte) error {
	return unmarshalExact(data, (*plainGitOrigin)(o), rawText{"name", &o.Name}, rawText{"email", &o.Email})
}

// MarshalJSON implements json.Marshaler. It keeps the bytes of Description: see "JSON" in the package's comment.
func (o Operation) MarshalJSON() ([]byte, error) {
	return marshalExact((*plainOperation)(&o), rawText{"description", &o.Description})
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Operation) UnmarshalJSON(data []byte) error {
	return unmarshalExact(data, (*plainOperation)(o), rawText{"description", &o.Description})
}

// MarshalJSON implements json.Marshaler. It keeps the bytes of Message: see "JSON" in the package's comment.
func (d PickDependency) MarshalJSON() ([]byte, error) {
	return marshalExact((*plainPickDependency)(&d), rawText{"message", &d.Message})
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *PickDependency) UnmarshalJSON(data []byte) error {
	return unmarshalExact(data, (*plainPickDependency)(d), rawText{"message", &d.Message})
}

// shown has the fields of a ShowResult, to which its Change would otherwise lend its methods.
type shown struct {
	plainChange
	Diff      []FileDiff `json:"diff"`
	DiffTotal int        `json:"diff_total"`
}

// MarshalJSON implements json.Marshaler.
func (r ShowResult) MarshalJSON() ([]byte, error) {
	s := shown{plainChange(r.Change), r.Diff, r.DiffTotal}
	return marshalExact(&s, rawText{"message", &s.Message})
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *ShowResult) UnmarshalJSON(data []byte) error {
	s := shown{plainChange(r.Change), r.Diff, r.DiffTotal}
	err := unmarshalExact(data, &s, rawText{"message", &s.Message})
	*r = ShowResult{Change(s.plainChange), s.Diff, s.DiffTotal}
	return err
}
