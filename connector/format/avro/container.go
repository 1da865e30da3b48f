package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro/ocf"
)

// A container file is a header with the schema and a random marker, and then blocks. A block is a count of records,
// their bytes, compressed, and the marker. The library's reader gives only decoded records, one at a time, so the
// blocks are found here, and are then decoded on all workers.

// Magic is how a container file starts.
const Magic = "Obj\x01"

const (
	markerBytes     = 16
	mostHeaderBytes = 16 << 20
	schemaKey       = "avro.schema"
	codecKey        = "avro.codec"
)

// container reads a file's blocks in order.
type container struct {
	input *bufio.Reader
	// at is how many of the file's size bytes have been read.
	at, size int64
	// mostBytes bounds a block, before and after it is decompressed.
	mostBytes int64

	schema       *schema
	marker       [markerBytes]byte
	decompressor ocf.BoundedDecompressor
}

type block struct {
	// at is where the block starts in its file.
	at      int64
	records int64
	stored  []byte
}

var errCutShort = errors.New("the file is cut short")

func openContainer(file io.Reader, size, memoryLimit int64) (*container, error) {
	const greatestBlock = 1 << 30
	c := &container{input: bufio.NewReaderSize(file, 16<<10), size: size, mostBytes: greatestBlock}
	if memoryLimit > 0 {
		c.mostBytes = min(memoryLimit/8, greatestBlock)
	}
	if magic, err := c.take(int64(len(Magic))); err != nil && !errors.Is(err, errCutShort) {
		return nil, err
	} else if string(magic) != Magic {
		return nil, errors.New("this is not an Avro container file")
	}
	metadata, err := c.readMetadata()
	if err != nil {
		return nil, err
	}
	marker, err := c.take(markerBytes)
	if err != nil {
		return nil, err
	}
	c.marker = [markerBytes]byte(marker)
	c.decompressor, err = newDecompressor(metadata[codecKey])
	if err != nil {
		return nil, err
	}
	c.schema, err = parseSchema(metadata[schemaKey])
	return c, err
}

// ReadByte lets a container be read by binary.ReadVarint.
func (c *container) ReadByte() (byte, error) {
	c.at++
	return c.input.ReadByte()
}

func (c *container) long() (int64, error) {
	n, err := binary.ReadVarint(c)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	return n, err
}

func (c *container) take(size int64) ([]byte, error) {
	if size < 0 || size > c.size-c.at {
		return nil, errCutShort
	}
	data := make([]byte, size)
	c.at += size
	_, err := io.ReadFull(c.input, data)
	return data, err
}

// sized reads a length of at most limit, and so many bytes.
func (c *container) sized(limit int64, tooLong error) ([]byte, error) {
	size, err := c.long()
	switch {
	case err != nil:
		return nil, err
	case size > limit && size <= c.size-c.at:
		return nil, tooLong
	default:
		return c.take(size)
	}
}

var errLongHeader = fmt.Errorf("its header has more than %d bytes, which is the limit", mostHeaderBytes)

func (c *container) readMetadata() (map[string]string, error) {
	metadata := map[string]string{}
	for {
		count, err := c.long()
		if err == nil && count < 0 {
			count = -count
			_, err = c.long()
		}
		if err != nil || count == 0 {
			return metadata, err
		}
		for range count {
			key, err := c.sized(mostHeaderBytes-c.at, errLongHeader)
			if err != nil {
				return nil, err
			}
			value, err := c.sized(mostHeaderBytes-c.at, errLongHeader)
			if err != nil {
				return nil, err
			}
			if string(key) == schemaKey || string(key) == codecKey {
				metadata[string(key)] = string(value)
			}
		}
	}
}

var errLongBlock = errors.New("it takes more than an eighth of --memory")

// next returns the next block, or io.EOF.
func (c *container) next() (b block, err error) {
	if c.at >= c.size {
		return b, io.EOF
	}
	b.at = c.at
	b.records, err = c.long()
	if err == nil {
		b.stored, err = c.sized(c.mostBytes, errLongBlock)
	}
	var marker []byte
	if err == nil {
		marker, err = c.take(markerBytes)
	}
	if err == nil && (b.records < 0 || !bytes.Equal(marker, c.marker[:])) {
		err = errors.New("the file is damaged, or is several files joined end to end")
	}
	return b, b.fault(err)
}

func (b block) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the block at byte %d: %w", b.at, err)
}

// contents returns the bytes of a block's records. It is safe for concurrent use.
func (c *container) contents(b block) ([]byte, error) {
	data, err := b.stored, error(nil)
	if c.decompressor != nil {
		data, err = c.decompressor.DecompressBounded(data, c.mostBytes)
	}
	switch {
	case err != nil:
		return nil, b.fault(fmt.Errorf("it is damaged, or %w: %w", errLongBlock, err))
	case b.records > int64(len(data))+emptyEntries:
		return nil, b.fault(fmt.Errorf("it is said to have %d records in %d bytes", b.records, len(data)))
	default:
		return data, nil
	}
}

// newCodec returns nil for "null".
func newCodec(name string) (ocf.Codec, error) {
	switch name {
	case "null", "":
		return nil, nil
	case "deflate":
		return ocf.DeflateCodec(flate.DefaultCompression), nil
	case "snappy":
		return ocf.SnappyCodec(), nil
	case "zstandard":
		return ocf.ZstdCodec(nil, []zstd.DOption{zstd.WithDecoderConcurrency(0)})
	default:
		return nil, fmt.Errorf("the codec %.40q is not supported; null, deflate, snappy and zstandard are, "+
			"and bzip2 is read", name)
	}
}

func newDecompressor(name string) (ocf.BoundedDecompressor, error) {
	if name == "bzip2" {
		return bzip2Decompressor{}, nil
	}
	codec, err := newCodec(name)
	decompressor, _ := codec.(ocf.BoundedDecompressor)
	return decompressor, err
}

type bzip2Decompressor struct{}

func (bzip2Decompressor) DecompressBounded(stored []byte, most int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(bzip2.NewReader(bytes.NewReader(stored)), most+1))
	if int64(len(data)) > most {
		return nil, fmt.Errorf("it has more than %d bytes", most)
	}
	return data, err
}
