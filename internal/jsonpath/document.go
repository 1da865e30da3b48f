package jsonpath

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/text"
)

// IsContainer reports whether a valid value is an object or an array.
func IsContainer(value []byte) bool { return value[0] == '{' || value[0] == '[' }

// Items yields the quoted names and the values of a valid object, or nil and each element of an array.
func Items(container []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, item []byte) bool) {
		if !IsContainer(container) {
			return
		}
		for item, rest := cutValue(container[1:]); len(item) > 0; item, rest = cutValue(rest) {
			var name []byte
			if container[0] == '{' {
				name = item
				item, rest = cutValue(rest)
			}
			if !yield(name, item) {
				return
			}
		}
	}
}

// cutValue returns the next name or value inside a valid object or array, or nothing at its end.
func cutValue(inside []byte) (value, rest []byte) {
	inside = bytes.TrimLeft(inside, ",: \t\r\n")
	for at, depth := 0, 0; ; at++ {
		switch c := inside[at]; {
		case c == '"':
			for at++; inside[at] != '"'; at++ {
				if inside[at] == '\\' {
					at++
				}
			}
		case c == '{', c == '[':
			depth++
		case depth > 0:
			if c == '}' || c == ']' {
				depth--
			}
		case c <= ' ', c == ',', c == ':', c == '}', c == ']':
			return inside[:at], inside[at:]
		}
	}
}

// Unquote reads a valid JSON string.
func Unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return text.View(quoted[1 : len(quoted)-1])
	}
	var unquoted string
	_ = json.Unmarshal(quoted, &unquoted) // it is valid
	return unquoted
}

// AppendSorted appends a valid value without its spaces. Each object has its members in order of name, and only
// the last of those with the same.
func AppendSorted(dst, value []byte) []byte {
	switch value[0] {
	case '[':
		dst = append(dst, '[')
		for _, item := range Items(value) {
			dst = append(AppendSorted(dst, item), ',')
		}
		return closed(dst, ']')
	case '{':
		members := map[string][]byte{}
		for name, item := range Items(value) {
			members[Unquote(name)] = item
		}
		dst = append(dst, '{')
		for _, name := range slices.Sorted(maps.Keys(members)) {
			dst = append(text.AppendJSONString(dst, []byte(name)), ':')
			dst = append(AppendSorted(dst, members[name]), ',')
		}
		return closed(dst, '}')
	default:
		return append(dst, value...)
	}
}

// closed ends an array or an object in which a comma follows every item.
func closed(open []byte, closer byte) []byte {
	return append(bytes.TrimSuffix(open, []byte(",")), closer)
}

func elements(array []byte) (all [][]byte) {
	for _, item := range Items(array) {
		all = append(all, item)
	}
	return all
}

// member returns the last member of that name, or nil.
func member(object []byte, name string) (found []byte) {
	for quoted, item := range Items(object) {
		if quoted != nil && Unquote(quoted) == name {
			found = item
		}
	}
	return found
}

func isNumber(value []byte) bool { return value[0] == '-' || value[0] >= '0' && value[0] <= '9' }
