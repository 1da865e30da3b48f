package expr

import (
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// Null returns the NULL of a type.
func Null(t types.Type) *Literal { return &Literal{Value: types.Value{Null: true}, Of: t} }

// Bool returns TRUE or FALSE.
func Bool(truth bool) *Literal {
	return &Literal{Value: types.Value{Int: bit(truth)}, Of: types.Boolean}
}

// Int returns n as an INT, or as a BIGINT if it is too large for that.
func Int(n int64) *Literal {
	if n != int64(int32(n)) {
		return BigInt(n)
	}
	return &Literal{Value: types.Value{Int: n}, Of: types.Int}
}

// BigInt returns n as a BIGINT.
func BigInt(n int64) *Literal { return &Literal{Value: types.Value{Int: n}, Of: types.BigInt} }

// Text returns a STRING.
func Text(s string) *Literal { return &Literal{Value: types.Value{Bytes: s}, Of: types.String} }

// Interval returns a fixed length of time.
func Interval(d time.Duration) *Literal {
	return &Literal{Value: types.Value{Int: d.Microseconds()}, Of: types.Interval}
}

// Number reads a numeric literal: a DOUBLE if it has an exponent, an integer if it can be one, and
// otherwise the DECIMAL of its digits.
func Number(spelling string) (*Literal, error) {
	if n, ok := text.ParseInt([]byte(spelling)); ok {
		return Int(n), nil
	}
	t := types.Double
	if !strings.ContainsAny(spelling, "eE") {
		whole, fraction, _ := strings.Cut(spelling, ".")
		t = types.Decimal(max(len(strings.TrimLeft(whole, "+-0"))+len(fraction), 1), len(fraction))
	}
	if t.Precision > types.MaxDecimalPrecision {
		return nil, diag.Errorf(0, "%s has more than the %d digits of a DECIMAL",
			text.Excerpt([]byte(spelling)), types.MaxDecimalPrecision).
			WithHint("add E0 to make it a DOUBLE")
	}
	return parseLiteral(spelling, t)
}

func parseLiteral(spelling string, t types.Type) (*Literal, error) {
	value, err := text.ParseValue(t, spelling, nil)
	if err != nil {
		return nil, diag.StateOf(err).Errorf(0, "%v", err)
	}
	return &Literal{Value: value, Of: t}, nil
}

// known returns e's value if e is a literal other than NULL.
func known(e Expr) (types.Value, bool) {
	if literal, ok := e.(*Literal); ok {
		return literal.Value, !literal.Value.Null
	}
	return types.Value{}, false
}

func isNullLiteral(e Expr) bool {
	literal, ok := e.(*Literal)
	return ok && literal.Value.Null
}

func isTextLiteral(e Expr) bool {
	_, ok := known(e)
	return ok && e.Type().Kind == types.KindString
}

func bit(truth bool) int64 {
	if truth {
		return 1
	}
	return 0
}
