// Package tomlerr words a TOML decoder's errors for the person who typed the file.
package tomlerr

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// Explain returns the line of text at which decoding failed, and why.
func Explain(text []byte, err error) (int, string) {
	decodeErr, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return 1, err.Error()
	}
	line, column := decodeErr.Position()
	reason := strings.TrimPrefix(decodeErr.Error(), "toml: ")
	// The rest of such a message names Go types, which mean nothing to the reader.
	if found, _, mistyped := strings.Cut(reason, " into "); mistyped {
		reason = "wrong type of value: " + found + " here" + wanted(reason[len(found):])
	}
	// The decoder names only the first byte of a pasted space or curly quote.
	if r := runeAt(text, line, column); r >= utf8.RuneSelf && r != utf8.RuneError && strings.Contains(reason, "U+") {
		reason = fmt.Sprintf("unexpected character %#U: retype it in ASCII", r)
	}
	return line, reason
}

// wanted says how to write the Go type that ends a message.
func wanted(message string) string {
	switch goType := strings.TrimPrefix(message[strings.LastIndexByte(message, ' ')+1:], "*"); {
	case goType == "[]string":
		return `: write a list, such as ["a"]`
	case goType == "string":
		return ": write text, in quotes"
	case goType == "bool":
		return ": write true or false, without quotes"
	case strings.Contains(goType, "int") && !strings.Contains(goType, "."):
		return ": write a whole number, without quotes"
	}
	return ""
}

// runeAt counts lines, and bytes within one, from 1.
func runeAt(text []byte, line, column int) rune {
	for range line - 1 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	r, _ := utf8.DecodeRune(text[min(max(column-1, 0), len(text)):])
	return r
}
