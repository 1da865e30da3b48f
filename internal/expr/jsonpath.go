package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/text"
)

// jsonPath leads to one value of a document.
type jsonPath []jsonStep

// jsonStep is a member's name or, if index is not negative, an element's.
type jsonStep struct {
	name  string
	index int
}

var (
	pathStart = regexp.MustCompile(`^\s*(?i:(?:lax|strict)\s+)?\$`)
	pathStep  = regexp.MustCompile(`^(?:\.?\[(\d{1,9})\]|\.?\['([^']*)'\]|\.?\["([^"]*)"\]|\."([^"]*)"|\.([^.\[*"]+))`)
)

func parseJSONPath(c *Call, spelling string) (jsonPath, error) {
	var path jsonPath
	start := pathStart.FindString(spelling)
	rest := strings.TrimSpace(spelling[len(start):])
	for step := pathStep.FindStringSubmatch(rest); step != nil; step = pathStep.FindStringSubmatch(rest) {
		index, err := strconv.Atoi(step[1])
		if err != nil {
			index = -1
		}
		path, rest = append(path, jsonStep{name: strings.Join(step[2:], ""), index: index}), rest[len(step[0]):]
	}
	if start == "" || rest != "" {
		return nil, fmt.Errorf("%s cannot use the path %s: write names and indexes, as in $.items[0].name", c.Name, text.Excerpt([]byte(spelling)))
	}
	return path, nil
}

// find returns the text of the value, or nil if there is none or the document is not JSON.
func (p jsonPath) find(document []byte) []byte {
	if !json.Valid(document) {
		return nil
	}
	value := bytes.TrimSpace(document)
	for _, step := range p {
		if value = step.follow(value); value == nil {
			break
		}
	}
	return value
}

// follow takes the last of the members that have the name.
func (s jsonStep) follow(container []byte) (found []byte) {
	isObject := container[0] == '{'
	if isObject != (s.index < 0) || !isObject && container[0] != '[' {
		return nil
	}
	item, rest := cutJSONValue(container[1:])
	for index := 0; len(item) > 0; index++ {
		wanted := index == s.index
		if isObject {
			wanted = unquoteJSON(item) == s.name
			item, rest = cutJSONValue(rest)
		}
		if wanted {
			found = item
		}
		item, rest = cutJSONValue(rest)
	}
	return found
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
