package json

import (
	"bytes"
	"errors"
	"strings"

	"github.com/streamsql/streamsql/connector/format"
)

// framing is how a file's records are told apart.
type framing struct {
	stream format.Stream
	// records appends the records of data that the stream has cut.
	records func(dst []format.Span, data []byte) []format.Span
}

// frame tells JSON Lines from one array, and from objects that are laid out over several lines or share one.
func frame(head []byte, whole bool) (framing, error) {
	start := skipSpace(head, 0)
	if start == len(head) && !whole {
		return framing{}, format.ErrShortHead
	}
	byValue := framing{stream: format.Stream{Newline: '\n', Cut: cutValues}, records: appendValues}
	if start == len(head) {
		return byLine('\n'), nil
	}
	end := skipValue(head, start, 0)
	after := skipSpace(head, max(end, 0))
	unfinished := end == ^len(head) || after == len(head) && bytes.IndexByte(head[end:], '\n') < 0
	switch first := skipSpace(head, start+1); {
	case !whole && (first == len(head) || head[start] == '{' && unfinished):
		return framing{}, format.ErrShortHead
	case head[start] == '[' && (first == len(head) || head[first] == '{' || head[first] == ']'):
		byValue.stream.Skip, byValue.stream.End = start+1, checkArrayEnd
		return byValue, nil
	case end >= 0 && bytes.IndexByte(head[start:end], '\n') >= 0,
		end >= 0 && after < len(head) && head[start] == '{' && head[after] == '{' &&
			!bytes.ContainsAny(head[end:after], "\r\n"):
		return byValue, nil
	case end >= 0 && after < len(head) && string(head[end:after]) == "\r":
		return byLine('\r'), nil
	default:
		return byLine('\n'), nil
	}
}

func byLine(newline byte) framing {
	cut := func(data []byte) int { return bytes.LastIndexByte(data, newline) + 1 }
	records := func(dst []format.Span, data []byte) []format.Span {
		for start := 0; start < len(data); {
			end := start + bytes.IndexByte(data[start:], newline) + 1
			if end == start {
				end = len(data)
			}
			if skipSpace(data[:end], start) < end {
				dst = append(dst, format.Span{Start: int32(start), End: int32(end)})
			}
			start = end
		}
		return dst
	}
	return framing{stream: format.Stream{Newline: newline, Cut: cut, Appendable: newline == '\n'}, records: records}
}

const betweenValues = ", \t\r\n"

// nextValue finds the next value by its brackets alone, so that a fault inside one costs no other.
// If it is not whole, or the array ends, its end is -1.
func nextValue(data []byte, at int) (start, end int) {
	for at < len(data) && strings.IndexByte(betweenValues, data[at]) >= 0 {
		at++
	}
	start, depth := at, 0
	for ; at < len(data); at++ {
		switch data[at] {
		case '"':
			for at++; at < len(data) && data[at] != '"' && data[at] != '\n'; at++ {
				if data[at] == '\\' {
					at++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			switch {
			case depth == 0 || depth < 0 && data[at] == '}':
				return start, at + 1
			case depth < 0 && at > start:
				return start, at
			case depth < 0:
				return start, -1
			}
		case ',', '\n':
			if depth == 0 {
				return start, at
			}
		}
	}
	return start, -1
}

func cutValues(data []byte) (done int) {
	for {
		_, end := nextValue(data, done)
		if end < 0 {
			return done
		}
		done = end
	}
}

func appendValues(dst []format.Span, data []byte) []format.Span {
	for start, end := nextValue(data, 0); start < len(data); start, end = nextValue(data, end) {
		if end < 0 {
			end = len(data)
		}
		dst = append(dst, format.Span{Start: int32(start), End: int32(end)})
	}
	return dst
}

func checkArrayEnd(rest []byte) error {
	switch rest = bytes.Trim(rest, betweenValues); {
	case string(rest) == "]":
		return nil
	case bytes.HasPrefix(rest, []byte("]")):
		return errors.New("text follows the JSON array; a file holds one array, or one object a line")
	default:
		return errors.New("the JSON array is cut short")
	}
}
