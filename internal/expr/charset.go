package expr

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

func init() {
	define(map[string]function{
		"ENCODE": withPattern(returns(types.Bytes, "text, text"), 1, findCharset, encode),
		"DECODE": withPattern(returns(types.String, "bytes, text"), 1, findCharset, decode),
	})
}

// javaCharsets has the names that Java knows and the IANA does not.
var javaCharsets = map[string]string{
	"UTF8": "UTF-8", "UTF16": "UTF-16", "ASCII": "US-ASCII", "ISO8859_1": "ISO-8859-1", "CP1252": "windows-1252",
}

func findCharset(c *Call, name string) (encoding.Encoding, error) {
	if standard, ok := javaCharsets[strings.ToUpper(name)]; ok {
		name = standard
	}
	charset, err := ianaindex.IANA.Encoding(name)
	if err != nil || charset == nil {
		return nil, diag.InvalidParameter.Wrap(fmt.Errorf(
			"%s does not know the character set %s; some are 'UTF-8', 'UTF-16' and 'ISO-8859-1'",
			c.Name, text.Excerpt([]byte(name))))
	}
	return charset, nil
}

// encode writes a question mark for each character that the set lacks, as Java does.
func encode(r *row, charset encoding.Encoding) error {
	if r.text(0) == "" { // which has no byte order mark
		return r.putText("")
	}
	encoder := charset.NewEncoder()
	encoded, err := encoder.String(r.text(0))
	if err == nil {
		return r.putText(encoded)
	}
	encoded, err = encoder.String(strings.Map(func(character rune) rune {
		if _, err := encoder.String(string(character)); err != nil {
			return '?'
		}
		return character
	}, r.text(0)))
	if err != nil {
		return r.failed(err)
	}
	return r.putText(encoded)
}

func decode(r *row, charset encoding.Encoding) error {
	decoded, err := charset.NewDecoder().String(r.text(0))
	if err != nil {
		return r.failed(err)
	}
	return r.putText(decoded)
}
