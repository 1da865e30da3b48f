package block

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
)

// A compressed block is its frames, the offset at which each ends (4 bytes, little-endian), and then the same
// sums as a plain block has. A frame is frameSize bytes of data, compressed by itself with S2, so that a reader of
// one row need not decompress the rest. It is told from a plain block by being shorter.
const (
	frameSize    = 4 * pageSize
	frameEndSize = 4
	// One frame in sampledFrames is tried first, and the block is compressed only if that halves them.
	sampledFrames = 16
)

func framesIn(size int) int { return (size + frameSize - 1) / frameSize }

func frameOf(data []byte, frame int) []byte {
	return data[frame*frameSize : min((frame+1)*frameSize, len(data))]
}

// appendFrame appends one compressed frame of data.
func appendFrame(dst, data []byte, frame int) []byte {
	dst = slices.Grow(dst, s2.MaxEncodedLen(frameSize))
	//nolint:staticcheck // S2 is part of the storage format
	return dst[:len(dst)+len(s2.Encode(dst[len(dst):cap(dst)], frameOf(data, frame)))]
}

// sealCompressed is seal, with compression if that pays. buffer's content is dropped.
func sealCompressed(buffer []byte, id ID, data []byte) []byte {
	sealed, sampled, frames := buffer[:0], 0, framesIn(len(data))
	for frame := min(frames, sampledFrames) / 2; frame < frames; frame += sampledFrames {
		sealed, sampled = appendFrame(sealed, data, frame), sampled+len(frameOf(data, frame))
	}
	if 2*len(sealed) >= sampled {
		return seal(sealed[:0], id, data)
	}
	sealed = sealed[:0]
	ends := make([]byte, 0, frames*frameEndSize)
	for frame := range frames {
		sealed = appendFrame(sealed, data, frame)
		ends = binary.LittleEndian.AppendUint32(ends, uint32(len(sealed)))
	}
	if len(sealed)+len(ends) >= len(data) {
		return seal(sealed[:0], id, data)
	}
	return appendSums(append(sealed, ends...), id, data)
}

// decompression is a compressed block that is being read.
type decompression struct {
	frames, ends []byte
	// data has the content of the frames that are done.
	data []byte
	done []bool
}

var decompressions = sync.Pool{New: func() any { return new(decompression) }}

// viewCompressed calls use with a compressed block whose data has the given size.
func viewCompressed(id ID, size int, sealed []byte, use func(View) error) error {
	sumsAt := len(sealed) - sumSize*pagesIn(size)
	endsAt := sumsAt - frameEndSize*framesIn(size)
	if endsAt <= 0 || sumsAt >= size || int(binary.LittleEndian.Uint32(sealed[sumsAt-frameEndSize:])) != endsAt {
		return damaged("block %d is missing or has the wrong length", id)
	}
	d := decompressions.Get().(*decompression)
	defer decompressions.Put(d)
	d.frames, d.ends, d.data = sealed[:endsAt], sealed[endsAt:sumsAt], slices.Grow(d.data[:0], size)[:size]
	d.done = append(d.done[:0], make([]bool, framesIn(size))...)
	return use(View{id: id, data: d.data, sums: sealed[sumsAt:], compressed: d})
}

// decompress fills in bytes from to to-1 of data, and reports whether their frames are well formed.
func (d *decompression) decompress(from, to int) bool {
	for frame := from / frameSize; frame < framesIn(to); frame++ {
		if d.done[frame] {
			continue
		}
		start, end := 0, int(binary.LittleEndian.Uint32(d.ends[frame*frameEndSize:]))
		if frame > 0 {
			start = int(binary.LittleEndian.Uint32(d.ends[(frame-1)*frameEndSize:]))
		}
		if start > end || end > len(d.frames) {
			return false
		}
		plain, stored := slices.Clip(frameOf(d.data, frame)), d.frames[start:end]
		if size, err := s2.DecodedLen(stored); err != nil || size != len(plain) {
			return false
		}
		if _, err := s2.Decode(plain, stored); err != nil {
			return false
		}
		d.done[frame] = true
	}
	return true
}
