package slt

import (
	"crypto/md5"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// result is an engine.Output that spells the last result of a record as the format asks.
type result struct {
	letters string // the record's column types
	header  engine.Header
	width   int
	rows    [][]string
}

func (r *result) Begin(header engine.Header) error {
	r.header, r.width, r.rows = header, len(header.Fields), nil
	if header.Changelog {
		r.width++
	}
	if r.width != len(r.letters) {
		return fmt.Errorf("the result has %d columns, but the record's types %q are for %d", r.width, r.letters,
			len(r.letters))
	}
	return nil
}

// maxRows keeps an endless query from filling the memory.
const maxRows = 5_000_000

func (r *result) Write(batch *vector.Batch) error {
	if len(r.rows)+batch.Len > maxRows {
		return errors.New("the result is too long to compare")
	}
	for i := range batch.Len {
		row := make([]string, 0, r.width)
		if r.header.Changelog {
			row = append(row, batch.Kind(i).String())
		}
		for column, field := range r.header.Fields {
			row = append(row, r.spell(r.letters[len(row)], field.Type, batch.Columns[column], i))
		}
		r.rows = append(r.rows, row)
	}
	return nil
}

func (*result) Flush() error { return nil }
func (*result) End() error   { return nil }

// spell writes a number under I without its fraction, and under R with three decimals.
func (r *result) spell(letter byte, t types.Type, v *vector.Vector, i int) string {
	if v.IsNull(i) {
		return "NULL"
	}
	value := string(text.Append(nil, t, v, i, r.header.TimeZone))
	switch {
	case value == "":
		return "(empty)"
	case letter == 'I' && t.Kind == types.KindBoolean:
		return strconv.FormatInt(v.Ints[i], 10)
	case letter == 'I' && t.IsNumeric() && !t.IsInteger():
		return spellNumber(value, t, func(n float64) string { return strconv.FormatFloat(math.Trunc(n)+0, 'f', 0, 64) })
	case letter == 'R' && t.IsNumeric():
		return spellNumber(value, t, func(n float64) string { return strconv.FormatFloat(n+0, 'f', 3, 64) })
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '@'
		}
		return r
	}, value)
}

// spellNumber respells a finite number. Adding zero to it turns a negative zero into zero.
func spellNumber(value string, t types.Type, spell func(float64) string) string {
	bits := 64
	if t.Kind == types.KindFloat {
		bits = 32
	}
	n, err := strconv.ParseFloat(value, bits)
	if err != nil || math.IsInf(n, 0) || math.IsNaN(n) {
		return value
	}
	return spell(n)
}

// values returns every value, in the order that the sort mode asks for.
func (r *result) values(sortMode string) []string {
	if sortMode == "rowsort" {
		slices.SortFunc(r.rows, slices.Compare)
	}
	values := slices.Concat(r.rows...)
	if sortMode == "valuesort" {
		slices.Sort(values)
	}
	return values
}

const hashWords = " values hashing to "

func hash(values []string) string {
	sum := md5.New()
	for _, value := range values {
		sum.Write([]byte(value + "\n"))
	}
	return fmt.Sprintf("%d%s%x", len(values), hashWords, sum.Sum(nil))
}

// compare spells values in the form that the record's expected lines have, which is a hash, one
// value a line or one row a line, and reports whether they agree.
func (r *record) compare(values []string) (got []string, equal bool) {
	width := len(r.types)
	switch {
	case len(r.expected) == 1 && strings.Contains(r.expected[0], hashWords):
		got = []string{hash(values)}
		return got, got[0] == r.expected[0]
	case slices.Equal(values, r.expected):
		return values, true
	}
	for row := range slices.Chunk(values, width) {
		got = append(got, strings.Join(row, "\t"))
	}
	want := slices.Clone(r.expected)
	if r.sortMode == "rowsort" {
		slices.Sort(want)
	}
	if slices.EqualFunc(want, got, sameRow) {
		return got, true
	}
	hasTabs := slices.ContainsFunc(want, func(line string) bool { return strings.Contains(line, "\t") })
	if len(want) > 0 && len(want)%width == 0 && !hasTabs {
		return values, false
	}
	return got, false
}

// sameRow lets a single space stand for each tab, in a line that has no tabs.
func sameRow(want, got string) bool { return want == got || want == strings.ReplaceAll(got, "\t", " ") }
