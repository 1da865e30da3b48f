package export

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// check refuses a call that Flink cannot compute, and warns of one that it computes otherwise.
func (s *speller) check(c *expr.Call) {
	isArithmetic := c.Name == expr.Add || c.Name == expr.Subtract || c.Name == expr.Multiply
	switch {
	case c.Name == "OCTET_LENGTH", expr.IsPostgreSQLs(c):
		s.refuse("Flink has no function %s", c.Name)
	case expr.FindRegistered(c.Name) != nil:
		s.refuseRegistered(c.Name)
	case c.Name == "PRINTF" && slices.ContainsFunc(c.Args, isDecimal):
		s.refuse("Flink's PRINTF gives NULL for a DECIMAL under %%f").WithHint("CAST it to DOUBLE or STRING")
	case isDifference(c):
		s.refuse("Flink cannot subtract one time from another").WithHint("use TIMESTAMPDIFF")
	case c.Of.Kind == types.KindDecimal && isArithmetic:
		if flinks := expr.FlinkDecimalResult(c.Name, c.Args[0].Type(), c.Args[1].Type()); flinks.Scale < c.Of.Scale {
			s.refuse("Flink would round %s from %d places to %d", expr.String(c), c.Of.Scale, flinks.Scale).
				WithHint("CAST the operands to fewer digits before the point, so that the result fits in 38")
		}
	case c.Name == expr.Cast && c.Of.Whole && expr.CanFail(c):
		s.warn("a DECIMAL column with no precision refuses a fraction here, but rounds it on Flink")
	case c.Name == expr.Cast && c.Of.Kind == types.KindDecimal && narrowsDecimal(c.Args[0].Type(), c.Of):
		s.warn("a number too large for its DECIMAL is an error here, but NULL on Flink")
	case c.Of.IsInteger() && isArithmetic,
		c.Name == expr.Cast && c.Of.IsInteger() && c.Args[0].Type().IsNumeric() && c.Args[0].Type().Kind > c.Of.Kind:
		s.warnOfOverflow()
	case c.Name == "RAND", c.Name == "RAND_INTEGER":
		s.warn("%s gives other numbers on Flink, with a seed too", c.Name)
	default:
		s.checkZones(c)
	}
}

func isDecimal(e expr.Expr) bool { return e.Type().Kind == types.KindDecimal }

func narrowsDecimal(from, to types.Type) bool {
	common, isNumber := expr.CommonType(from, to)
	return isNumber && (common.Kind != types.KindDecimal || common.Precision-common.Scale > to.Precision-to.Scale)
}

// checkZones covers the calls in which Flink loses a time zone.
func (s *speller) checkZones(c *expr.Call) {
	isLocal := func(k int) bool { return c.Args[k].Type().Kind == types.KindTimestampLTZ && !s.inUTC() }
	switch {
	case c.Name == "DATE_FORMAT" && c.Args[0].Type().Kind != types.KindString && hasZoneLetter(c):
		s.refuse("Flink's DATE_FORMAT cannot write a zone or an offset").WithHint("FROM_UNIXTIME can")
	case c.Name == "TO_TIMESTAMP_LTZ" && hasZoneLetter(c):
		s.refuse("Flink's TO_TIMESTAMP_LTZ ignores a zone or an offset in the text").
			WithHint("write TO_TIMESTAMP_LTZ(UNIX_TIMESTAMP(text, pattern), 0)")
	case c.Name == "EXTRACT" && expr.Same(c.Args[0], expr.Text("EPOCH")) && isLocal(1):
		s.refuse("Flink's seconds since 1970 of a TIMESTAMP_LTZ are off by the offset of %s", s.settings.TimeZone).
			WithHint("SET 'table.local-time-zone' = 'UTC'")
	case (c.Name == expr.Add || c.Name == expr.Subtract) && c.Args[1].Type().Kind == types.KindMonthInterval &&
		isLocal(0):
		s.warn("months are added to a TIMESTAMP_LTZ in the session's zone here, but in UTC on Flink")
	}
}

func (s *speller) inUTC() bool { return s.settings.TimeZone.String() == time.UTC.String() }

// hasZoneLetter reports whether a call's second argument is a constant date pattern with a zone or an offset.
func hasZoneLetter(c *expr.Call) bool {
	if len(c.Args) < 2 {
		return false
	}
	pattern, isConstant := c.Args[1].(*expr.Literal)
	if !isConstant {
		return false
	}
	layout, err := text.NewLayout(pattern.Value.Bytes, text.DateTimeFormatter)
	return err == nil && layout.HasZone()
}

func (s *speller) warnOfOverflow() {
	s.warn("integer overflow is an error here, but wraps round on Flink")
}
