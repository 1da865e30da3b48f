package jdbc

import (
	"context"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// dialect is what differs between databases.
type dialect interface {
	connect(ctx context.Context, s server) (session, error)
	quote(name string) string
	// placeholder spells the parameter with a number, from 1, which has a value of some type.
	placeholder(number int, of types.Type) string
	// asText spells a column's value as the text that a scan reads.
	asText(quotedColumn string) string
	// onConflict is the end of an INSERT that sets some columns of the row that has the key already.
	onConflict(quotedKey, quotedOthers []string) string
	primaryKey(ctx context.Context, s session, quotedTable string) ([]string, error)
	// bytesType is the type of a column for long binary values.
	bytesType() string
}

// session is a connection. One goroutine uses it at a time.
type session interface {
	describe(ctx context.Context, query string) ([]column, error)
	// query gives visit each row as text, in which NULL is nil. The row is valid only during the call.
	query(ctx context.Context, s *statement, visit func(row [][]byte) error) error
	exec(ctx context.Context, s *statement) error
	close()
}

// column is a column as the database has it.
type column struct {
	name    string
	nearest types.Type
	// family says how a column whose nearest type is STRING compares with a text.
	family      textFamily
	holdsArrays bool
	// newParser returns the parser of the column's text for a declared type.
	newParser func(declared types.Type, zone *time.Location) text.Parser
}

type textFamily uint8

const (
	// otherType may refuse a text that is not one of its values, or have no equality.
	otherType textFamily = iota
	plainText
	uuid
)

// boundColumn is a column with the type that the query has declared for it.
type boundColumn struct {
	column
	declared types.Type
}

// statement is SQL under construction, with the values of its parameters.
type statement struct {
	dialect dialect
	sql     strings.Builder
	args    []argument
}

// argument is one value of a vector.
type argument struct {
	of     types.Type
	values *vector.Vector
	row    int
}

// maxArguments is the most parameters that both databases take in one statement.
const maxArguments = 65535

func newStatement(d dialect, parts ...string) *statement {
	s := &statement{dialect: d}
	s.add(parts...)
	return s
}

func (s *statement) add(parts ...string) {
	for _, part := range parts {
		s.sql.WriteString(part)
	}
}

func (s *statement) bind(of types.Type, values *vector.Vector, row int) {
	s.args = append(s.args, argument{of, values, row})
	s.add(s.dialect.placeholder(len(s.args), of))
}

func (s *statement) bindValue(of types.Type, value types.Value) {
	s.bind(of, vector.Constant(of, value, 1), 0)
}

// bindRows adds a list such as ($1, $2), ($3, $4).
func (s *statement) bindRows(columns []boundColumn, values []*vector.Vector, rows []int32) {
	for n, row := range rows {
		if n > 0 {
			s.add(", ")
		}
		separator := "("
		for i, c := range columns {
			s.add(separator)
			s.bind(c.declared, values[i], int(row))
			separator = ", "
		}
		s.add(")")
	}
}

func quotedNames(d dialect, columns []boundColumn) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = d.quote(c.name)
	}
	return names
}

func pick[T any](items []T, places []int) []T {
	picked := make([]T, len(places))
	for i, place := range places {
		picked[i] = items[place]
	}
	return picked
}
