package patch

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git names content by it
	"fmt"
	"slices"

	"github.com/oxygen-vcs/oxy/internal/content"
)

// writeBinary writes both contents whole, so that the patch applies in reverse too.
func (c change) writeBinary(out *bufio.Writer, oldName, newName string) {
	mode := ""
	if c.before.Mode == c.after.Mode {
		mode = " " + gitMode(c.after.Mode)
	}
	if c.before.Binary || c.after.Binary {
		// Without an index line, git would take the next file's header for part of this one.
		fmt.Fprintf(out, "index 0000000..0000000%s\nBinary files %s and %s differ\n", mode, oldName, newName)
		return
	}
	fmt.Fprintf(out, "index %x..%x%s\nGIT binary patch\n", c.before.gitID(), c.after.gitID(), mode)
	writeLiteral(out, c.after.Data)
	writeLiteral(out, c.before.Data)
}

func (f File) gitID() []byte {
	if f.Mode == content.Absent {
		return make([]byte, sha1.Size)
	}
	h := sha1.New() //nolint:gosec // git names content by it
	fmt.Fprintf(h, "blob %d\x00", len(f.Data))
	h.Write(f.Data)
	return h.Sum(nil)
}

// writeLiteral writes data deflated, in lines that each begin with a letter for their length.
func writeLiteral(out *bufio.Writer, data []byte) {
	const lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	// The level is valid, and a buffer takes every write.
	var deflated bytes.Buffer
	deflater, _ := zlib.NewWriterLevel(&deflated, zlib.BestSpeed)
	_, _ = deflater.Write(data)
	_ = deflater.Close()

	fmt.Fprintf(out, "literal %d\n", len(data))
	for chunk := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		line := append(out.AvailableBuffer(), lengths[len(chunk)-1])
		_, _ = out.Write(append(appendBase85(line, chunk), '\n'))
	}
	_ = out.WriteByte('\n')
}

// appendBase85 uses git's alphabet, and pads the last group with zeros.
func appendBase85(text, data []byte) []byte {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	for group := range slices.Chunk(data, 4) {
		var n uint32
		for i, b := range group {
			n |= uint32(b) << (24 - 8*i)
		}
		for weight := uint32(85 * 85 * 85 * 85); weight > 0; weight /= 85 {
			text = append(text, digits[n/weight%85])
		}
	}
	return text
}
