package content

import "bytes"

// EndsInLF reports whether data is text that has lines, and no carriage return.
func EndsInLF(data []byte) bool {
	return bytes.IndexByte(data, '\r') < 0 && bytes.IndexByte(data, '\n') >= 0 && IsText(data)
}

// WithCRLF ends each line in CRLF, if data [EndsInLF].
func WithCRLF(data []byte) (_ []byte, ok bool) {
	if !EndsInLF(data) {
		return data, false
	}
	return bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")), true
}

// MayEndInCRLF reports whether [WithoutCRLF] may take a file that begins with these bytes.
func MayEndInCRLF(start []byte) bool {
	end := bytes.IndexByte(start, '\n')
	return end < 0 && bytes.IndexByte(start, 0) < 0 || end > 0 && start[end-1] == '\r'
}

// WithoutCRLF returns the text of which [WithCRLF] makes data, if there is one.
func WithoutCRLF(data []byte) (_ []byte, ok bool) {
	if end := bytes.IndexByte(data, '\n'); end < 1 || data[end-1] != '\r' {
		return data, false
	}
	plain := bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if !EndsInLF(plain) || len(data)-len(plain) != bytes.Count(plain, []byte("\n")) {
		return data, false
	}
	return plain, true
}
