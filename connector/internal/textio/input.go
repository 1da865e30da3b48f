package textio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/streamsql/streamsql/internal/connector"
)

// ReadEncoding reads the 'encoding' option. It gives nil for UTF-8.
func ReadEncoding(options *connector.Options) encoding.Encoding {
	name := options.String("encoding", "utf-8")
	found, err := htmlindex.Get(name)
	if err != nil {
		found, err = htmlindex.Get(strings.ReplaceAll(name, "-", ""))
	}
	if err != nil {
		options.Fail("encoding", "unknown encoding '%s'", name).
			WithHint("use a name such as 'windows-1252', 'utf-16le' or 'shift_jis'")
	}
	if found == unicode.UTF8 {
		return nil
	}
	return found
}

// The first bytes of files that are not plain UTF-8.
const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
	// pzstd puts a skippable frame, which holds the four bytes of a length, before each frame.
	pzstdMagic = "\x50\x2a\x4d\x18"
	xzMagic    = "\xfd7zXZ\x00"
	utf8Mark   = "\xef\xbb\xbf"
)

// otherCompression matches the first bytes of bzip2 and of LZ4.
var otherCompression = regexp.MustCompile(`^(BZh[1-9]1AY&SY|\x04"M\x18)`)

// text is what is left of a file's bytes once they are decompressed and made UTF-8.
type text struct {
	io.Reader
	// close frees the decompressor.
	close func()
	// verbatim is set if the text is the file's own bytes.
	verbatim   bool
	compressed bool
}

// newText tells compression and byte-order marks from the first bytes.
func newText(raw *bufio.Reader, charset encoding.Encoding) (text, error) {
	t := text{close: func() {}, verbatim: true}
	switch {
	case startsWith(raw, gzipMagic):
		inflated, err := gzip.NewReader(raw)
		if err != nil {
			return t, damaged(err)
		}
		raw, t.verbatim = bufio.NewReader(decompressor{inflated}), false
	case startsWith(raw, zstdMagic), startsWith(raw, pzstdMagic):
		inflated, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		if err != nil {
			return t, damaged(err)
		}
		raw, t.verbatim, t.close = bufio.NewReader(decompressor{inflated}), false, inflated.Close
	}
	t.Reader, t.compressed = raw, !t.verbatim
	switch {
	case startsWith(raw, utf8Mark):
		_, _ = raw.Discard(len(utf8Mark)) // they are in the buffer
	case startsWith(raw, "\xff\xfe"), startsWith(raw, "\xfe\xff"):
		t.Reader, t.verbatim = newTranscoder(raw, unicode.BOMOverride(transform.Nop)), false
	case charset != nil:
		t.Reader, t.verbatim = newTranscoder(raw, charset.NewDecoder()), false
	}
	return t, nil
}

// startsWith waits for no more bytes than it takes to tell.
func startsWith(r *bufio.Reader, magic string) bool {
	for n := 1; n <= len(magic); n++ {
		if head, _ := r.Peek(n); string(head) != magic[:n] {
			return false
		}
	}
	return true
}

type decompressor struct{ io.Reader }

func (d decompressor) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a Reader returns io.EOF itself
		err = damaged(err)
	}
	return n, err
}

func damaged(err error) error {
	return errors.New("the compressed data is damaged or cut short: " + err.Error())
}

// checkIsText names what a head is, if it cannot be the start of a text format.
func checkIsText(head []byte) error {
	const telling = 16
	switch {
	case bytes.HasPrefix(head, []byte("PAR1\x15")):
		return errors.New("this is a Parquet file; set 'format' = 'parquet'")
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return errors.New("this is a workbook or a zip archive, not text; save the sheet as CSV, or unpack it")
	case otherCompression.Match(head[:min(len(head), telling)]), bytes.HasPrefix(head, []byte(xzMagic)):
		return errors.New("this is compressed in a way that cannot be read; unpack it, or use gzip or Zstandard")
	case bytes.HasPrefix(head, []byte("Obj\x01")):
		return errors.New("this is an Avro file, which cannot be read; convert it to Parquet or JSON")
	case bytes.Count(head[:min(len(head), telling)], []byte{0}) >= max(min(len(head), telling)/3, 2):
		return errors.New("this is not UTF-8 text; if it is UTF-16, set 'encoding' = 'utf-16le' or 'utf-16be'")
	default:
		return nil
	}
}

// finite is an input that is all there.
type finite struct {
	text
	file io.Closer
}

func (finite) Wait(context.Context) error { return nil }

func (f finite) Close() error {
	f.close()
	return f.file.Close()
}

// seekable is a finite input whose text is the file's own bytes.
type seekable struct {
	finite
	file   io.ReadSeeker
	buffer *bufio.Reader
}

// Seek supports only io.SeekCurrent.
func (s seekable) Seek(offset int64, whence int) (int64, error) {
	offset -= int64(s.buffer.Buffered())
	s.buffer.Reset(s.file)
	return s.file.Seek(offset, whence)
}

// Finite returns the text of a file that is all there, and takes over closing it.
func Finite(file io.ReadSeekCloser, charset encoding.Encoding) (Input, error) {
	buffer := bufio.NewReader(file)
	t, err := newText(buffer, charset)
	switch {
	case err != nil:
		return nil, errors.Join(err, file.Close())
	case t.verbatim:
		return seekable{finite: finite{t, file}, file: file, buffer: buffer}, nil
	default:
		return finite{t, file}, nil
	}
}
