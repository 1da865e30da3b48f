package format

import (
	"errors"
	"math"
	"time"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Scalar appends values of the type that a binary format's schema gives to a column of the declared type. Which
// method to call follows from the first type's storage. A value that does not fit is a fault. It is safe for
// concurrent use.
//
// Values go straight across between like types, and otherwise by way of their text.
type Scalar struct {
	from, to types.Type
	direct   bool
	// A direct whole number must be within these, and is rounded down to a multiple of tick.
	least, greatest, tick int64
	parse                 text.Parser
	zone                  *time.Location
}

// NewScalar returns nil if no value of the one type can be of the other. Text is read and spelt in zone. Neither kind
// of timestamp is shifted to make the other, as in Flink's Avro.
func NewScalar(from, to types.Type, zone *time.Location) *Scalar {
	s := &Scalar{from: from, to: to, tick: 1, zone: zone}
	s.least, s.greatest = to.Range()
	switch {
	case to.IsNested():
		return nil
	case to.IsTimestamp() && (from.IsTimestamp() || from.Kind == types.KindDate),
		to.Kind == types.KindTime && from.Kind == types.KindTime:
		s.direct, s.tick = true, types.Tick(to.Precision)
	case from.Kind == to.Kind, from.IsInteger() && to.IsInteger(),
		from.Storage() == to.Storage() && to.Storage() != types.StoreInt:
		s.direct = true
	case from.IsNumeric() && to.IsNumeric(), from.Kind == types.KindString, to.Kind == types.KindString:
		s.parse = text.NewParser(to, zone)
	default:
		return nil
	}
	return s
}

// AppendInt appends a value with StoreInt.
func (s *Scalar) AppendInt(v *vector.Vector, n int64) error {
	if !s.direct || n < s.least || n > s.greatest {
		return s.appendSpelt(v, types.Value{Int: n})
	}
	if s.tick > 1 && s.to.Precision < s.from.Precision {
		n = types.FloorTo(n, s.tick)
	}
	v.AppendInt(n)
	return nil
}

// AppendFloat appends a FLOAT or a DOUBLE.
func (s *Scalar) AppendFloat(v *vector.Vector, f float64) error {
	fitted := f
	if s.to.Kind == types.KindFloat {
		fitted = float64(float32(f))
	}
	if !s.direct || math.IsInf(fitted, 0) && fitted != f {
		return s.appendSpelt(v, types.Value{Float: f})
	}
	v.AppendFloat(fitted)
	return nil
}

// AppendDecimal appends a DECIMAL.
func (s *Scalar) AppendDecimal(v *vector.Vector, unscaled decimal.Int128) error {
	if s.direct {
		fitted, ok := decimal.Shift(unscaled, s.to.Scale-s.from.Scale, decimal.HalfAway)
		if ok && fitted.Fits(s.to.Precision) {
			v.AppendDecimal(fitted)
			return nil
		}
	}
	return s.appendSpelt(v, types.Value{Decimal: unscaled})
}

var errNotText = errors.New("the value is not UTF-8 text; declare the column BYTES")

// AppendBytes appends a STRING or BYTES.
func (s *Scalar) AppendBytes(v *vector.Vector, value []byte) error {
	switch {
	case !s.direct:
		return s.appendText(v, value)
	case s.to.Kind == types.KindString && !utf8.Valid(value):
		return errNotText
	default:
		v.AppendBytes(value)
		return nil
	}
}

func (s *Scalar) appendSpelt(v *vector.Vector, value types.Value) error {
	spelt := []byte(text.Format(s.from, value, s.zone))
	if s.direct {
		return text.Invalid(s.to, spelt)
	}
	return s.appendText(v, spelt)
}

func (s *Scalar) appendText(v *vector.Vector, spelt []byte) error {
	if !s.parse(v, spelt) {
		return text.Invalid(s.to, spelt)
	}
	return nil
}
