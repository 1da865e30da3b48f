package csv

import (
	"time"
	"unicode/utf16"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
)

func (f *csvFormat) KeyEncoder(fields []types.Field) format.Encoder {
	spelling := format.Spelling{Zone: time.UTC, Portable: true, AsFlink: true, ShortDecimals: !f.plainDecimals}
	e := newEncoder(f.dialect, fields, spelling)
	e.forKeys, e.plainValues = true, false
	return e
}

// flinkQuotes reports whether Jackson, Flink's CSV library, would quote a text. It does if the text is
// long, or has a backslash or any character that sorts no later than the delimiter or the quote.
func (e *encoder) flinkQuotes(value []byte) bool {
	const longestUnquoted = 24 // in UTF-16 units
	length := 0
	for _, r := range string(value) {
		length += utf16.RuneLen(r)
		if length > longestUnquoted || r == '\\' || r <= rune(max(e.delimiter, e.quote)) {
			return true
		}
	}
	return false
}
