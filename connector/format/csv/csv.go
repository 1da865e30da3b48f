package csv

import (
	"strconv"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
)

// choice is an option that may be left for the file to decide.
type choice string

const (
	auto choice = "auto"
	yes  choice = "true"
	no   choice = "false"
)

type csvFormat struct {
	layout
	// delimiters are those that a file may use, the likeliest first.
	delimiters            []byte
	hasHeader, skipsEmpty choice
	skipUnreadable        bool
	plainDecimals         bool
}

// New reads the options that start with prefix, such as "csv.". Unless they name a delimiter, each
// file's is detected, and the usual one is written.
func New(options *connector.Options, prefix string, usualDelimiter byte) format.Format {
	f := &csvFormat{
		hasHeader:      readChoice(options, prefix+"header"),
		skipsEmpty:     readChoice(options, prefix+"skip-empty-rows"),
		skipUnreadable: options.Bool(prefix+"ignore-parse-errors", false),
	}
	f.dialect = readDialect(options, prefix, usualDelimiter)
	f.delimiters = []byte{f.delimiter}
	if _, given := options.Lookup(prefix + "field-delimiter"); !given {
		f.delimiters = append(f.delimiters, "\t;,|"...)
	}
	f.padShort = !options.Bool(prefix+"fail-on-missing-columns", true)
	f.cutLong = options.Bool(prefix+"ignore-trailing-unmappable", false)
	f.notation = format.Notation{Prefix: prefix, DateOrder: options.Choice(prefix+"date-order", "", "dmy", "mdy")}
	switch options.Choice(prefix+"decimal-separator", "", ".", ",") {
	case ".":
		f.notation.Decimal = format.DecimalPoint
	case ",":
		f.notation.Decimal, f.decimalComma = format.DecimalComma, true
	}
	f.plainDecimals = !options.Bool(prefix+"write-bigdecimal-in-scientific-notation", true)
	options.Accept(prefix + "allow-trailing-comma")
	return f
}

func readChoice(options *connector.Options, key string) choice {
	return choice(options.Choice(key, string(auto), string(auto), string(yes), string(no)))
}

func readDialect(options *connector.Options, prefix string, usualDelimiter byte) dialect {
	d := standard
	d.delimiter = character(options, prefix+"field-delimiter", usualDelimiter)
	d.elementDelimiter = character(options, prefix+"array-element-delimiter", d.elementDelimiter)
	d.quote = character(options, prefix+"quote-character", d.quote)
	if options.Bool(prefix+"disable-quote-character", false) {
		d.quote = none
	}
	d.escape = character(options, prefix+"escape-character", none)
	if d.escape == d.quote {
		d.escape = none // a doubled quote is always understood
	}
	if d.delimiter == d.quote || d.delimiter == d.escape {
		options.Fail(prefix+"field-delimiter",
			"the field delimiter cannot also be the quote or the escape character")
	}
	d.comments = options.Bool(prefix+"allow-comments", false)
	d.keepSpaces = !options.Bool(prefix+"trim-spaces", true)
	d.null = options.String(prefix+"null-literal", "")
	d.keepEmpty = !options.Bool(prefix+"empty-string-as-null", d.null == "")
	return d
}

// character reads an option that is one character, as it is or escaped: '\t', '\u0001'.
func character(options *connector.Options, key string, fallback byte) byte {
	value, given := options.Lookup(key)
	if !given {
		return fallback
	}
	plain := value
	if unquoted, err := strconv.Unquote(`"` + value + `"`); err == nil {
		plain = unquoted
	}
	if len(plain) != 1 || plain[0] >= 0x80 || plain[0] == '\n' || plain[0] == '\r' {
		options.Fail(key, `option '%s' must be one ASCII character, such as ';' or '\t', not '%s'`, key, value)
		return fallback
	}
	return plain[0]
}

func (f *csvFormat) Traits() connector.Traits {
	return connector.Traits{Name: "csv", SkipUnreadable: f.skipUnreadable}
}

func (f *csvFormat) Decoder(request format.Request) format.Decoder {
	l := f.layout
	l.width = len(request.Fields)
	return newDecoder(l, request, format.Every(l.width), f.skipUnreadable)
}

func (f *csvFormat) Encoder(fields []types.Field, zone *time.Location) format.Encoder {
	return f.newSinkEncoder(fields, format.Spelling{Zone: zone, Portable: true})
}
