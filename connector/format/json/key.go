package json

import (
	"bytes"
	"fmt"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func (f plain) KeyEncoder(fields []types.Field) format.Encoder {
	s := f.style
	s.Spelling = format.Spelling{Zone: time.UTC, Portable: true, AsFlink: true, ShortDecimals: !f.plainDecimals}
	return keyEncoder{newEncoder(s, fields, false)}
}

// keyEncoder escapes text as Jackson, Flink's JSON library, does: \b and \f by name, other control
// characters in capital hexadecimal digits, and a character past U+FFFF as a surrogate pair.
type keyEncoder struct{ format.Encoder }

func (e keyEncoder) AppendRow(dst []byte, rows *vector.Batch, row int) []byte {
	start := len(dst)
	dst = e.Encoder.AppendRow(dst, rows, row)
	end := len(dst)
	if !bytes.ContainsFunc(dst[start:], func(r rune) bool { return r == '\\' || utf16.RuneLen(r) == 2 }) {
		return dst
	}
	dst = appendRespelled(dst, dst[start:end])
	return append(dst[:start], dst[end:]...)
}

func appendRespelled(dst, encoded []byte) []byte {
	for len(encoded) > 0 {
		r, size := utf8.DecodeRune(encoded)
		switch {
		case bytes.HasPrefix(encoded, []byte(`\u0008`)):
			dst, size = append(dst, `\b`...), len(`\u0008`)
		case bytes.HasPrefix(encoded, []byte(`\u000c`)):
			dst, size = append(dst, `\f`...), len(`\u000c`)
		case bytes.HasPrefix(encoded, []byte(`\u`)):
			size = len(`\u0000`)
			dst = append(append(dst, `\u`...), bytes.ToUpper(encoded[2:size])...)
		case r == '\\':
			dst, size = append(dst, encoded[:2]...), 2
		case utf16.RuneLen(r) == 2:
			high, low := utf16.EncodeRune(r)
			dst = fmt.Appendf(dst, `\u%04X\u%04X`, high, low)
		default:
			dst = append(dst, encoded[:size]...)
		}
		encoded = encoded[size:]
	}
	return dst
}
