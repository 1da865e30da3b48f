package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/text"
)

// jsonPath leads to one value of a document or, with a wildcard, to any number.
type jsonPath struct {
	steps []jsonStep
	// lax makes finding nothing an empty result, where it is otherwise an error.
	lax bool
}

// jsonStep is a member's name or, if index is not negative, an element's. A wildcard is every member
// or element.
type jsonStep struct {
	name     string
	index    int
	wildcard bool
}

var (
	pathStart = lazy.Regexp(`^\s*(?i:(lax)\s+|strict\s+)?\$`)
	pathStep  = lazy.Regexp(`^(?:(\.?\[\*\]|\.\*)|\.?\[(\d{1,9})\]|` +
		`\.?\['([^']*)'\]|\.?\["([^"]*)"\]|\."([^"]*)"|\.([^.\[*"]+))`)
)

func parseJSONPath(c *Call, spelling string) (path jsonPath, err error) {
	start := pathStart().FindStringSubmatch(spelling)
	rest := spelling
	if start != nil {
		path.lax, rest = start[1] != "", strings.TrimSpace(spelling[len(start[0]):])
	}
	for step := pathStep().FindStringSubmatch(rest); step != nil; step = pathStep().FindStringSubmatch(rest) {
		index, err := strconv.Atoi(step[2])
		if err != nil {
			index = -1
		}
		name := strings.Join(step[3:], "")
		path.steps = append(path.steps, jsonStep{name: name, index: index, wildcard: step[1] != ""})
		rest = rest[len(step[0]):]
	}
	if start == nil || rest != "" {
		return path, fmt.Errorf("%s cannot use the path %s: write names, indexes and *, as in $.items[0].name",
			c.Name, text.Excerpt([]byte(spelling)))
	}
	return path, nil
}

// find returns the text of the value, or nil if there is none, it is null or the document is not JSON.
// What wildcards match is gathered in one array.
func (p jsonPath) find(document []byte) []byte {
	if !json.Valid(document) {
		return nil
	}
	value := bytes.TrimSpace(document)
	for i, step := range p.steps {
		if step.wildcard && isJSONContainer(value) {
			return append(appendMatches([]byte{'['}, value, p.steps[i:]), ']')
		}
		value = step.follow(value)
		if value == nil {
			return nil
		}
	}
	if value[0] == 'n' {
		return nil
	}
	return value
}

func (p jsonPath) hasWildcard() bool {
	return slices.ContainsFunc(p.steps, func(step jsonStep) bool { return step.wildcard })
}

// appendMatches adds, to an array that is still open, what the steps find in a value.
func appendMatches(array, value []byte, steps []jsonStep) []byte {
	switch {
	case value == nil:
	case len(steps) == 0:
		return append(appendComma(array, len(array)-len("[")), value...)
	case steps[0].wildcard:
		for _, item := range jsonItems(value) {
			array = appendMatches(array, item, steps[1:])
		}
	default:
		return appendMatches(array, steps[0].follow(value), steps[1:])
	}
	return array
}

// follow takes the last of the members that have the name.
func (s jsonStep) follow(container []byte) (found []byte) {
	index := 0
	for name, item := range jsonItems(container) {
		if name == nil && index == s.index || name != nil && s.index < 0 && unquoteJSON(name) == s.name {
			found = item
		}
		index++
	}
	return found
}

func isJSONContainer(value []byte) bool { return value[0] == '{' || value[0] == '[' }

// jsonItems yields the quoted names and the values of a valid object, or nil and each element of an array.
func jsonItems(container []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, item []byte) bool) {
		if !isJSONContainer(container) {
			return
		}
		for item, rest := cutJSONValue(container[1:]); len(item) > 0; item, rest = cutJSONValue(rest) {
			var name []byte
			if container[0] == '{' {
				name = item
				item, rest = cutJSONValue(rest)
			}
			if !yield(name, item) {
				return
			}
		}
	}
}

// cutJSONValue returns the next name or value inside a valid object or array, or nothing at its end.
func cutJSONValue(inside []byte) (value, rest []byte) {
	inside = bytes.TrimLeft(inside, ",: \t\r\n")
	for at, depth := 0, 0; ; at++ {
		switch c := inside[at]; {
		case c == '"':
			for at++; inside[at] != '"'; at++ {
				at += int(bit(inside[at] == '\\'))
			}
		case c == '{', c == '[':
			depth++
		case depth > 0:
			depth -= int(bit(c == '}' || c == ']'))
		case c <= ' ', c == ',', c == ':', c == '}', c == ']':
			return inside[:at], inside[at:]
		}
	}
}

// unquoteJSON reads a valid JSON string.
func unquoteJSON(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return text.View(quoted[1 : len(quoted)-1])
	}
	var unquoted string
	_ = json.Unmarshal(quoted, &unquoted) // it is valid
	return unquoted
}
