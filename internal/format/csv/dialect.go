// Package csv reads CSV as people and programs save it, and writes RFC 4180.
package csv

// none, as a quote or an escape, turns it off. UTF-8 never holds this byte.
const none = 0xFF

// dialect is the punctuation of one file.
type dialect struct {
	delimiter, quote, escape, newline byte
	// elementDelimiter separates the fields of a ROW.
	elementDelimiter byte
	comments         bool
	keepSpaces       bool
	decimalComma     bool
	null             string
}

var standard = dialect{delimiter: ',', quote: '"', escape: none, newline: '\n', elementDelimiter: ';'}

// inner returns the dialect of a ROW, which is a record inside a field.
func (d dialect) inner() dialect {
	d.delimiter, d.comments = d.elementDelimiter, false
	return d
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }
