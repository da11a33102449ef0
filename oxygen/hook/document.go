package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	byteOrderMark = "\ufeff"
	jsonSpace     = " \t\r\n"
)

// A document is JSON text that is edited in place, so that all else keeps its bytes.
type document struct {
	mark, text string
}

// A value is a stretch of a document. It is void after an edit.
type value struct {
	key string
	// from is where a member's key begins, and otherwise start.
	from, start, end int
	children         []*value
}

// parseDocument reads a blank file as an empty object.
func parseDocument(data []byte) (*document, error) {
	text, marked := strings.CutPrefix(string(data), byteOrderMark)
	d := &document{text: text}
	if marked {
		d.mark = byteOrderMark
	}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return nil, errors.New("it is not UTF-8 text")
	}
	if strings.Trim(text, jsonSpace) == "" {
		d.text = "{}\n"
	}
	err := json.Unmarshal([]byte(d.text), new(json.RawMessage))
	if mistake, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, d.errorAt(int(mistake.Offset)-1, "not valid JSON: "+mistake.Error())
	}
	return d, err
}

func (d *document) bytes() []byte { return []byte(d.mark + d.text) }

func (d *document) errorAt(offset int, problem string) error {
	before := d.text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return fmt.Errorf("line %d, column %d: %s", strings.Count(before, "\n")+1, column, problem)
}

func (d *document) root() *value {
	decoder := json.NewDecoder(strings.NewReader(d.text))
	decoder.UseNumber()
	return d.read(decoder)
}

// read meets no error, since the text is valid.
func (d *document) read(decoder *json.Decoder) *value {
	next := func() int { return len(d.text) - len(strings.TrimLeft(d.text[decoder.InputOffset():], jsonSpace+",:")) }
	v := &value{from: next(), start: next()}
	if opening, _ := decoder.Token(); opening == json.Delim('{') || opening == json.Delim('[') {
		for decoder.More() {
			from, key := next(), ""
			if opening == json.Delim('{') {
				token, _ := decoder.Token()
				key, _ = token.(string)
			}
			child := d.read(decoder)
			child.from, child.key = from, key
			v.children = append(v.children, child)
		}
		_, _ = decoder.Token()
	}
	v.end = int(decoder.InputOffset())
	return v
}

// member returns the last member with a key, which is the one that counts, or nil.
func (v *value) member(key string) *value {
	if v != nil {
		for _, child := range slices.Backward(v.children) {
			if child.key == key {
				return child
			}
		}
	}
	return nil
}

func (v *value) all() []*value { return cmp.Or(v, &value{}).children }

// expect returns an error if a value is there, and opens with anything else.
func (d *document) expect(v *value, opening byte, what string) error {
	if v == nil || d.text[v.start] == opening {
		return nil
	}
	return d.errorAt(v.start, what)
}

// stringOf returns "" for anything but a string.
func (d *document) stringOf(v *value) (s string) {
	if v != nil {
		_ = json.Unmarshal([]byte(d.text[v.start:v.end]), &s)
	}
	return s
}

func (d *document) replace(start, end int, with string) {
	d.text = d.text[:start] + with + d.text[end:]
}

// indentAt returns the indentation of the line that holds an offset.
func (d *document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// add appends JSON to an array or, under a key, to an object, in the document's own layout.
func (d *document) add(parent *value, key string, encoded []byte) {
	newline, step := "\n", "  "
	if strings.Contains(d.text, "\r\n") {
		newline = "\r\n"
	}
	if members := d.root().children; len(members) > 0 {
		step = cmp.Or(d.indentAt(members[0].from), step)
	}
	outer := d.indentAt(parent.start)
	text := bytes.NewBufferString("\n" + outer + step)
	if key != "" {
		fmt.Fprintf(text, "%s: ", encode(key))
	}
	_ = json.Indent(text, encoded, outer+step, step) // it is valid
	entry := strings.ReplaceAll(text.String(), "\n", newline)
	if len(parent.children) == 0 {
		d.replace(parent.start+1, parent.end-1, entry+newline+outer)
		return
	}
	end := parent.children[len(parent.children)-1].end
	d.replace(end, end, ","+entry)
}

// remove takes back an add.
func (d *document) remove(parent, child *value) {
	switch i := slices.Index(parent.children, child); {
	case len(parent.children) == 1:
		d.replace(parent.start+1, parent.end-1, "")
	case i == 0:
		d.replace(child.from, parent.children[1].from, "")
	default:
		d.replace(parent.children[i-1].end, child.end, "")
	}
}

func encode[T string | []string | group | receipt](v T) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // these types always encode
	return bytes.TrimSpace(text.Bytes())
}
