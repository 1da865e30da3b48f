package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pqformat "github.com/parquet-go/parquet-go/format"
)

// headerBytes is read at a time in search of a page's header.
const headerBytes = 512

// pager walks one column's pages, a row group at a time, and says which entries hold each run of rows. It reads
// only their headers, unless the column is repeated: then only its levels tell where a row starts.
type pager struct {
	file io.ReaderAt
	// leaf is the pager's own, for loading pages.
	leaf  *leaf
	chunk chunkPlace
	rows  int64
	// at is where the next header is, and end where the chunk ends.
	at, end int64
	input   *bufio.Reader
	// next is the first entry of current that has not been handed out.
	dictionary, current *page
	next                int

	spareData, spareDictionaries freeList[*content]
	// rowBytes is the size of a row among those last taken, or 0.
	rowBytes atomic.Int64
}

// span is a page's entries from from to to-1. It holds the page.
type span struct {
	*page
	from, to int
}

func newPager(file io.ReaderAt, l *leaf) *pager {
	return &pager{file: file, leaf: l, input: bufio.NewReaderSize(nil, headerBytes)}
}

// spare keeps the two kinds of page apart, as their buffers differ in size.
func (p *pager) spare(of *page) *freeList[*content] {
	if of.header.Type == pqformat.DictionaryPage {
		return &p.spareDictionaries
	}
	return &p.spareData
}

func (p *pager) start(group rowGroup) {
	p.dictionary.release()
	p.current.release()
	p.dictionary, p.current, p.next = nil, nil, 0
	p.chunk, p.rows = group.Columns[p.leaf.column.Index()].Place, group.Rows
	p.at = p.chunk.DataOffset
	if p.chunk.DictionaryOffset > 0 && (p.at == 0 || p.chunk.DictionaryOffset < p.at) {
		p.at = p.chunk.DictionaryOffset
	}
	p.end = p.at + p.chunk.Size
}

// width estimates the bytes that a row takes in a vector.
func (p *pager) width() int64 {
	if seen := p.rowBytes.Load(); seen > 0 {
		return seen
	}
	width := p.chunk.PlainSize / max(p.rows, 1)
	if p.dictionary != nil {
		width = max(width, int64(p.dictionary.header.UncompressedPageSize)/int64(max(p.dictionary.entries, 1)))
	}
	return max(width, 8)
}

// advance returns the entries of the next rows.
func (p *pager) advance(rows int) (spans []span, err error) {
	repeated := p.leaf.column.MaxRepetitionLevel() > 0
	// The last row of a list may go on in the next page.
	for rows > 0 || repeated && p.isSpent() {
		switch err := p.fill(); {
		case errors.Is(err, io.EOF) && rows == 0:
			return spans, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("column %s has fewer rows than the file says", p.leaf.column.Name())
		case err != nil:
			return nil, err
		}
		from := p.next
		if !repeated {
			p.next = min(from+rows, p.current.entries)
			rows -= p.next - from
		} else if err := p.current.load(p.leaf); err != nil {
			return nil, err
		}
		for ; repeated && !p.isSpent() && (rows > 0 || p.current.repetitions[p.next] > 0); p.next++ {
			if p.current.repetitions[p.next] == 0 {
				rows--
			}
		}
		spans = append(spans, span{p.current.hold(), from, p.next})
	}
	return spans, nil
}

func releaseAll(spans []span) {
	for _, s := range spans {
		s.release()
	}
}

func (p *pager) isSpent() bool { return p.current == nil || p.next == p.current.entries }

// fill moves to a page that has entries left, or returns io.EOF.
func (p *pager) fill() error {
	for p.isSpent() {
		next, err := p.readHeader()
		if err != nil {
			return err
		}
		indexed := usesDictionary(next.encoding)
		switch {
		case next.header.Type == pqformat.IndexPage:
			continue
		case next.header.Type == pqformat.DictionaryPage:
			p.dictionary, next.encoding = next.hold(), pqformat.Plain
			continue
		case indexed && p.dictionary == nil:
			return errors.New("a column's dictionary is missing")
		case indexed:
			next.dictionary = p.dictionary.hold()
		}
		p.current.release()
		p.current, p.next = next.hold(), 0
	}
	return nil
}

func (p *pager) readHeader() (*page, error) {
	if p.at >= p.end {
		return nil, io.EOF
	}
	rest, next := io.NewSectionReader(p.file, p.at, p.end-p.at), &page{pager: p, codec: p.chunk.Codec}
	p.input.Reset(rest)
	header := &next.header
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(p.input)).Decode(header); err != nil {
		return nil, fmt.Errorf("a page's header is damaged: %s", err.Error())
	}
	read, _ := rest.Seek(0, io.SeekCurrent) // this only asks
	next.offset = p.at + read - int64(p.input.Buffered())
	p.at = next.offset + int64(header.CompressedPageSize)
	switch v1, v2 := header.DataPageHeader.V, header.DataPageHeaderV2.V; header.Type {
	case pqformat.DictionaryPage:
		next.entries = int(header.DictionaryPageHeader.V.NumValues)
	case pqformat.DataPageV2:
		next.entries, next.encoding = int(v2.NumValues), v2.Encoding
	default:
		next.entries, next.encoding = int(v1.NumValues), v1.Encoding
	}
	if header.CompressedPageSize < 0 || header.UncompressedPageSize < 0 || next.entries < 0 ||
		int64(header.CompressedPageSize) > p.chunk.Size {
		return nil, errors.New("a page has an impossible size")
	}
	return next, nil
}

func usesDictionary(encoding pqformat.Encoding) bool {
	//nolint:staticcheck // no longer written, but older files have it
	return encoding == pqformat.PlainDictionary || encoding == pqformat.RLEDictionary
}
