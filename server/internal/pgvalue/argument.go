package pgvalue

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Parameter is a parameter of a prepared statement.
type Parameter struct {
	Type types.Type
	// Declared is the type that the client gave it, or 0.
	Declared pgtypes.OID
}

// OID returns the type in which arguments arrive.
func (p Parameter) OID() pgtypes.OID {
	if p.Declared == 0 {
		return pgtypes.Of(p.Type)
	}
	return p.Declared
}

// Read returns an argument, which is NULL for nil. Nothing is rounded: a number or a time with more places than
// the parameter's type has a type of its own, and is then converted as a literal would be.
func (p Parameter) Read(data []byte, format Format, zone *time.Location) (*expr.Literal, error) {
	if data == nil {
		return expr.Null(p.Type), nil
	}
	if format == Binary {
		data = plainly(data, p.Declared)
	}
	if p.Declared == pgtypes.JSON || p.Declared == pgtypes.JSONB {
		format = Text
	}
	scalar := scalarOf(p.Type)
	switch {
	case scalar.Kind == types.KindDecimal:
		return readLiteral(withScalar(p.Type, p.decimalFor(data, format)), data, format, zone)
	case scalar.Kind == types.KindTime || scalar.IsTimestamp():
		finest := types.Type{Kind: scalar.Kind, Precision: types.MaxTimePrecision}
		literal, err := readLiteral(withScalar(p.Type, finest), data, format, zone)
		if err == nil && fitsPrecision(literal.Value, scalar.Precision) {
			literal.Of = p.Type
		}
		return literal, err
	case p.Type.Kind == types.KindInterval:
		literal, err := readLiteral(p.Type, data, format, zone)
		if err != nil {
			return readLiteral(types.MonthInterval, data, format, zone)
		}
		return literal, nil
	default:
		return readLiteral(p.Type, data, format, zone)
	}
}

// plainly turns a binary value of a type that we hold as text into that text.
func plainly(data []byte, oid pgtypes.OID) []byte {
	switch {
	case oid == pgtypes.UUID && len(data) == len(uuid.Nil):
		return []byte(uuid.UUID(data).String())
	case oid == pgtypes.JSONB && len(data) > 0:
		return data[1:] // after the version
	default:
		return data
	}
}

func readLiteral(t types.Type, data []byte, format Format, zone *time.Location) (*expr.Literal, error) {
	v, decoder := vector.New(t, 1), NewDecoder(t, format, zone)
	if err := decoder.Append(v, data); err != nil {
		return nil, err
	}
	return &expr.Literal{Value: vector.SortMaps(t, v).Value(0), Of: t}, nil
}

// scalarOf returns the type of an array's elements, or else t.
func scalarOf(t types.Type) types.Type {
	if pgtypes.IsArray(t) {
		return t.Element()
	}
	return t
}

func withScalar(t, scalar types.Type) types.Type {
	if pgtypes.IsArray(t) {
		return types.Array(scalar)
	}
	return scalar
}

func fitsPrecision(value types.Value, precision int) bool {
	return value.Int%types.Tick(precision) == 0 &&
		!slices.ContainsFunc(value.Fields, func(element types.Value) bool { return !fitsPrecision(element, precision) })
}

// decimalFor returns the DECIMAL in which to read an argument, or its elements. Any fault shows in that reading.
func (p Parameter) decimalFor(data []byte, format Format) types.Type {
	numbers := [][]byte{data}
	if pgtypes.IsArray(p.Type) {
		numbers, _ = splitArray(data, format)
	}
	wanted := scalarOf(p.Type)
	fits := p.Declared == 0
	for i := range numbers {
		if numbers[i] == nil {
			continue
		}
		if format == Binary {
			numbers[i], _ = appendNumericText(nil, numbers[i])
		}
		_, inRange := text.ParseDecimal(numbers[i], wanted.Precision, wanted.Scale)
		fits = fits && inRange && decimal.Places(numbers[i]) <= wanted.Scale
	}
	if fits || numbers == nil {
		return wanted
	}
	return decimalHolding(numbers)
}
