package expr

import (
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// AnyElement follows a comparison in the name of a call such as x = ANY (array).
const AnyElement = " ANY"

// BitAnd is the & of two integers.
const BitAnd = "&"

// postgresFunctions are those of PostgreSQL's that do not depend on the catalog, and that Flink lacks.
var postgresFunctions = map[string]function{
	Equal + AnyElement:          anyElement(same),
	NotEqual + AnyElement:       anyElement(below | above),
	Less + AnyElement:           anyElement(below),
	LessOrEqual + AnyElement:    anyElement(below | same),
	Greater + AnyElement:        anyElement(above),
	GreaterOrEqual + AnyElement: anyElement(above | same),
	BitAnd: {
		resolve: matching("integer, integer", resolveAlternatives),
		kernel:  each(func(r *row) error { return r.putInt(r.int(0) & r.int(1)) }),
	},

	"ARRAY_TO_STRING":   alias("ARRAY_JOIN"),
	"JSON_BUILD_OBJECT": alias(jsonObject),
	"STARTS_WITH":       alias("STARTSWITH"),
	"STRPOS":            alias("INSTR"),

	"ARRAY_LENGTH": arrayBound(func(_, count int64) int64 { return count }),
	"ARRAY_LOWER":  arrayBound(func(first, _ int64) int64 { return first }),
	"ARRAY_UPPER":  arrayBound(func(first, count int64) int64 { return first + count - 1 }),
	"QUOTE_IDENT": plain(types.String, "text", func(r *row) error {
		return r.putText(pgtypes.QuoteName(r.text(0)))
	}),
	"SPLIT_PART":      fallible(types.String, "text, text, integer", splitPart),
	"STRING_TO_ARRAY": {resolve: matching("text, text", resolveStringToArray)},
	"FORMAT_TYPE":     {resolve: resolveFormatType, kernel: each(formatType), seesNulls: true},
	"PG_SIZE_PRETTY":  plain(types.String, "integer", prettySize),
}

func init() { define(postgresFunctions) }

// IsPostgreSQLs reports whether a call is of a function that only PostgreSQL has.
func IsPostgreSQLs(c *Call) bool { return postgresFunctions[c.Name].kernel != nil }

// FirstPlace returns the subscript of the first element of an array.
func FirstPlace(array types.Type) int64 { return bit(array.Guise != types.Vector) }

// anyElement defines a comparison that is true if it is for some element, and else NULL if it is for some.
func anyElement(wanted outcomes) function {
	resolve := matching("value, value", resolveAnyElement)
	return function{resolve: resolve, seesNulls: true, kernel: each(func(r *row) error {
		if r.isNull(1) {
			return r.putNull()
		}
		e, unknown := r.entries(1), false
		value, i := r.at(0)
		for at := e.from; at < e.to; at++ {
			if value.IsNull(i) || e.elements().IsNull(at) {
				unknown = true
			} else if wanted.has(int64(vector.Compare(value, i, e.elements(), at))) == 1 {
				return r.putBool(true)
			}
		}
		if unknown {
			return r.putNull()
		}
		return r.putBool(false)
	})}
}

// resolveAnyElement makes an equality with elements that are known one by one an IN, which indexes and hashing serve.
func resolveAnyElement(c *Call) (_ Expr, err error) {
	value, array := c.Args[0], c.Args[1]
	if isTextLiteral(array) || array.Type().Kind == types.KindNull {
		array, err = NewCast(array, types.Array(orIfNull(value.Type(), types.String)), false)
		if err != nil {
			return nil, err
		}
	}
	if array.Type().Kind != types.KindArray {
		return nil, diag.DatatypeMismatch.Errorf(0, "ANY and ALL need an ARRAY or a subquery, but this is %s",
			array.Type())
	}
	if elements := elementsOf(array); c.Name == Equal+AnyElement && len(elements) > 0 {
		return NewCall(In, append([]Expr{value}, elements...)...)
	}
	matched := &Call{Name: c.Name, Args: []Expr{array, value}}
	if err := matchElement(matched); err != nil {
		return nil, err
	}
	c.Args = []Expr{matched.Args[1], matched.Args[0]}
	return typed(c, types.Boolean)
}

// elementsOf returns those of a constant or of ARRAY[..], and otherwise nil.
func elementsOf(array Expr) (elements []Expr) {
	if constructor, ok := asCall(array, Array); ok {
		return constructor.Args
	}
	value, _ := known(array)
	for _, element := range value.Fields {
		elements = append(elements, &Literal{Value: element, Of: array.Type().Element()})
	}
	return elements
}

// spellsArray reports whether e is a literal such as '{1,2}'.
func spellsArray(e Expr) bool {
	return isTextLiteral(e) && strings.HasPrefix(strings.TrimSpace(e.(*Literal).Value.Bytes), "{")
}

// spelledArray converts such a literal to an ARRAY.
func spelledArray(e Expr, t types.Type, try bool) (Expr, error) {
	elements, err := pgtypes.SplitArray([]byte(e.(*Literal).Value.Bytes))
	if err != nil && try {
		return Null(t), nil
	}
	if err != nil {
		return nil, diag.StateOf(err).Errorf(0, "%v", err)
	}
	texts := &Literal{Of: types.Array(types.String)}
	for _, element := range elements {
		texts.Value.Fields = append(texts.Value.Fields, types.Value{Null: element == nil, Bytes: string(element)})
	}
	if t.Element().Kind == types.KindNull {
		return texts, nil
	}
	return NewCast(texts, t, try)
}

// arrayBound defines a function of an array and a dimension. It is NULL for an empty array, and for any dimension
// but the first.
func arrayBound(bound func(first, count int64) int64) function {
	resolve := func(c *Call) (Expr, error) {
		c.Args = append(c.Args, Int(FirstPlace(c.Args[0].Type())))[:3]
		return typed(c, types.Int)
	}
	return function{resolve: matching("array, integer", resolve), kernel: each(func(r *row) error {
		count := int64(r.entries(0).len())
		if count == 0 || r.int(1) != 1 {
			return r.putNull()
		}
		return r.putInt(bound(r.int(2), count))
	})}
}

// resolveStringToArray differs from SPLIT in that an empty separator leaves the text whole, and NULL splits it into
// characters.
func resolveStringToArray(c *Call) (Expr, error) {
	text, separator := c.Args[0], c.Args[1]
	isEmpty := func(e Expr) Expr { return &Call{Name: Equal, Args: []Expr{e, Text("")}, Of: types.Boolean} }
	parts, err := NewCall("SPLIT", text, &Call{Name: Coalesce, Args: []Expr{separator, Text("")}, Of: types.String})
	if err != nil {
		return nil, err
	}
	whole := &Call{Name: Array, Args: []Expr{text}, Of: parts.Type()}
	hasText := &Call{Name: Not, Args: []Expr{isEmpty(text)}, Of: types.Boolean}
	return NewCall(Case, Conjoin(isEmpty(separator), hasText), whole, parts)
}

// splitPart counts from 1, or back from -1. A part that is not there is empty.
func splitPart(r *row) error {
	parts, place := []string{r.text(0)}, r.int(2)
	if r.text(1) != "" {
		parts = strings.Split(r.text(0), r.text(1))
	}
	switch count := int64(len(parts)); {
	case place == 0:
		return diag.InvalidParameter.Wrap(fmt.Errorf("%s: the parts are counted from 1", r.spell()))
	case place > count || place < -count:
		return r.putText("")
	case place < 0:
		return r.putText(parts[count+place])
	default:
		return r.putText(parts[place-1])
	}
}

func resolveFormatType(c *Call) (Expr, error) {
	if len(c.Args) > 0 && isTextLiteral(c.Args[0]) {
		c.Args[0], _ = NewCast(c.Args[0], types.OID, false) // text converts to any integer
	}
	return returns(types.String, "integer, integer")(c)
}

func formatType(r *row) error {
	modifier := int32(r.int(1))
	if r.isNull(1) {
		modifier = -1
	}
	if r.isNull(0) {
		return r.putNull()
	}
	return r.putText(pgtypes.Format(pgtypes.OID(r.int(0)), modifier))
}

// prettySize takes the least unit in which the size has four digits, or five up to 10239.
func prettySize(r *row) error {
	const limit = 10 << 10
	size := r.int(0)
	if -limit < size && size < limit {
		return r.putText(fmt.Sprintf("%d bytes", size))
	}
	halves, units := size/512, []string{"kB", "MB", "GB", "TB", "PB"}
	for ; len(units) > 1 && max(halves, -halves) >= 2*limit-1; units = units[1:] {
		halves /= 1024
	}
	return r.putText(fmt.Sprintf("%d %s", halves/2+halves%2, units[0]))
}

// Macro is a function whose calls stand for other expressions, which may hold what is known when a statement is
// planned.
type Macro struct {
	// Parameters has the type that each argument should have if it is a statement's parameter.
	Parameters []types.Type
	// Expand checks and converts the arguments. An error is a *diag.Error, whose position is for the caller to set.
	Expand func(args []Expr) (Expr, error)
	// HasEffect is set if expanding a call makes its statement do something, once.
	HasEffect bool
}

// The macros that convert between a name and a regclass or the like. The second argument of ObjectNamed is a NULL
// of the type wanted.
const (
	ObjectNamed  = "OBJECT NAMED"
	NameOfObject = "NAME OF OBJECT"
)
