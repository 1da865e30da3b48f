// Package copyformat writes and reads the rows of COPY, as text, CSV or binary, by PostgreSQL's rules.
package copyformat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// Options are those of one COPY.
type Options struct {
	// Values is the format of each value.
	Values pgvalue.Format

	csv                      bool
	header, matchHeader      bool
	delimiter, quote, escape byte
	null                     string
	// The options that list columns have a zero Name if they were not given.
	forceQuote, forceNull, forceNotNull ast.CopyOption
}

// binarySignature starts the binary format. Four bytes of flags and the length of an extension follow it.
const binarySignature = "PGCOPY\n\xff\r\n\x00"

var optionNames = []string{
	"format", "header", "delimiter", "null", "quote", "escape", "encoding", "freeze",
	"force_quote", "force_null", "force_not_null",
}

// ParseOptions checks the options of a statement.
func ParseOptions(given []ast.CopyOption) (*Options, error) {
	o := &Options{delimiter: '\t', null: `\N`}
	at := slices.IndexFunc(given, func(option ast.CopyOption) bool { return option.Name.Name == "format" })
	if at >= 0 {
		switch strings.ToLower(given[at].Value) {
		case "text":
		case "csv":
			o = &Options{csv: true, delimiter: ',', quote: '"'}
		case "binary":
			o.Values = pgvalue.Binary
		default:
			return nil, diag.InvalidParameter.Errorf(given[at].Name.Pos, "the formats of COPY are text, csv and binary")
		}
	}
	seen := map[string]bool{}
	for _, option := range given {
		if seen[option.Name.Name] {
			return nil, diag.SyntaxError.Errorf(option.Name.Pos, "the option %s is given twice", option.Name.Name)
		}
		seen[option.Name.Name] = true
		if err := o.set(option); err != nil {
			return nil, err
		}
	}
	o.escape = cmp.Or(o.escape, o.quote)
	switch {
	case o.csv && o.delimiter == o.quote, !o.csv && strings.IndexByte(escapeLetters, o.delimiter) >= 0:
		return nil, diag.InvalidParameter.Errorf(0, "the delimiter cannot be %q", o.delimiter)
	case strings.ContainsAny(o.null, "\r\n"+string(o.delimiter)), o.csv && strings.IndexByte(o.null, o.quote) >= 0:
		return nil, diag.InvalidParameter.Errorf(0,
			"the text for NULL cannot hold the delimiter, a quote or a line end")
	}
	return o, nil
}

// escapeLetters may follow a backslash in the text format, and so cannot be its delimiter.
const escapeLetters = `\.abcdefghijklmnopqrstuvwxyz0123456789`

func (o *Options) set(option ast.CopyOption) (err error) {
	name, pos := option.Name.Name, option.Name.Pos
	switch {
	case !slices.Contains(optionNames, name):
		return diag.SyntaxError.Errorf(pos, "COPY has no option %s", name).Suggest(name, optionNames)
	case name == "format" || name == "freeze":
		return nil
	case o.Values == pgvalue.Binary:
		return diag.NotSupported.Errorf(pos, "the binary format has no option %s", name)
	case !o.csv && (name == "quote" || name == "escape" || strings.HasPrefix(name, "force_")):
		return diag.NotSupported.Errorf(pos, "only the format csv has the option %s", name)
	}
	switch name {
	case "header":
		wanted, isBool := pgvalue.ParseBool([]byte(option.Value))
		o.matchHeader = strings.EqualFold(option.Value, "match")
		o.header = wanted || o.matchHeader
		if !isBool && !o.matchHeader {
			err = diag.InvalidParameter.Errorf(pos, "header is true, false or match")
		}
	case "delimiter":
		o.delimiter, err = oneByte(option)
	case "quote":
		o.quote, err = oneByte(option)
	case "escape":
		o.escape, err = oneByte(option)
	case "null":
		o.null = option.Value
	case "encoding":
		if !pgvalue.IsUTF8(option.Value) {
			err = diag.NotSupported.Errorf(pos, "the only encoding is UTF8")
		}
	case "force_quote":
		o.forceQuote = option
	case "force_null":
		o.forceNull = option
	case "force_not_null":
		o.forceNotNull = option
	}
	return err
}

func oneByte(option ast.CopyOption) (byte, error) {
	if len(option.Value) != 1 || option.Value == "\r" || option.Value == "\n" {
		return 0, diag.InvalidParameter.Errorf(option.Name.Pos,
			"the %s must be one ASCII character, and no line end", option.Name.Name)
	}
	return option.Value[0], nil
}

// Places returns where each of some names is among fields.
func Places(names []ast.Ident, fields []types.Field) ([]int, error) {
	places, taken := make([]int, len(names)), make([]bool, len(fields))
	for i, name := range names {
		at := slices.IndexFunc(fields, func(field types.Field) bool { return strings.EqualFold(field.Name, name.Name) })
		switch {
		case at < 0:
			return nil, diag.UndefinedColumn.Errorf(name.Pos, "there is no column %s to copy", name.Name)
		case taken[at]:
			return nil, diag.DuplicateColumn.Errorf(name.Pos, "column %s is listed twice", name.Name)
		}
		places[i], taken[at] = at, true
	}
	return places, nil
}

// listedBy says of each field whether an option names it.
func listedBy(option ast.CopyOption, fields []types.Field) ([]bool, error) {
	listed := slices.Repeat([]bool{option.Value == "*"}, len(fields))
	places, err := Places(option.Columns, fields)
	for _, at := range places {
		listed[at] = true
	}
	return listed, err
}
