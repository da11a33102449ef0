package store

import (
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxEncoders bounds the memory for tables and windows.
const maxEncoders = 4

// Commits use S2, which is fast. Compact has time for Zstandard, which is smaller.
var (
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), maxEncoders)), zstd.WithEncoderCRC(false))
	})
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxFrame))
	})
)

// tighten returns a smaller frame for the same value if it can, or else the frame.
func tighten(frame []byte, buffers *scratch) ([]byte, error) {
	if frame[0] != tagS2 {
		return frame, nil
	}
	value, err := decompress(frame, buffers)
	if err != nil {
		return nil, err
	}
	encoder, err := zstdEncoder()
	if err != nil {
		return nil, err
	}
	if tight := encoder.EncodeAll(value, append(make([]byte, 0, len(frame)), tagZstd)); len(tight) < len(frame) {
		return tight, nil
	}
	return frame, nil
}

func decodeZstd(buffer, payload []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(payload, buffer[:0])
}
