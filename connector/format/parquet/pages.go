package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pqformat "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// headerBytes is the size of the buffers through which pages are read. They are for the headers, as a
// longer read passes them by.
const headerBytes = 512

// pageStream gives the pages of one column chunk, decompressed. It is an io.ReaderAt for the library's
// sake, but must be read in order.
type pageStream struct {
	codec   pqformat.CompressionCodec
	size    int64
	input   *bufio.Reader
	headers *thrift.Decoder
	// pending is what is left of the current page, and lies in buffer. offset is its place in the stream.
	pending []byte
	buffer  *[]byte
	offset  int64
}

var pageBuffers = sync.Pool{New: func() any { return new([]byte) }}

func newPageStream(file *io.SectionReader, chunk chunkPlace) *pageStream {
	start := chunk.DataOffset
	if chunk.DictionaryOffset > 0 && (start == 0 || chunk.DictionaryOffset < start) {
		start = chunk.DictionaryOffset
	}
	s := &pageStream{codec: chunk.Codec, size: min(chunk.Size, file.Size())}
	s.input = bufio.NewReaderSize(io.NewSectionReader(file, start, s.size), headerBytes)
	s.headers = thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(s.input))
	return s
}

// ReadAt reads no further than the end of a page, so that only one page is held at a time.
func (s *pageStream) ReadAt(p []byte, offset int64) (int, error) {
	if offset != s.offset {
		return 0, errors.New("a column's dictionary is missing")
	}
	if len(s.pending) == 0 {
		if err := s.nextPage(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.pending)
	s.pending, s.offset = s.pending[n:], s.offset+int64(n)
	if len(s.pending) == 0 {
		pageBuffers.Put(s.buffer)
		s.pending, s.buffer = nil, nil
	}
	return n, nil
}

func (s *pageStream) nextPage() error {
	var header pqformat.PageHeader
	if err := s.headers.Decode(&header); err != nil {
		return err
	}
	if header.CompressedPageSize < 0 || int64(header.CompressedPageSize) > s.size || header.UncompressedPageSize < 0 {
		return errors.New("a page has an impossible size")
	}
	scratch := pageBuffers.Get().(*[]byte)
	defer pageBuffers.Put(scratch)
	*scratch = slices.Grow((*scratch)[:0], int(header.CompressedPageSize))
	stored := (*scratch)[:header.CompressedPageSize]
	if _, err := io.ReadFull(s.input, stored); err != nil {
		return errors.New("a page is cut short: " + err.Error())
	}
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(stored) {
		return errors.New("a page does not match its checksum")
	}

	// A page of version 2 keeps its levels uncompressed, before its values.
	codec, levels := s.codec, 0
	if v2 := header.DataPageHeaderV2; v2.Valid {
		levels = int(v2.V.RepetitionLevelsByteLength + v2.V.DefinitionLevelsByteLength)
		if v2.V.IsCompressed.Valid && !v2.V.IsCompressed.V || levels == len(stored) {
			codec = pqformat.Uncompressed
		}
	}
	if codec == pqformat.Uncompressed {
		header.UncompressedPageSize = header.CompressedPageSize
	}
	header.CompressedPageSize, header.CRC = header.UncompressedPageSize, 0
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	if err != nil {
		return err
	}
	size := len(encoded) + int(header.UncompressedPageSize)
	s.buffer = pageBuffers.Get().(*[]byte)
	*s.buffer = append(append(slices.Grow((*s.buffer)[:0], size), encoded...), stored[:levels]...)
	if err := decompress(codec, (*s.buffer)[len(*s.buffer):size], stored[levels:]); err != nil {
		return fmt.Errorf("a page cannot be decompressed: %s", err.Error())
	}
	s.pending = (*s.buffer)[:size]
	return nil
}

var errPageSize = errors.New("it is not of the size that its header gives")

// decompress fills dst exactly.
func decompress(codec pqformat.CompressionCodec, dst, src []byte) error {
	switch {
	case codec == pqformat.Lz4 && decompressHadoopLZ4(dst, src):
		return nil
	case codec == pqformat.Lz4 || codec == pqformat.Lz4Raw:
		// Early versions of Arrow wrote a bare block under the number of Hadoop's codec.
		return decompressLZ4(dst, src)
	}
	plain, err := pq.LookupCompressionCodec(codec).Decode(dst, src)
	switch {
	case err != nil:
		return err
	case len(plain) != len(dst):
		return errPageSize
	case len(dst) > 0 && &plain[0] != &dst[0]:
		copy(dst, plain)
	}
	return nil
}

func decompressLZ4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errPageSize
	}
	return err
}

// decompressHadoopLZ4 reads Hadoop's framing: runs, each of which has its plain length and then one or more
// blocks, each after its own length. The lengths take four bytes, the highest first.
func decompressHadoopLZ4(dst, src []byte) (ok bool) {
	input := bytes.NewBuffer(src)
	length := func() int {
		if input.Len() < 4 {
			return -1
		}
		return int(binary.BigEndian.Uint32(input.Next(4)))
	}
	for input.Len() > 0 {
		run := length()
		if run < 0 || run > len(dst) {
			return false
		}
		for run > 0 {
			block := length()
			if block < 0 || block > input.Len() {
				return false
			}
			n, err := lz4.UncompressBlock(input.Next(block), dst[:run])
			if err != nil {
				return false
			}
			dst, run = dst[n:], run-n
		}
	}
	return len(dst) == 0
}
