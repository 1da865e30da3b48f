package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pqformat "github.com/parquet-go/parquet-go/format"
)

// The library refuses some valid files: those with a metadata key that has no value, with Hadoop's LZ4,
// or with an empty page of version 2. Nor can it decode one column's pages on several workers. This package
// therefore reads the footer and the pages, and leaves the schema and the encodings to the library.

const magic = "PAR1"

// footer is the part of Parquet's FileMetaData that reading needs. The numbers are the specification's.
type footer struct {
	Schema    []pqformat.SchemaElement `thrift:"2,required"`
	Rows      int64                    `thrift:"3,required"`
	Groups    []rowGroup               `thrift:"4,required"`
	CreatedBy string                   `thrift:"6,optional"`
}

type rowGroup struct {
	Columns []columnChunk `thrift:"1,required"`
	Rows    int64         `thrift:"3,required"`
}

type columnChunk struct {
	Place chunkPlace `thrift:"3,optional"`
}

type chunkPlace struct {
	Codec            pqformat.CompressionCodec    `thrift:"4,required"`
	PlainSize        int64                        `thrift:"6,optional"`
	Size             int64                        `thrift:"7,required"`
	DataOffset       int64                        `thrift:"9,required"`
	DictionaryOffset int64                        `thrift:"11,optional"`
	Statistics       chunkStatistics              `thrift:"12,optional"`
	PageCounts       []pqformat.PageEncodingStats `thrift:"13,optional"`
}

// chunkStatistics has plainly encoded values. The old bounds are in signed order, whatever the column's type.
type chunkStatistics struct {
	OldGreatest []byte `thrift:"1,optional"`
	OldLeast    []byte `thrift:"2,optional"`
	Distinct    int64  `thrift:"4,optional"`
	Greatest    []byte `thrift:"5,optional"`
	Least       []byte `thrift:"6,optional"`
}

func readFooter(file io.ReaderAt, size int64) (*footer, error) {
	var tail [4 + len(magic)]byte
	end := size - int64(len(tail))
	if end < int64(len(magic)) {
		return nil, errors.New("it is too short")
	}
	if _, err := file.ReadAt(tail[:], end); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case string(tail[4:]) == "PARE":
		return nil, errors.New("it is encrypted")
	case string(tail[4:]) != magic || length > end:
		return nil, errors.New("it does not end with a footer")
	}
	encoded := make([]byte, length)
	if _, err := file.ReadAt(encoded, end-length); err != nil {
		return nil, err
	}
	var f footer
	err := thrift.Unmarshal(new(thrift.CompactProtocol), encoded, &f)
	return &f, err
}

// columns is a file's schema, as the library sees it.
type columns struct {
	root *pq.Column
	// elements has an entry for each leaf.
	elements []pqformat.SchemaElement
}

// openColumns gives the library a file of the same schema and no rows.
func openColumns(schema []pqformat.SchemaElement) (*columns, error) {
	elements := slices.DeleteFunc(slices.Clone(schema[min(1, len(schema)):]), func(e pqformat.SchemaElement) bool {
		return !e.Type.Valid || e.NumChildren.V > 0
	})
	metadata := &pqformat.FileMetaData{Schema: schema}
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), metadata)
	if err != nil {
		return nil, err
	}
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(encoded)))
	content := bytes.NewReader(slices.Concat([]byte(magic), encoded, length, []byte(magic)))
	file, err := pq.OpenFile(content, content.Size(), pq.SkipPageIndex(true), pq.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	return &columns{root: file.Root(), elements: elements}, nil
}
