package filesystem

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/streamsql/streamsql/connector/format/parquet"
	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/types"
)

// editFooter changes the metadata of a.parquet, and then its encoding.
func editFooter(t *testing.T, edit func(*pqformat.FileMetaData), oldAndNew ...string) {
	whole := must(os.ReadFile("a.parquet"))
	start := len(whole) - 8 - int(binary.LittleEndian.Uint32(whole[len(whole)-8:]))
	var metadata pqformat.FileMetaData
	succeed(t, thrift.Unmarshal(new(thrift.CompactProtocol), whole[start:len(whole)-8], &metadata))
	edit(&metadata)
	encoded := must(thrift.Marshal(new(thrift.CompactProtocol), &metadata))
	footer := strings.NewReplacer(oldAndNew...).Replace(string(encoded))
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(footer)))
	succeed(t, os.WriteFile("a.parquet", slices.Concat(whole[:start], []byte(footer), length, []byte("PAR1")), 0o666))
}

func readInferred(t *testing.T) []string {
	c := connect(t, "a.parquet")
	fields := must(c.Infer(t.Context(), 64<<20)).Fields
	return append([]string{strings.ReplaceAll(types.Row(fields...).String(), "`", "")}, readAll(t, c, fields)...)
}

// testCodec compresses pages in a way that the library does not.
type testCodec struct {
	code   pqformat.CompressionCodec
	encode func(plain []byte) []byte
}

func (c testCodec) String() string                              { return c.code.String() }
func (c testCodec) CompressionCodec() pqformat.CompressionCodec { return c.code }
func (c testCodec) Encode(_, src []byte) ([]byte, error)        { return c.encode(src), nil }
func (testCodec) Decode(_, _ []byte) ([]byte, error)            { return nil, io.ErrNoProgress }

func TestParquetCompressionOfOtherWriters(t *testing.T) {
	type row struct {
		N    int64  `parquet:"n"`
		None *int32 `parquet:"none"`
	}
	bareLZ4 := func(plain []byte) []byte { return must(pq.Lz4Raw.Encode(nil, plain)) }
	hadoopLZ4 := func(plain []byte) (framed []byte) {
		for run := range slices.Chunk(plain, 12) {
			framed = binary.BigEndian.AppendUint32(framed, uint32(len(run)))
			for block := range slices.Chunk(run, 8) {
				framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(bareLZ4(block)))), bareLZ4(block)...)
			}
		}
		return framed
	}
	nothingForNoValues := func(plain []byte) []byte {
		if len(plain) == 0 {
			return nil
		}
		return must(pq.Snappy.Encode(nil, plain))
	}
	inFolder(t)
	for _, codec := range []testCodec{
		{pqformat.Lz4, hadoopLZ4}, {pqformat.Lz4, bareLZ4}, {pqformat.Snappy, nothingForNoValues},
	} {
		for version := 1; version <= 2; version++ {
			rows := []row{{N: 1}, {N: -2}, {N: 3}}
			succeed(t, pq.WriteFile("a.parquet", rows, pq.Compression(codec), pq.DataPageVersion(version)))
			expect(t, readInferred(t), "ROW<n BIGINT, none INT>", "1|NULL", "-2|NULL", "3|NULL")
		}
	}
}

func TestParquetRareTypesAndMetadata(t *testing.T) {
	type row struct {
		Half [2]byte  `parquet:"half"`
		Wide [32]byte `parquet:"wide"`
	}
	minusOne := [32]byte(bytes.Repeat([]byte{0xff}, 32))
	inFolder(t)
	succeed(t, pq.WriteFile("a.parquet",
		[]row{{[2]byte{0, 0x3e}, minusOne}, {[2]byte{0xff, 0xfb}, [32]byte{15: 1}}, {Half: [2]byte{0, 0x7c}}}))
	editFooter(t, func(m *pqformat.FileMetaData) {
		m.Schema[1].LogicalType.Value = &pqformat.Float16Type{}
		m.Schema[2].LogicalType.Value = &pqformat.DecimalType{Precision: 76, Scale: 38}
		m.RowGroups[0].Columns[0].MetaData.KeyValueMetadata = []pqformat.KeyValue{{Key: "flag", Value: "cut"}}
	}, "flag\x18\x03cut", "flag") // a key with no value
	zeros := strings.Repeat("0", 37)
	expect(t, readInferred(t), "ROW<half FLOAT, wide STRING>",
		"1.5|-0."+zeros+"1", "-65504|3.40282366920938463463374607431768211456", "Infinity|0."+zeros+"0")
	expect(t, readAll(t, connect(t, "a.parquet"), connectortest.Fields("wide", types.Decimal(5, 2))), "0.00", "3.40",
		"0.00")
}

func TestParquetInt96IsAnInstant(t *testing.T) {
	type row struct {
		At deprecated.Int96 `parquet:"at"`
	}
	inFolder(t)
	succeed(t, pq.WriteFile("a.parquet", []row{{deprecated.Int96{1e9, 0, 2440589}}}))
	read := func(as types.Type, options ...string) []string {
		fields := connectortest.Fields("at", as)
		request := connectortest.Request(fields)
		request.TimeZone = time.FixedZone("Tokyo", 9*3600)
		return readFrom(t, partitionsOf(t, connect(t, "a.parquet", options...), request)[0], fields, nil)
	}
	expect(t, read(types.TimestampLTZ(0)), "1970-01-02 00:00:01") // spelt in UTC
	expect(t, read(types.Timestamp(0)), "1970-01-02 00:00:01")
	expect(t, read(types.Timestamp(0), "parquet.utc-timezone=true"), "1970-01-02 00:00:01")
	expect(t, read(types.Timestamp(0), "parquet.utc-timezone=false"), "1970-01-02 09:00:01")
	for _, day := range []uint32{0, 6_000_000, 2440588 + 213503982} { // the last overflows to near 1970
		succeed(t, pq.WriteFile("a.parquet", []row{{deprecated.Int96{0, 0, day}}}))
		expect(t, read(types.Timestamp(6)), "error: ...outside the years 0000 to 9999")
	}
}

func TestParquetSinkRefusesMoreColumnsThanFit(t *testing.T) {
	fields := make([]types.Field, 10_000)
	for i := range fields {
		fields[i] = types.Field{Name: "c" + strconv.Itoa(i), Type: types.Int}
	}
	request := writeRequest(fields)
	request.MemoryLimit = 64 << 20
	_, err := parquet.ReadStyle(connectortest.Options()).NewWriter(io.Discard, request)
	if err == nil || !strings.Contains(err.Error(), "--memory") {
		t.Errorf("got %v", err)
	}
}
