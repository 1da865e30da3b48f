package vector

import (
	"encoding/binary"
	"math"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// AppendRow encodes row i of columns compactly and exactly; the bytes have no useful order.
//
// Rows are stored, so changing the encoding changes the storage format. A value starts with a
// header: 0 for NULL, the length plus one for bytes and collections (a uvarint), otherwise 1. Then
// come a varint, a little-endian float, a decimal's high varint and low uvarint, the bytes, a ROW's
// fields, or a collection's entries.
func AppendRow(dst []byte, columns []*Vector, i int) []byte {
	for _, v := range columns {
		if v.IsNull(i) {
			dst = append(dst, 0)
			continue
		}
		switch v.Storage {
		case types.StoreInt:
			dst = binary.AppendVarint(append(dst, 1), v.Ints[i])
		case types.StoreFloat:
			dst = binary.LittleEndian.AppendUint64(append(dst, 1), math.Float64bits(v.Floats[i]))
		case types.StoreDecimal:
			dst = binary.AppendUvarint(binary.AppendVarint(append(dst, 1), v.Decimals[i].Hi), v.Decimals[i].Lo)
		case types.StoreBytes:
			value := v.Bytes(i)
			dst = append(binary.AppendUvarint(dst, uint64(len(value))+1), value...)
		case types.StoreRow:
			dst = AppendRow(append(dst, 1), v.Fields, i)
		case types.StoreList:
			entry, end := v.Entries(i)
			for dst = binary.AppendUvarint(dst, uint64(end-entry)+1); entry < end; entry++ {
				dst = AppendRow(dst, v.Fields, entry)
			}
		}
	}
	return dst
}

// DecodeRow appends to each column the value that AppendRow encoded, and returns the bytes after the row.
func DecodeRow(columns []*Vector, row []byte) []byte {
	for _, v := range columns {
		header, width := uint64(row[0]), 1
		if header >= 0x80 {
			header, width = binary.Uvarint(row)
		}
		row = row[width:]
		if header == 0 {
			v.AppendNull()
			continue
		}
		switch v.Storage {
		case types.StoreInt:
			value, width := binary.Varint(row)
			v.AppendInt(value)
			row = row[width:]
		case types.StoreFloat:
			v.AppendFloat(math.Float64frombits(binary.LittleEndian.Uint64(row)))
			row = row[8:]
		case types.StoreDecimal:
			hi, hiWidth := binary.Varint(row)
			lo, loWidth := binary.Uvarint(row[hiWidth:])
			v.AppendDecimal(decimal.Int128{Hi: hi, Lo: lo})
			row = row[hiWidth+loWidth:]
		case types.StoreBytes:
			v.AppendBytes(row[:header-1])
			row = row[header-1:]
		case types.StoreRow:
			v.markPresent()
			row = DecodeRow(v.Fields, row)
		case types.StoreList:
			for range header - 1 {
				row = DecodeRow(v.Fields, row)
			}
			v.EndList()
		}
	}
	return row
}
