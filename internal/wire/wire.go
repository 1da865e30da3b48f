// Package wire writes and reads the small records of the storage format: a sequence of varints
// and of byte strings, each after its length.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is a record that ends early. Records are checksummed, so it means that the record
// was written by another kind of store.
var ErrMalformed = errors.New("a stored record is malformed")

// AppendInt adds a number that is not negative.
func AppendInt[T ~int | ~int64 | ~uint32 | ~uint64](dst []byte, n T) []byte {
	return binary.AppendUvarint(dst, uint64(n))
}

// AppendSigned adds a number of either sign, which Reader.Signed reads.
func AppendSigned(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

// AppendBytes adds a byte string.
func AppendBytes[T ~[]byte | ~string](dst []byte, value T) []byte {
	return append(AppendInt(dst, len(value)), value...)
}

// AppendBool adds a flag.
func AppendBool(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Reader takes a record apart. After an error it returns zeros.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads record, without copying it.
func NewReader(record []byte) *Reader { return &Reader{rest: record} }

// Reset starts on another record.
func (r *Reader) Reset(record []byte) { *r = Reader{rest: record} }

// More reports whether anything is left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Rest returns what is left, without reading it.
func (r *Reader) Rest() []byte { return r.rest }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Uint reads a number.
func (r *Reader) Uint() uint64 {
	n, width := binary.Uvarint(r.rest)
	if width <= 0 {
		r.rest, r.err = nil, ErrMalformed
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

// Int reads a number that is not negative.
func (r *Reader) Int() int64 { return int64(r.Uint()) }

// Signed reads a number that AppendSigned wrote.
func (r *Reader) Signed() int64 {
	zigzag := r.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Bool reads a flag.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Count reads the number of the items that follow, each of at least one byte.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.rest, r.err = nil, ErrMalformed
		return 0
	}
	return int(n)
}

// Bytes reads a byte string, which shares the record's memory.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }

// Take reads the next n bytes, which share the record's memory.
func (r *Reader) Take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.err = nil, ErrMalformed
		return nil
	}
	value := r.rest[:n:n]
	r.rest = r.rest[n:]
	return value
}
