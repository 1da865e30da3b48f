package export

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// collectionCall writes a call on collections that Flink spells in its own way, and gives nothing for any other.
func (s *speller) collectionCall(c *expr.Call, args []string) string {
	if len(c.Args) > 0 && c.Args[0].Type().Kind == types.KindMultiset &&
		(c.Name == expr.Item || c.Name == "CARDINALITY") {
		s.refuse("Flink cannot take the CARDINALITY or a subscript of a MULTISET").WithHint("use UNNEST")
	}
	switch c.Name {
	case expr.Multiset:
		s.refuse("Flink has no MULTISET[..]").WithHint("make one with COLLECT")
		return "NULL"
	case expr.Array, expr.Map:
		if len(args) == 0 {
			return s.emptyCollection(c.Of)
		}
		// Flink would pad texts to one length, and take the type for NOT NULL.
		for i, arg := range c.Args {
			if literal, ok := arg.(*expr.Literal); ok && !literal.Value.Null && literal.Of.Kind == types.KindString {
				args[i] = cast(args[i], types.String)
			}
		}
		return c.Name + "[" + strings.Join(args, ", ") + "]"
	case expr.Item:
		if _, isColumn := c.Args[0].(*expr.Column); !isColumn {
			args[0] = "(" + args[0] + ")"
		}
		if key := c.Args[1].Type(); !c.Args[0].Type().IsKeyed() && key.Kind != types.KindInt {
			args[1] = cast(args[1], types.Int)
		}
		return args[0] + "[" + args[1] + "]"
	case expr.JSONElements:
		return "JSON_QUERY(" + args[0] + ", '$' RETURNING ARRAY<STRING>)"
	case "STR_TO_MAP":
		if len(args) == 2 {
			return "STR_TO_MAP(" + args[0] + ", " + args[1] + ", '=')"
		}
	}
	return ""
}

// emptyCollection works round Flink's constructors, which need an element.
func (s *speller) emptyCollection(t types.Type) string {
	empty := func(element types.Type) string {
		return "ARRAY_SLICE(ARRAY[" + s.literal(expr.Null(element)) + "], 2, 1)"
	}
	if t.Kind == types.KindMap {
		return "MAP_FROM_ARRAYS(" + empty(t.Element()) + ", " + empty(t.Mapped()) + ")"
	}
	return empty(t.Element())
}

// checkCollectionOrder refuses a call that needs collections to have an order.
func (s *speller) checkCollectionOrder(c *expr.Call) {
	ordering := []string{expr.Less, expr.LessOrEqual, expr.Greater, expr.GreaterOrEqual, "GREATEST", "LEAST"}
	if slices.Contains(ordering, c.Name) && c.Args[0].Type().Holds(types.Type.IsCollection) {
		s.refuse("Flink cannot compare values of %s with %s", c.Args[0].Type(), c.Name)
	}
}

func (q *query) tableFunction(node *plan.TableFunction) *block {
	b := q.upTo(joined, node.Input, expr.Columns(node.Args...)...)
	if node.Name != expr.Unnest {
		q.refuse("Flink has no table function %s", node.Name)
		return b
	}
	collection := node.Args[0].Type()
	ofRows := collection.Kind != types.KindMap && collection.Element().Kind == types.KindRow
	switch {
	case node.Condition != nil:
		q.refuse("a LEFT JOIN UNNEST is exported with only ON TRUE, the form that was checked on Flink").
			WithHint("filter the array, or use an inner join")
	case ofRows && node.Outer && node.Ordinality != nil:
		q.refuse("Flink cannot plan a LEFT JOIN UNNEST of rows WITH ORDINALITY").WithHint("use CROSS JOIN")
	case ofRows:
		q.warn("UNNEST on Flink leaves out an element that is a NULL row, or with ORDINALITY fails on it")
	case collection.IsKeyed() && node.Ordinality != nil:
		q.warn("the entries of a %s may be numbered in another order on Flink", collection.Kind)
	}
	if _, constant := node.Args[0].(*expr.Literal); constant && q.streaming {
		// Flink runs this, which is also how grouping sets are written, as a join that has no times or windows.
		b.materialize(node.Input.Columns()...)
		b = q.wrap(b, node.Input.Columns())
		for _, column := range node.Kept {
			delete(q.bounds, column.ID)
		}
	}
	call := "UNNEST(" + q.spell(node.Args[0], b.scope) + ")"
	if node.Ordinality != nil {
		call += " WITH ORDINALITY"
	}
	names := namesOf(node.Made())
	made := q.open(call, "unnested", node.Made(), names)
	made.columnList = " (" + strings.Join(mapped(names, quoteName), ", ") + ")"
	if node.Outer {
		b.joins += "\nLEFT JOIN " + made.from() + " ON TRUE"
	} else {
		b.joins += "\nCROSS JOIN " + made.from()
	}
	maps.Copy(b.scope, made.scope)
	b.stage, b.window = joined, nil
	return b
}
