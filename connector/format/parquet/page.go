package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"sync"
	"sync/atomic"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/encoding/rle"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// page is a data page or a dictionary. The pieces that have rows in it share it: the first to need its content
// reads and decodes it, and if none does it is never read.
type page struct {
	pager  *pager
	header pqformat.PageHeader
	codec  pqformat.CompressionCodec
	offset int64 // of what follows the header
	// entries counts values and NULLs.
	entries  int
	encoding pqformat.Encoding
	// dictionary is set if the page holds indexes into one.
	dictionary *page

	users   atomic.Int32
	loading sync.Once
	err     error
	*content

	// verdicts has, for a dictionary, whether NULL and then each value passes a filter, as 0 or 1.
	mu       sync.Mutex
	verdicts map[*connector.Filter][]uint8
}

// content is a decoded page. Its memory is used again, so whatever leaves a piece is copied out of it.
type content struct {
	// values are the page's that are not NULL, or its dictionary's.
	values *vector.Vector
	// indexes has each entry's place in values, or vector.NullRow. It is nil if that is the entry's own place.
	indexes                  []int32
	definitions, repetitions []byte

	plain, decoded []byte
	offsets        []uint32
	integers       []int64
	places         []int32
}

func (p *page) hold() *page {
	p.users.Add(1)
	return p
}

// release may be called on nil.
func (p *page) release() {
	if p == nil || p.users.Add(-1) > 0 {
		return
	}
	if p.content != nil {
		p.pager.spare(p).put(p.content)
	}
	p.dictionary.release()
}

// load makes the content ready. Any leaf of the page's column will do.
func (p *page) load(l *leaf) error {
	p.loading.Do(func() {
		defer guard("", &p.err)
		var reused bool
		p.content, reused = p.pager.spare(p).get()
		if !reused {
			p.content = &content{}
		}
		p.err = p.decode(l)
	})
	return p.err
}

var storedBuffers = sync.Pool{New: func() any { return new([]byte) }}

// read returns the page's bytes, decompressed.
func (p *page) read() ([]byte, error) {
	// The library unpacks bits fastest if it may read a little past their end.
	const padding = 64
	scratch := storedBuffers.Get().(*[]byte)
	defer storedBuffers.Put(scratch)
	stored := resize(scratch, int(p.header.CompressedPageSize))
	if n, err := p.pager.file.ReadAt(stored, p.offset); n < len(stored) {
		return nil, fmt.Errorf("a page is cut short: %s", err.Error())
	}
	if p.header.CRC != 0 && uint32(p.header.CRC) != crc32.ChecksumIEEE(stored) {
		return nil, errors.New("a page does not match its checksum")
	}
	// A page of version 2 keeps its levels uncompressed, before its values.
	codec, levels, size := p.codec, 0, int(p.header.UncompressedPageSize)
	if v2 := p.header.DataPageHeaderV2; v2.Valid {
		levels = int(v2.V.RepetitionLevelsByteLength + v2.V.DefinitionLevelsByteLength)
		if v2.V.IsCompressed.Valid && !v2.V.IsCompressed.V || levels == len(stored) {
			codec = pqformat.Uncompressed
		}
	}
	if codec == pqformat.Uncompressed {
		size = len(stored)
	}
	plain := resize(&p.plain, size+padding)[:size]
	copy(plain, stored[:levels])
	if err := decompress(codec, plain[levels:], stored[levels:]); err != nil {
		return nil, fmt.Errorf("a page cannot be decompressed: %s", err.Error())
	}
	return plain, nil
}

func (p *page) decode(l *leaf) error {
	data, err := p.read()
	if err != nil {
		return err
	}
	present, level := p.entries, byte(l.column.MaxDefinitionLevel())
	if p.header.Type != pqformat.DictionaryPage && level > 0 {
		data, err = p.decodeLevels(l.column, data)
		if err != nil {
			return err
		}
		present = bytes.Count(p.definitions, []byte{level})
	}
	if p.dictionary != nil {
		err = p.decodeIndexes(l, data, present)
	} else {
		err = p.decodeValues(l, data, present)
	}
	if err == nil && present < p.entries {
		p.spreadOverEntries(level, present)
	}
	return err
}

// decodeLevels returns the bytes after the levels.
func (p *page) decodeLevels(column *pq.Column, data []byte) (_ []byte, err error) {
	v1, v2 := p.header.DataPageHeader.V, p.header.DataPageHeaderV2
	for _, kind := range []struct {
		levels   *[]byte
		greatest int
		encoding pqformat.Encoding
		length   int32
	}{
		{&p.repetitions, column.MaxRepetitionLevel(), v1.RepetitionLevelEncoding, v2.V.RepetitionLevelsByteLength},
		{&p.definitions, column.MaxDefinitionLevel(), v1.DefinitionLevelEncoding, v2.V.DefinitionLevelsByteLength},
	} {
		width, length := bits.Len(uint(kind.greatest)), int(kind.length)
		decode := (&rle.Encoding{BitWidth: width}).DecodeLevels
		switch {
		case v2.Valid || width == 0:
		case kind.encoding == pqformat.BitPacked:
			decode, length = (&bitpacked.Encoding{BitWidth: width}).DecodeLevels, (p.entries*width+7)/8
		default:
			length, data = int(binary.LittleEndian.Uint32(data)), data[4:]
		}
		encoded := data[:length]
		data = data[length:]
		if width == 0 {
			continue
		}
		*kind.levels, err = decode(*kind.levels, encoded)
		if err != nil || len(*kind.levels) < p.entries {
			return nil, fmt.Errorf("the levels of column %s are damaged", column.Name())
		}
		*kind.levels = (*kind.levels)[:p.entries]
	}
	return data, nil
}

func (p *page) decodeIndexes(l *leaf, data []byte, present int) (err error) {
	if err := p.dictionary.load(l); err != nil {
		return err
	}
	// Indexes are unpacked eight at a time. No more room is made than the data could fill without runs.
	resize(&p.places, min(present, 8*len(data))+8)
	p.places, err = pq.RLEDictionary.DecodeInt32(p.places, data)
	if missing := present - len(p.places); missing > 0 { // some writers leave out the last zeros
		p.places = append(p.places, make([]int32, missing)...)
	}
	p.values, p.indexes = p.dictionary.values, p.places[:present]
	return err
}

func (p *page) decodeValues(l *leaf, data []byte, present int) error {
	p.indexes = nil
	kind, encoding := l.column.Type(), pq.LookupEncoding(p.encoding)
	room := data
	if !encoding.CanDecodeInPlace() {
		room = resize(&p.decoded, kind.EstimateDecodeSize(present, data, encoding))
	}
	if kind.Kind() == pq.ByteArray {
		resize(&p.offsets, min(present, len(data))+1)
	}
	decoded, err := kind.NewValues(room[:0], p.offsets[:0]), error(nil)
	if present > 0 {
		decoded, err = kind.Decode(decoded, data, encoding)
	}
	if err == nil {
		p.values, err = l.decode(decoded, present, &p.integers)
	}
	if err == nil && p.header.Type == pqformat.DictionaryPage && p.values.Storage == types.StoreBytes {
		// Short values are copied fastest if some bytes follow them.
		p.values.Data = append(p.values.Data, make([]byte, 16)...)
	}
	if err == nil && p.values.Len() < present {
		err = fmt.Errorf("a page of column %s has fewer values than it says", l.column.Name())
	}
	return err
}

// spreadOverEntries gives the NULLs their indexes too. It works from the end, so as to do it in place.
func (p *page) spreadOverEntries(presentLevel byte, present int) {
	dense := p.indexes == nil
	p.places = append(p.places[:len(p.indexes)], make([]int32, p.entries-len(p.indexes))...)
	for entry := p.entries - 1; entry >= 0; entry-- {
		index := vector.NullRow
		if p.definitions[entry] == presentLevel {
			present--
			index = int32(present)
			if !dense {
				index = p.places[present]
			}
		}
		p.places[entry] = index
	}
	p.indexes = p.places
}

// freeList keeps things for use again. Unlike a sync.Pool's, its content goes when its reader does, and no sooner.
type freeList[T any] struct {
	mu    sync.Mutex
	items []T
}

func (f *freeList[T]) get() (item T, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := len(f.items) - 1
	if last < 0 {
		return item, false
	}
	item, f.items = f.items[last], f.items[:last]
	return item, true
}

func (f *freeList[T]) put(item T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.items = append(f.items, item)
}
