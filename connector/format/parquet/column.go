package parquet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// assembler makes a table's column of so many rows from what its leaves have just taken.
type assembler func(rows int) (*vector.Vector, error)

// badValue is the fault of one row among those being assembled.
type badValue struct {
	row    int
	reason string
}

func (b *badValue) Error() string { return b.reason }

// projection finds a table's columns in a file, and collects the leaves that they need.
type projection struct {
	schema *columns
	zone   *time.Location
	clock  clock
	// lenient reads a column that the file lacks as NULL.
	lenient bool
	leaves  []*leaf
}

func (p *projection) fields(group part, fields []types.Field, wanted []int) ([]assembler, error) {
	find, assemblers := p.finder(group, fields), make([]assembler, len(wanted))
	for i, f := range wanted {
		var err error
		assemblers[i], err = find(f)
		if err != nil {
			return nil, err
		}
	}
	return assemblers, nil
}

// finder matches fields to a group's columns, and returns the function that gives the assembler of one.
func (p *projection) finder(group part, fields []types.Field) func(field int) (assembler, error) {
	names, children := namesOf(group.Column), childrenOf(group)
	places := format.Match(fields, names)
	return func(f int) (assembler, error) {
		switch field := fields[f]; {
		case places[f] >= 0:
			return p.column(children[places[f]], field)
		case p.lenient:
			return func(rows int) (*vector.Vector, error) { return vector.Nulls(field.Type, rows), nil }, nil
		default:
			return nil, fmt.Errorf("it has no column %q; it has %.400q", field.Name, strings.Join(names, ", "))
		}
	}
}

func (p *projection) column(column part, field types.Field) (assembler, error) {
	switch entry := column.entry(); {
	case column.Leaf() && entry == nil:
		l := p.leaf(column.Column)
		isInstant := field.Type.Kind == types.KindTimestampLTZ || p.clock == localClock
		if column.Type().Kind() == pq.Int96 && isInstant {
			l.t = types.TimestampLTZ(l.t.Precision)
		}
		return p.convert(func(rows int) (*vector.Vector, error) { return l.inSlots(column, rows), nil }, l.t, field)
	case field.Type.Kind == types.KindRow && entry == nil:
		return p.row(column, field)
	case field.Type.IsCollection() && len(field.Type.Fields) == len(entry):
		return p.collection(column, entry, field)
	case field.Type.Kind == types.KindString:
		root, err := p.nested(column.Column)
		if err != nil {
			return nil, err
		}
		read := func(rows int) (*vector.Vector, error) { return root.texts(column, rows, p.zone), nil }
		return p.convert(read, types.String, field)
	default:
		return nil, fmt.Errorf("column %s is %s in the file; declare it so, or as STRING to read it as JSON",
			field.Name, p.schema.typeOf(column))
	}
}

func (p *projection) leaf(column *pq.Column) *leaf {
	l := p.schema.newLeaf(column)
	p.leaves = append(p.leaves, l)
	return l
}

func (p *projection) row(group part, field types.Field) (assembler, error) {
	first := len(p.leaves)
	fields, err := p.fields(group, field.Type.Fields, format.Every(len(field.Type.Fields)))
	if err != nil {
		return nil, err
	}
	// Any leaf below the group tells where the group itself is NULL.
	var below *leaf
	if first < len(p.leaves) {
		below = p.leaves[first]
	}
	return func(rows int) (*vector.Vector, error) {
		v := &vector.Vector{Storage: types.StoreRow, Nulls: make([]bool, 0, rows)}
		if below != nil {
			repetition, definition := group.slots()
			for i, level := range below.takenDefinitions {
				starts := len(below.takenRepetitions) == 0 || below.takenRepetitions[i] <= repetition
				if starts && level >= definition {
					v.Nulls = append(v.Nulls, int(level) < group.MaxDefinitionLevel())
				}
			}
		}
		var err error
		v.Nulls = v.Nulls[:rows]
		v.Fields, err = assemble(fields, rows)
		return v, err
	}, nil
}

func assemble(assemblers []assembler, rows int) ([]*vector.Vector, error) {
	columns := make([]*vector.Vector, len(assemblers))
	for i, assembler := range assemblers {
		column, err := assembler(rows)
		if err != nil {
			return nil, err
		}
		if column.Len() != rows {
			return nil, errors.New("the columns of a group differ in their number of values")
		}
		columns[i] = column
	}
	return columns, nil
}

// convert casts values to the declared type. One that does not fit, or loses a fraction, is a fault.
func (p *projection) convert(read assembler, from types.Type, field types.Field) (assembler, error) {
	to := field.Type
	if from.Storage() == types.StoreBytes && to.Storage() == types.StoreBytes {
		return func(rows int) (*vector.Vector, error) {
			v, err := read(rows)
			if err == nil && to.Kind == types.KindString {
				err = checkText(v, field.Name)
			}
			return v, err
		}, nil
	}
	if from.Equal(to) {
		return read, nil
	}
	cast, err := p.compileCast(from, to)
	if err != nil {
		return nil, fmt.Errorf("column %s is %s in the file, which cannot be read as %s", field.Name, from, to)
	}
	var back *expr.Program
	if to.IsInteger() && from.IsNumeric() && !from.IsInteger() {
		back, err = p.compileCast(to, from)
		if err != nil {
			return nil, err
		}
	}
	return func(rows int) (*vector.Vector, error) {
		stored, err := read(rows)
		if err != nil {
			return nil, err
		}
		v, err := cast.Eval(&vector.Batch{Len: rows, Columns: []*vector.Vector{stored}})
		again := stored
		if err == nil && back != nil {
			again, err = back.Eval(&vector.Batch{Len: rows, Columns: []*vector.Vector{v}})
		}
		for row := 0; err == nil && row < rows && (v.Nulls != nil || back != nil); row++ {
			if v.IsNull(row) != stored.IsNull(row) || vector.Compare(stored, row, again, row) != 0 {
				invalid := text.Invalid(to, text.Append(nil, from, stored, row, p.zone))
				err = &badValue{row, format.InColumn(field.Name, false, invalid)}
			}
		}
		return v, err
	}, nil
}

func (p *projection) compileCast(from, to types.Type) (*expr.Program, error) {
	column := &expr.Column{Of: from}
	cast, err := expr.NewCast(column, to, true)
	if err != nil {
		return nil, err
	}
	env := expr.Env{TimeZone: p.zone}
	if p.clock == utcClock && from.IsTimestamp() && to.IsTimestamp() {
		env.TimeZone = time.UTC
	}
	return expr.Compile(cast, []*expr.Column{column}, env)
}

func checkText(v *vector.Vector, name string) error {
	startsMidCharacter := func(at uint32) bool { return int(at) < len(v.Data) && !utf8.RuneStart(v.Data[at]) }
	if utf8.Valid(v.Data[v.Offsets[0]:]) && !slices.ContainsFunc(v.Offsets, startsMidCharacter) {
		return nil
	}
	for row := range v.Len() {
		if !utf8.Valid(v.Bytes(row)) {
			return &badValue{row, fmt.Sprintf("column %s: the value is not UTF-8 text; declare the column BYTES", name)}
		}
	}
	return nil
}
