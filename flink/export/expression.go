package export

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// term is how a column is spelled at one place in a query.
type term struct {
	sql string
	// plain is set if sql only names a column. Otherwise it is an expression, safe next to any operator.
	plain bool
	// rowtime is set if Flink takes it for an event time.
	rowtime bool
}

// scope holds the columns that an expression may read.
type scope map[expr.ColumnID]term

// speller writes the expressions of one statement. It goes on after a refusal, and keeps the first.
type speller struct {
	*Exporter
	// pos is the part of the statement at hand.
	pos   diag.Pos
	fault error
}

func (s *speller) refuse(format string, args ...any) *diag.Error {
	fault := diag.Errorf(s.pos, format, args...)
	if s.fault == nil {
		s.fault = fault
	}
	return fault
}

// spell writes an expression that stands alone.
func (s *speller) spell(e expr.Expr, in scope) string {
	sql, _ := s.expression(e, in)
	return sql
}

// operand writes an expression that stands next to an operator.
func (s *speller) operand(e expr.Expr, in scope) string {
	sql, isOperation := s.expression(e, in)
	if isOperation {
		return "(" + sql + ")"
	}
	return sql
}

// conjunct writes a condition that stands next to AND.
func (s *speller) conjunct(e expr.Expr, in scope) string {
	if call, ok := e.(*expr.Call); ok && call.Name == expr.Or {
		return s.operand(e, in)
	}
	return s.spell(e, in)
}

func (s *speller) expression(e expr.Expr, in scope) (sql string, isOperation bool) {
	switch e := e.(type) {
	case *expr.Column:
		return in[e.ID].sql, false
	case *expr.Literal:
		sql = s.literal(e)
		return sql, sql[0] == '-'
	}
	call := e.(*expr.Call)
	s.check(call)
	s.checkCollectionOrder(call)
	if sql := s.operator(call, in); sql != "" {
		return sql, true
	}
	return s.function(call, in), false
}

// arguments writes a call's arguments. Flink must be told to take a date for a timestamp, while a whole
// number needs no type where another argument gives it.
func (s *speller) arguments(c *expr.Call, in scope, spell func(expr.Expr, scope) string) []string {
	_, compares := expr.AsComparison(c)
	hasTimestamp := slices.ContainsFunc(c.Args, func(arg expr.Expr) bool { return arg.Type().IsTimestamp() })
	amongTimestamps := c.Name != expr.Cast && c.Name != expr.TryCast && (c.Of.IsTimestamp() || hasTimestamp)
	hasBigInt := slices.ContainsFunc(c.Args, func(arg expr.Expr) bool {
		return !expr.IsLiteral(arg) && arg.Type().Kind == types.KindBigInt
	})
	return mapped(c.Args, func(arg expr.Expr) string {
		if arg.Type().Kind == types.KindDate && amongTimestamps {
			return cast(s.spell(arg, in), types.Timestamp(0))
		}
		n, isNumber := expr.IntValue(arg)
		typeIsGiven := compares || c.Name == expr.In || hasBigInt && arg.Type().Kind == types.KindBigInt
		if isNumber && n >= 0 && arg.Type().IsInteger() && typeIsGiven {
			return strconv.FormatInt(n, 10)
		}
		return spell(arg, in)
	})
}

// operator writes a call that is not spelled as a function, and gives nothing for one that is.
func (s *speller) operator(c *expr.Call, in scope) string {
	args := func() []string { return s.arguments(c, in, s.operand) }
	switch c.Name {
	case expr.And, expr.Or, expr.Concat, expr.Add, expr.Subtract, expr.Multiply, expr.Divide, expr.Modulo:
		return strings.Join(args(), " "+c.Name+" ")
	case expr.Equal, expr.NotEqual, expr.Less, expr.LessOrEqual, expr.Greater, expr.GreaterOrEqual, expr.NotDistinct:
		if c.Name != expr.NotDistinct && expr.Same(c.Args[0], c.Args[1]) && expr.Deterministic(c) {
			// Flink would fold this to a constant, although the value may be NULL.
			outcome := s.literal(expr.Bool(strings.Contains(c.Name, "=")))
			return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", args()[0], outcome)
		}
		return strings.Join(s.arguments(withoutDifference(c), in, s.operand), " "+c.Name+" ")
	case expr.IsNull, expr.IsNotNull, expr.IsTrue, expr.IsFalse, expr.IsNotTrue, expr.IsNotFalse:
		return args()[0] + " " + c.Name
	case expr.Not:
		return "NOT " + args()[0]
	case expr.Negate:
		return "-" + args()[0]
	case expr.In:
		list := args()
		return list[0] + " IN (" + strings.Join(list[1:], ", ") + ")"
	case expr.Like, expr.ILike, "SIMILAR":
		return matching(c, args())
	default:
		return ""
	}
}

// withoutDifference turns a comparison of a - b with an interval, which Flink cannot compute for
// times, into one of a with b + interval.
func withoutDifference(c *expr.Call) *expr.Call {
	for side, arg := range c.Args {
		if difference, ok := arg.(*expr.Call); ok && isDifference(difference) && c.Name != expr.NotDistinct {
			args := make([]expr.Expr, 2)
			earlier, interval := difference.Args[1], c.Args[1-side]
			args[side] = difference.Args[0]
			args[1-side] = &expr.Call{Name: expr.Add, Args: []expr.Expr{earlier, interval}, Of: earlier.Type()}
			return &expr.Call{Name: c.Name, Args: args, Of: c.Of}
		}
	}
	return c
}

func isDifference(c *expr.Call) bool {
	return c.Name == expr.Subtract && c.Of.Kind == types.KindInterval && c.Args[0].Type().Kind != types.KindInterval
}

func matching(c *expr.Call, args []string) string {
	word, escape := " LIKE ", ""
	switch c.Name {
	case expr.ILike:
		args[0], args[1] = "LOWER("+args[0]+")", "LOWER("+args[1]+")"
	case "SIMILAR":
		word = " SIMILAR TO "
	}
	if len(args) > 2 {
		escape = " ESCAPE " + args[2]
	} else if pattern, ok := c.Args[1].(*expr.Literal); !ok || strings.Contains(pattern.Value.Bytes, `\`) {
		escape = ` ESCAPE '\'`
	}
	return args[0] + word + args[1] + escape
}

func (s *speller) function(c *expr.Call, in scope) string {
	args, word := s.arguments(c, in, s.spell), func(k int) string { return c.Args[k].(*expr.Literal).Value.Bytes }
	if sql := s.collectionCall(c, args); sql != "" {
		return sql
	}
	switch c.Name {
	case expr.Cast, expr.TryCast:
		return c.Name + "(" + args[0] + " AS " + cleanName(c.Of.String()) + ")"
	case expr.Clamp:
		return clamp(s.operand(c.Args[0], in), c.Of)
	case expr.Row:
		return cast("ROW("+strings.Join(args, ", ")+")", c.Of)
	case expr.Field:
		index, _ := expr.IntValue(c.Args[1])
		if _, isCall := c.Args[0].(*expr.Call); isCall && c.Args[0].(*expr.Call).Name != expr.Field {
			args[0] = "(" + args[0] + ")"
		}
		return args[0] + "." + quoteName(c.Args[0].Type().Fields[index].Name)
	case expr.Case:
		last := len(args) - 1
		return "CASE" + pairs(args[:last], " WHEN %s THEN %s", "") + " ELSE " + args[last] + " END"
	case "ONLY_VALUE":
		s.warn("a subquery used as a value is not checked on Flink: if it has several rows, the least is taken")
		return s.operand(c.Args[0], in)
	case "CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME", "LOCALTIMESTAMP", "LOCALTIME":
		return c.Name
	case "EXTRACT":
		return "EXTRACT(" + word(0) + " FROM " + args[1] + ")"
	case "TIMESTAMPDIFF":
		return s.timeDifference(c, word(0), in)
	case "LAST_DAY":
		return "(FLOOR(" + cast(args[0], types.Date) + " TO MONTH) + INTERVAL '1' MONTH - INTERVAL '1' DAY)"
	case "DATE_FORMAT":
		if c.Args[0].Type().Kind == types.KindDate {
			args[0] = cast(args[0], types.Timestamp(0))
		}
	case "TO_TIMESTAMP_LTZ":
		// Flink reads text in UTC unless it is given a zone.
		if c.Args[0].Type().Kind == types.KindString && len(args) < 3 && !s.inUTC() {
			args = append(append(args, "'yyyy-MM-dd HH:mm:ss'")[:2], quoteText(s.settings.TimeZone.String()))
		}
	case "IS_JSON":
		return fmt.Sprintf("CASE WHEN %[1]s IS NOT NULL THEN %[1]s IS JSON END", s.operand(c.Args[0], in))
	case "LPAD", "RPAD":
		args = append(args, "' '")[:3]
	case "HEX", "TO_BASE64", "MD5", "SHA1", "SHA2", "SHA224", "SHA256", "SHA384", "SHA512":
		if c.Args[0].Type().Kind == types.KindBytes {
			args[0] = s.textOf(c, in)
		}
	case "FLOOR", "CEIL":
		if len(args) == 2 {
			return c.Name + "(" + args[0] + " TO " + word(1) + ")"
		}
	case "TRIM":
		return "BTRIM(" + strings.Join(args, ", ") + ")"
	case "POSITION":
		return "LOCATE(" + strings.Join(args, ", ") + ")"
	case "OVERLAY":
		return "OVERLAY(" + args[0] + " PLACING " + args[1] + " FROM " + strings.Join(args[2:], " FOR ") + ")"
	case "JSON_OBJECT":
		return "JSON_OBJECT(" + pairs(s.jsonValues(c, in, 2), "KEY %s VALUE %s", ", ") + ")"
	case "JSON_ARRAY":
		args = s.jsonValues(c, in, 1)
	}
	return c.Name + "(" + strings.Join(args, ", ") + ")"
}

// clamp writes a number in the DECIMAL type in which it is compared. One that is too large for the type becomes
// the type's greatest or least value, since Flink's cast would make it NULL.
func clamp(number string, t types.Type) string {
	greatest := strings.Repeat("9", t.Precision-t.Scale) + "." + strings.Repeat("9", t.Scale)
	limit := "1" + strings.Repeat("0", t.Precision-t.Scale)
	return fmt.Sprintf("CASE WHEN %[1]s >= %[2]s THEN %[3]s WHEN %[1]s <= -%[2]s THEN %[4]s ELSE %[5]s END",
		number, limit, cast(quoteText(greatest), t), cast(quoteText("-"+greatest), t), cast(number, t))
}

// timeDifference writes TIMESTAMPDIFF. Flink's counts whole seconds first, in 32 bits, whatever the unit.
func (s *speller) timeDifference(c *expr.Call, unit string, in scope) string {
	args := s.arguments(c, in, s.spell)
	if unit != "MILLISECOND" && unit != "MICROSECOND" {
		return cast("TIMESTAMPDIFF("+unit+", "+args[1]+", "+args[2]+")", c.Of)
	}
	micros := func(k int) string {
		if !c.Args[k].Type().IsTimestamp() {
			return "EXTRACT(EPOCH FROM " + args[k] + ") * 1000000"
		}
		return fmt.Sprintf("(EXTRACT(EPOCH FROM %[1]s) * 1000000 + EXTRACT(MICROSECOND FROM %[1]s))", args[k])
	}
	difference := "(" + micros(2) + " - " + micros(1) + ")"
	if unit == "MILLISECOND" {
		return "(" + difference + " / 1000)"
	}
	return difference
}

// textOf writes the text that a function of bytes has been given. Flink's take only text.
func (s *speller) textOf(c *expr.Call, in scope) string {
	if converted, ok := c.Args[0].(*expr.Call); ok && converted.Name == expr.Cast {
		return s.spell(converted.Args[0], in)
	}
	s.refuse("Flink's %s takes text, not BYTES", c.Name)
	return ""
}

func pairs(args []string, format, separator string) string {
	var spelled []string
	for pair := range slices.Chunk(args, 2) {
		spelled = append(spelled, fmt.Sprintf(format, pair[0], pair[1]))
	}
	return strings.Join(spelled, separator)
}

// jsonValues writes the arguments of a JSON constructor. The last of every stride arguments is a value,
// which the binder has wrapped in JSON_STRING; Flink encodes it by itself, so the wrapping is removed.
func (s *speller) jsonValues(c *expr.Call, in scope, stride int) []string {
	args := slices.Clone(c.Args)
	for k := stride - 1; k < len(args); k += stride {
		switch arg := args[k].(type) {
		case *expr.Call:
			if arg.Name == "JSON_STRING" {
				args[k] = arg.Args[0]
			}
		case *expr.Literal: // its encoding has been computed already
			if !arg.Value.Null {
				args[k] = &expr.Call{Name: "JSON", Args: []expr.Expr{arg}, Of: arg.Of}
			}
		}
	}
	return mapped(args, func(arg expr.Expr) string { return s.spell(arg, in) })
}
