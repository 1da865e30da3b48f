package pgtypes

import (
	"bytes"
	"errors"

	"github.com/streamsql/streamsql/internal/diag"
)

// Spaces are the characters that PostgreSQL ignores round the text of a value.
const Spaces = " \t\n\r\v\f"

// IsNullWord reports whether an element without quotes stands for NULL.
func IsNullWord(element []byte) bool { return bytes.EqualFold(element, []byte("NULL")) }

// ErrDimensions refuses an array of several dimensions.
var ErrDimensions = diag.NotSupported.Wrap(errors.New("an array has one dimension; send an array of arrays as JSON"))

// SplitArray returns the elements of an array such as {1,NULL,"a b"}, with nil for NULL.
func SplitArray(data []byte) ([][]byte, error) {
	malformed := diag.InvalidText.Wrap(errors.New(`the array is malformed: expected a list such as {1,NULL,"a b"}`))
	rest, opens := bytes.CutPrefix(bytes.Trim(data, Spaces), []byte("{"))
	if !opens || !bytes.HasSuffix(rest, []byte("}")) {
		return nil, malformed
	}
	var elements [][]byte
	for rest = bytes.TrimLeft(rest, Spaces); len(rest) > 1 || len(elements) > 0; {
		if rest[0] == '{' {
			return nil, ErrDimensions
		}
		element, after, ok := cutElement(rest)
		elements = append(elements, element)
		switch {
		case ok && string(after) == "}":
			return elements, nil
		case !ok || len(after) == 0 || after[0] != ',':
			return nil, malformed
		}
		rest = bytes.TrimLeft(after[1:], Spaces)
	}
	return nil, nil
}

// cutElement reads an element, quoted or not, from text that ends in a brace.
func cutElement(text []byte) (element, rest []byte, ok bool) {
	quoted, ends := text[0] == '"', ",}"
	if quoted {
		text, ends = text[1:], `"`
	}
	element = []byte{}
	for i := 0; i < len(text)-1 || i < len(text) && text[i] != '\\'; i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] != ends[0] && text[i] != ends[len(ends)-1]:
		case quoted:
			return element, bytes.TrimLeft(text[i+1:], Spaces), true
		case IsNullWord(bytes.TrimRight(text[:i], Spaces)):
			return nil, text[i:], true
		default:
			return bytes.TrimRight(element, Spaces), text[i:], i > 0
		}
		element = append(element, text[i])
	}
	return nil, nil, false
}
