package pgvalue

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/vector"
)

const spaces = pgtypes.Spaces

// appendTextArray writes {1,NULL,"a b"}. The encoder is that of the elements.
func (e *Encoder) appendTextArray(dst []byte, v *vector.Vector, row int) []byte {
	dst = append(dst, '{')
	first, end := v.Entries(row)
	for i := first; i < end; i++ {
		if i > first {
			dst = append(dst, ',')
		}
		if v.Fields[0].IsNull(i) {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = e.Append(dst, v.Fields[0], i)
		if element := dst[start:]; len(element) == 0 || pgtypes.IsNullWord(element) ||
			bytes.ContainsAny(element, `{},"\`+spaces) {
			dst = appendQuoted(dst[:start], slices.Clone(element))
		}
	}
	return append(dst, '}')
}

func appendQuoted(dst, element []byte) []byte {
	dst = append(dst, '"')
	for _, b := range element {
		if b == '"' || b == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return append(dst, '"')
}

// appendBinaryArray writes the number of dimensions, whether any element is NULL, their type, the length and
// lower bound of each dimension, and the elements.
func (e *Encoder) appendBinaryArray(dst []byte, v *vector.Vector, row int) []byte {
	first, end := v.Entries(row)
	header := []uint32{0, 0, uint32(pgtypes.Of(e.t))}
	if nulls := v.Fields[0].Nulls; nulls != nil && slices.Contains(nulls[first:end], true) {
		header[1] = 1
	}
	if end > first {
		header = append(header, uint32(end-first), 1)
		header[0] = 1
	}
	for _, field := range header {
		dst = binary.BigEndian.AppendUint32(dst, field)
	}
	for i := first; i < end; i++ {
		dst = e.AppendSized(dst, v.Fields[0], i)
	}
	return dst
}

// appendVector writes an int2vector or an oidvector. As text that is 1 2 3, and otherwise an array from 0.
func (e *Encoder) appendVector(dst []byte, v *vector.Vector, row int) []byte {
	const lowerBoundAt = 16
	start := len(dst)
	first, end := v.Entries(row)
	if e.format == Binary {
		dst = e.appendBinaryArray(dst, v, row)
		if end > first {
			binary.BigEndian.PutUint32(dst[start+lowerBoundAt:], 0)
		}
		return dst
	}
	for i := first; i < end; i++ {
		if i > first {
			dst = append(dst, ' ')
		}
		dst = e.Append(dst, v.Fields[0], i)
	}
	return dst
}

// splitArray returns the elements of an array, with nil for NULL.
func splitArray(data []byte, format Format) ([][]byte, error) {
	if format == Binary {
		return splitBinaryArray(data)
	}
	return pgtypes.SplitArray(data)
}

func splitBinaryArray(data []byte) (elements [][]byte, err error) {
	const headerBytes, dimensionBytes = 12, 8
	order := binary.BigEndian
	switch {
	case len(data) >= headerBytes && order.Uint32(data) == 0:
		return nil, nil
	case len(data) < headerBytes+dimensionBytes:
		return nil, errBinary
	case order.Uint32(data) > 1:
		return nil, pgtypes.ErrDimensions
	}
	oid, count := pgtypes.OID(order.Uint32(data[8:])), order.Uint32(data[headerBytes:])
	rest := data[headerBytes+dimensionBytes:]
	for range count {
		var element []byte
		var ok bool
		element, rest, ok = CutSized(rest)
		if !ok {
			return nil, errBinary
		}
		elements = append(elements, plainly(element, oid))
	}
	if len(rest) > 0 {
		return nil, errBinary
	}
	return elements, nil
}

// CutSized reads what AppendSized writes, if all of it is there. A NULL is nil.
func CutSized(data []byte) (value, rest []byte, ok bool) {
	if len(data) < 4 {
		return nil, nil, false
	}
	size, rest := int(int32(binary.BigEndian.Uint32(data))), data[4:]
	switch {
	case size < 0:
		return nil, rest, true
	case size > len(rest):
		return nil, nil, false
	default:
		return rest[:size], rest[size:], true
	}
}
