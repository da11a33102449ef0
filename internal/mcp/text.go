package mcp

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// An encoding is how bytes are written in a JSON string.
type encoding string

const (
	asText   encoding = "utf-8"
	asBase64 encoding = "base64"
)

func encodingOf(data string) encoding {
	if utf8.ValidString(data) && !strings.Contains(data, "\x00") {
		return asText
	}
	return asBase64
}

// cut encodes as much of data as fits a budget of JSON, and says how many bytes
// that was. Text ends with a line, or else with a character.
func (e encoding) cut(data string, budget int) (encoded string, used int) {
	if e == asBase64 {
		used = min(len(data), budget/4*3)
		return base64.StdEncoding.EncodeToString([]byte(data[:used])), used
	}
	for i, r := range data {
		if budget -= escapedSize(r); budget < 0 {
			if line := strings.LastIndexByte(data[:i], '\n'); line >= 0 {
				i = line + 1
			}
			return data[:i], i
		}
	}
	return data, len(data)
}

func escapedSize(r rune) int {
	switch {
	case strings.ContainsRune("\"\\\n\r\t", r):
		return len(`\n`)
	case r < ' ' || strings.ContainsRune("<>&\u2028\u2029", r):
		return len(`\u0000`)
	}
	return utf8.RuneLen(r)
}

// An excerpt is the start of a text that is not paged.
type excerpt struct {
	Text      string   `json:"text"`
	Encoding  encoding `json:"encoding" jsonschema:"utf-8, or base64 for anything else."`
	Truncated bool     `json:"truncated,omitempty"`
}

func excerptOf(data string, budget int) excerpt {
	e := encodingOf(data)
	text, used := e.cut(data, budget)
	return excerpt{text, e, used < len(data)}
}
