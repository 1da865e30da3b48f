package json

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
)

// The skip functions check the syntax of what starts at data[at] and return the place after it. On a
// fault they return its place with all bits flipped, which is negative.

const maxDepth = 1000

// member is an object's key, without its quotes, and its value.
type member struct{ key, value format.Span }

func skipSpace(data []byte, at int) int {
	for at < len(data) && data[at] <= ' ' &&
		(data[at] == ' ' || data[at] == '\n' || data[at] == '\r' || data[at] == '\t') {
		at++
	}
	return at
}

func skipValue(data []byte, at, depth int) int {
	if at == len(data) || depth > maxDepth {
		return ^at
	}
	switch c := data[at]; {
	case c == '"':
		return skipString(data, at)
	case c-'0' <= 9, c == '-' && !bytes.HasPrefix(data[at:], []byte("-I")):
		return skipNumber(data, at)
	case c == '{':
		return skipObject(data, at, depth, nil)
	case c == '[':
		return skipArray(data, at, depth)
	}
	// The last three are not JSON, but Python and JavaScript programs write them.
	for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if bytes.HasPrefix(data[at:], []byte(word)) {
			return at + len(word)
		}
		if strings.HasPrefix(word, text.View(data[at:])) {
			return ^len(data)
		}
	}
	return ^at
}

func skipString(data []byte, at int) int {
	const eachByte = 0x0101010101010101
	for at++; at < len(data); at++ {
		if at+8 <= len(data) {
			// The lowest bit set is that of the first quote, backslash or control character.
			word := binary.LittleEndian.Uint64(data[at:])
			quotes, backslashes := (word^'"'*eachByte)-eachByte, (word^'\\'*eachByte)-eachByte
			special := (quotes | backslashes | (word - ' '*eachByte)) &^ word & (0x80 * eachByte)
			if special == 0 {
				at += 7
				continue
			}
			at += bits.TrailingZeros64(special) / 8
		}
		switch c := data[at]; {
		case c == '"':
			return at + 1
		case c < ' ':
			return ^at
		case c != '\\':
		case at+1 == len(data), data[at+1] == 'u' && at+len(`\u0000`) > len(data):
			return ^len(data)
		case data[at+1] == 'u' && hexRune(data[at+2:]) >= 0, strings.IndexByte(escapeLetters, data[at+1]) >= 0:
			at++
		default:
			return ^at
		}
	}
	return ^at
}

func skipNumber(data []byte, at int) int {
	if data[at] == '-' {
		at++
	}
	if at < len(data) && data[at] == '0' {
		at++
	} else {
		at = skipDigits(data, at)
	}
	if at >= 0 && at < len(data) && data[at] == '.' {
		at = skipDigits(data, at+1)
	}
	if at >= 0 && at < len(data) && data[at]|0x20 == 'e' {
		at++
		if at < len(data) && (data[at] == '-' || data[at] == '+') {
			at++
		}
		at = skipDigits(data, at)
	}
	return at
}

func skipDigits(data []byte, start int) int {
	at := start
	for at < len(data) && data[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return ^at
	}
	return at
}

func skipArray(data []byte, at, depth int) int {
	at = skipSpace(data, at+1)
	if at < len(data) && data[at] == ']' {
		return at + 1
	}
	for {
		at = skipValue(data, at, depth+1)
		if at < 0 {
			return at
		}
		at = skipSpace(data, at)
		switch {
		case at < len(data) && data[at] == ',':
			at = skipSpace(data, at+1)
		case at < len(data) && data[at] == ']':
			return at + 1
		default:
			return ^at
		}
	}
}

// skipObject also appends the object's members to *members, if that is not nil.
func skipObject(data []byte, at, depth int, members *[]member) int {
	at = skipSpace(data, at+1)
	if at < len(data) && data[at] == '}' {
		return at + 1
	}
	for {
		if at == len(data) || data[at] != '"' {
			return ^at
		}
		keyEnd := skipString(data, at)
		if keyEnd < 0 {
			return keyEnd
		}
		key := format.Span{Start: int32(at + 1), End: int32(keyEnd - 1)}
		at = skipSpace(data, keyEnd)
		if at == len(data) || data[at] != ':' {
			return ^at
		}
		start := skipSpace(data, at+1)
		at = skipValue(data, start, depth+1)
		if at < 0 {
			return at
		}
		if members != nil {
			*members = append(*members, member{key, format.Span{Start: int32(start), End: int32(at)}})
		}
		at = skipSpace(data, at)
		switch {
		case at < len(data) && data[at] == ',':
			at = skipSpace(data, at+1)
		case at < len(data) && data[at] == '}':
			return at + 1
		default:
			return ^at
		}
	}
}

// readObject lists in *members those of the one object that a span must hold.
func readObject(data []byte, span format.Span, members *[]member) error {
	data, *members = data[:span.End], (*members)[:0]
	start := skipSpace(data, int(span.Start))
	if start == len(data) || data[start] != '{' {
		return fmt.Errorf("expected a JSON object, not %s", text.Excerpt(bytes.TrimSpace(data[start:])))
	}
	end := skipObject(data, start, 1, members)
	if end >= 0 {
		end = skipSpace(data, end)
		if end == len(data) {
			return nil
		}
		return fmt.Errorf("%s follows the JSON object; each must have a line of its own",
			text.Excerpt(bytes.TrimSpace(data[end:])))
	}
	switch rest := bytes.TrimSpace(data[^end:]); {
	case len(rest) == 0:
		return errors.New("the JSON object is cut short")
	case skipObject(data, start, 0, nil) != end: // one more level gets further
		return fmt.Errorf("the JSON is nested more than %d deep", maxDepth)
	default:
		return fmt.Errorf("the JSON is not valid at %s", text.Excerpt(rest))
	}
}

const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

// hexRune reads four hexadecimal digits, or gives -1.
func hexRune(data []byte) rune {
	n, err := strconv.ParseUint(text.View(data[:4]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}

// appendUnescaped appends the text between a checked string's quotes.
func appendUnescaped(dst, escaped []byte) []byte {
	for {
		n := bytes.IndexByte(escaped, '\\')
		if n < 0 {
			return append(dst, escaped...)
		}
		dst, escaped = append(dst, escaped[:n]...), escaped[n:]
		if escaped[1] != 'u' {
			dst, escaped = append(dst, escapedBytes[strings.IndexByte(escapeLetters, escaped[1])]), escaped[2:]
			continue
		}
		r := hexRune(escaped[2:])
		escaped = escaped[len(`\u0000`):]
		if utf16.IsSurrogate(r) && bytes.HasPrefix(escaped, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hexRune(escaped[2:])); pair != utf8.RuneError {
				r, escaped = pair, escaped[len(`\u0000`):]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// unescaped is appendUnescaped that copies only if it must.
func unescaped(escaped []byte) []byte {
	if bytes.IndexByte(escaped, '\\') < 0 {
		return escaped
	}
	return appendUnescaped(nil, escaped)
}
