package jdbc

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// The database is asked for at least the rows that the query needs, and the engine then tests them itself. So a
// condition is sent only as far as it cannot lose a row there, nor fail. The two may disagree on the order of
// texts, and a declared type may have rounded a value.

// predicate writes a condition.
type predicate func(*statement)

// comparable reports whether the database compares a column with a value of the declared type as we do.
func (c boundColumn) comparable() bool {
	switch c.declared.Kind {
	case types.KindDecimal:
		return c.nearest.Kind == types.KindDecimal && c.nearest.Scale <= c.declared.Scale
	case types.KindBoolean, types.KindDate:
		return c.nearest.Kind == c.declared.Kind
	case types.KindTime, types.KindTimestamp, types.KindTimestampLTZ:
		return c.nearest.Kind == c.declared.Kind && c.nearest.Precision <= c.declared.Precision
	default:
		return c.declared.IsInteger() && c.nearest.IsInteger()
	}
}

var uuidText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
})

// mayEqual reports whether a STRING column can have a value. One that it cannot have would be refused.
func (c boundColumn) mayEqual(value string) bool {
	return utf8.ValidString(value) && !strings.Contains(value, "\x00") &&
		(c.family != uuid || uuidText().MatchString(value))
}

// where returns what can be sent of a condition whose columns have fields' indexes as IDs, or nil.
func (s *selection) where(condition expr.Expr) predicate {
	call, ok := condition.(*expr.Call)
	if !ok {
		return nil
	}
	if call.Name != expr.And && call.Name != expr.Or {
		return s.comparison(call)
	}
	var parts []predicate
	for _, arg := range call.Args {
		if part := s.where(arg); part != nil {
			parts = append(parts, part)
		} else if call.Name == expr.Or {
			return nil
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return func(out *statement) {
		separator := "("
		for _, part := range parts {
			out.add(separator)
			part(out)
			separator = " " + call.Name + " "
		}
		out.add(")")
	}
}

var mirrored = map[string]string{
	expr.Equal: expr.Equal, expr.NotEqual: expr.NotEqual, expr.Less: expr.Greater, expr.Greater: expr.Less,
	expr.LessOrEqual: expr.GreaterOrEqual, expr.GreaterOrEqual: expr.LessOrEqual,
}

// comparison translates a test of one column against literals.
func (s *selection) comparison(call *expr.Call) predicate {
	operator, args := call.Name, call.Args
	if mirrored[operator] != "" && expr.StoredColumn(args[0]) == nil {
		operator, args = mirrored[operator], []expr.Expr{args[1], args[0]}
	}
	c, found := s.columnOf(args)
	if !found {
		return nil
	}
	name := s.dialect.quote(c.name)
	if operator == expr.IsNull || operator == expr.IsNotNull {
		return func(out *statement) { out.add(name, " ", operator) }
	}
	var literals []*expr.Literal
	for _, arg := range args[1:] {
		literal, ok := arg.(*expr.Literal)
		if !ok || !c.mayEqual(literal.Value.Bytes) && c.declared.Kind == types.KindString {
			return nil
		}
		literals = append(literals, literal)
	}
	equates := operator == expr.Equal || operator == expr.In
	switch {
	case !equates && mirrored[operator] == "":
		return nil
	case c.comparable(), equates && c.declared.Kind == types.KindString && c.family != otherType:
		return compare(name, operator, literals...)
	case c.declared.IsTimestamp() && c.nearest.Kind == c.declared.Kind && !literals[0].Value.Null:
		return compareTruncated(name, operator, literals[0])
	default:
		return nil
	}
}

// columnOf returns the column that is the first of some arguments.
func (s *selection) columnOf(args []expr.Expr) (boundColumn, bool) {
	if len(args) == 0 || expr.StoredColumn(args[0]) == nil {
		return boundColumn{}, false
	}
	at := slices.Index(s.request.Wanted, int(expr.StoredColumn(args[0]).ID))
	if at < 0 {
		return boundColumn{}, false
	}
	return s.columns[at], true
}

func compare(name, operator string, literals ...*expr.Literal) predicate {
	return func(out *statement) {
		separator := name + " " + operator + " ("
		for _, literal := range literals {
			out.add(separator)
			out.bindValue(literal.Of, literal.Value)
			separator = ", "
		}
		out.add(")")
	}
}

// compareTruncated is for a time that has more digits there than here, and so may be up to a second later.
func compareTruncated(name, operator string, literal *expr.Literal) predicate {
	later := &expr.Literal{Of: literal.Of, Value: types.Value{Int: literal.Value.Int + types.Second}}
	switch {
	case operator == expr.Greater || operator == expr.GreaterOrEqual:
		return compare(name, operator, literal)
	case (operator == expr.Less || operator == expr.LessOrEqual) && later.Value.Int <= types.MaxTimestamp:
		return compare(name, expr.Less, later)
	default:
		return nil
	}
}
