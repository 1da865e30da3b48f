package introspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/pgsettings"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/types"
)

// function is one that describes the database or the session.
type function struct {
	// parameters has their types, with NULL's for one that takes any. The last few are optional.
	parameters []types.Type
	optional   int
	expand     expander
}

// expander is given arguments that have the types of the parameters.
type expander func(d *Description, args []expr.Expr) (expr.Expr, error)

var (
	regClass = types.Int.As(types.RegClass)
	anyType  = types.Null
)

func takes(parameters ...types.Type) []types.Type { return parameters }

const setConfig = "SET_CONFIG"

var functions = map[string]function{
	"VERSION": text(func(*Description) string {
		return "PostgreSQL " + pgsettings.Find("server_version").Default + " (streamsql)"
	}),
	"CURRENT_USER":       text((*Description).user),
	"CURRENT_ROLE":       text((*Description).user),
	"USER":               text((*Description).user),
	"SESSION_USER":       text((*Description).user),
	"CURRENT_CATALOG":    text((*Description).catalogName),
	"CURRENT_DATABASE":   text((*Description).currentDatabase),
	"CURRENT_SCHEMA":     text(func(d *Description) string { return schemaOf(d.session.Current) }),
	"CURRENT_SCHEMAS":    {takes(types.Boolean), 0, (*Description).currentSchemas},
	"CURRENT_SETTING":    {takes(types.String, types.Boolean), 1, (*Description).currentSetting},
	setConfig:            {takes(types.String, types.String, types.Boolean), 0, (*Description).setConfig},
	"PG_BACKEND_PID":     {nil, 0, (*Description).processID},
	"PG_IS_IN_RECOVERY":  {nil, 0, always(false, types.Boolean)},
	"PG_CLIENT_ENCODING": {nil, 0, always("UTF8", types.String)},
	"PG_GET_KEYWORDS":    {nil, 0, keywords},
	// Connection pools call this. There is no lock for it to release.
	"PG_ADVISORY_UNLOCK_ALL": {nil, 0, always("", types.String)},

	expr.NameOfObject: {takes(anyType), 0, (*Description).nameOfObject},
	expr.ObjectNamed: {takes(types.String, anyType), 0, func(d *Description, args []expr.Expr) (expr.Expr, error) {
		return d.objectNamed(args[0], args[1].Type(), false)
	}},
	"TO_REGCLASS":     toObject(types.RegClass),
	"TO_REGTYPE":      toObject(types.RegType),
	"TO_REGNAMESPACE": toObject(types.RegNamespace),
	"PG_TYPEOF": {takes(anyType), 0, func(_ *Description, args []expr.Expr) (expr.Expr, error) {
		return constant(pgtypes.Of(args[0].Type()), types.Int.As(types.RegType)), nil
	}},
	"PG_GET_USERBYID": {takes(types.OID), 0, func(d *Description, args []expr.Expr) (expr.Expr, error) {
		return lookUp(d.namesOf(types.RegRole), types.String, args[0]), nil
	}},
	"PG_ENCODING_TO_CHAR": {takes(types.Int), 0, func(_ *Description, args []expr.Expr) (expr.Expr, error) {
		return lookUp(map[int]string{utf8Encoding: "UTF8"}, types.String, args[0]), nil
	}},

	"PG_TABLE_IS_VISIBLE": {takes(types.OID), 0, ofRelation(types.Boolean, func(d *Description, r *relation) any {
		return d.isVisible(r)
	})},
	"PG_TYPE_IS_VISIBLE":      {takes(types.OID), 0, always(true, types.Boolean)},
	"PG_FUNCTION_IS_VISIBLE":  {takes(types.OID), 0, always(true, types.Boolean)},
	"PG_COLLATION_IS_VISIBLE": {takes(types.OID), 0, always(true, types.Boolean)},
	"PG_GET_VIEWDEF": {takes(regClass, anyType), 1, ofRelation(types.String, func(_ *Description, r *relation) any {
		return when(r.query != "", r.query)
	})},
	"PG_GET_CONSTRAINTDEF": {takes(types.OID, types.Boolean), 1, ofRelation(types.String, constraintDefinition)},
	"PG_GET_INDEXDEF":      {takes(types.OID, types.Int, types.Boolean), 2, (*Description).indexDefinition},
	"PG_GET_EXPR": {takes(types.String, types.OID, types.Boolean), 1,
		func(_ *Description, args []expr.Expr) (expr.Expr, error) { return args[0], nil }},
	"OBJ_DESCRIPTION": {takes(types.OID, types.String), 1, (*Description).objectDescription},
	"COL_DESCRIPTION": {takes(types.OID, types.Int), 0, func(d *Description, args []expr.Expr) (expr.Expr, error) {
		return d.lookUpNumbered(args[0], args[1], (*relation).comments), nil
	}},

	"HAS_TABLE_PRIVILEGE":      hasPrivilege(1),
	"HAS_ANY_COLUMN_PRIVILEGE": hasPrivilege(1),
	"HAS_COLUMN_PRIVILEGE":     hasPrivilege(2),
	"HAS_SCHEMA_PRIVILEGE":     hasPrivilege(1),
	"HAS_DATABASE_PRIVILEGE":   hasPrivilege(1),

	// These ask about what we do not have, or do not measure.
	"PG_RELATION_IS_PUBLISHABLE":      {takes(regClass), 0, always(false, types.Boolean)},
	"SHOBJ_DESCRIPTION":               unknown(types.String, types.OID, types.String),
	"PG_GET_SERIAL_SEQUENCE":          unknown(types.String, types.String, types.String),
	"PG_GET_STATISTICSOBJDEF_COLUMNS": unknown(types.String, types.OID),
	"PG_TABLESPACE_LOCATION":          {takes(types.OID), 0, always("", types.String)},
	"PG_GET_PARTKEYDEF":               unknown(types.String, types.OID),
	"PG_GET_FUNCTION_RESULT":          unknown(types.String, types.OID),
	"PG_GET_FUNCTION_ARGUMENTS":       unknown(types.String, types.OID),
	"PG_GET_RULEDEF":                  {takes(types.OID, types.Boolean), 1, always(nil, types.String)},
	"PG_GET_TRIGGERDEF":               {takes(types.OID, types.Boolean), 1, always(nil, types.String)},
	"PG_TABLE_SIZE":                   unknown(types.BigInt, regClass),
	"PG_INDEXES_SIZE":                 unknown(types.BigInt, regClass),
	"PG_RELATION_SIZE":                unknown(types.BigInt, regClass),
	"PG_TOTAL_RELATION_SIZE":          unknown(types.BigInt, regClass),
	"PG_DATABASE_SIZE":                unknown(types.BigInt, anyType),
}

// Macro returns the function with a name in upper case, or nil. It calls describe when it is expanded.
func Macro(name string, describe func() *Description) *expr.Macro {
	f, found := functions[name]
	if !found {
		return nil
	}
	expand := func(args []expr.Expr) (_ expr.Expr, err error) {
		if len(args) > len(f.parameters) || len(args) < len(f.parameters)-f.optional {
			return nil, diag.UndefinedFunction.Errorf(0, "%s does not take %d arguments", name, len(args))
		}
		d := describe()
		for i, arg := range args {
			args[i], err = d.convert(arg, f.parameters[i])
			if err != nil {
				return nil, err
			}
		}
		return f.expand(d, args)
	}
	macro := &expr.Macro{Parameters: slices.Clone(f.parameters), Expand: expand, HasEffect: name == setConfig}
	for i, t := range macro.Parameters {
		macro.Parameters[i] = choose(t.IsShownByName(), types.String, t)
	}
	return macro
}

func (d *Description) convert(arg expr.Expr, to types.Type) (expr.Expr, error) {
	switch {
	case to.Kind == types.KindNull:
		return arg, nil
	case to.IsShownByName() && arg.Type().Kind == types.KindString:
		return d.objectNamed(arg, to, false)
	default:
		return expr.Coerce(arg, to)
	}
}

func constant(value any, t types.Type) *expr.Literal {
	return &expr.Literal{Value: valueOf(value), Of: t}
}

// lookUp returns the expression that finds a key among some values of type t, or else is NULL.
func lookUp[K cmp.Ordered, V any](values map[K]V, t types.Type, key expr.Expr) expr.Expr {
	table := &expr.Literal{Value: mapOf(values), Of: types.Map(key.Type(), t)}
	return &expr.Call{Name: expr.Item, Args: []expr.Expr{table, key}, Of: t}
}

func mapOf[K cmp.Ordered, V any](values map[K]V) (entries types.Value) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		entries.Fields = append(entries.Fields, valueOf(key), valueOf(values[key]))
	}
	return entries
}

// lookUpNumbered finds, by its number from 0, one of the texts that a relation has. An empty one is NULL.
func (d *Description) lookUpNumbered(of, number expr.Expr, texts func(*relation) []string) expr.Expr {
	const span = 1 << 32 // beyond any INT, so that no number reaches another relation's texts
	values := map[int64]string{}
	for _, r := range d.relations() {
		for n, text := range texts(r) {
			if text != "" {
				values[int64(r.oid)*span+int64(n)] = text
			}
		}
	}
	first, _ := expr.NewCall(expr.Multiply, of, expr.Int(span)) // all are integers
	key, _ := expr.NewCall(expr.Add, first, number)
	return lookUp(values, types.String, key)
}

func text(value func(*Description) string) function {
	return function{expand: func(d *Description, _ []expr.Expr) (expr.Expr, error) { return expr.Text(value(d)), nil }}
}

func always(value any, t types.Type) expander {
	return func(*Description, []expr.Expr) (expr.Expr, error) { return constant(value, t), nil }
}

func unknown(result types.Type, parameters ...types.Type) function {
	return function{parameters: parameters, expand: always(nil, result)}
}

// ofRelation expands a function whose first argument is the OID of a relation.
func ofRelation(t types.Type, value func(*Description, *relation) any) expander {
	return func(d *Description, args []expr.Expr) (expr.Expr, error) {
		values := map[oid]any{}
		for _, r := range d.relations() {
			if v := value(d, r); v != nil {
				values[r.oid] = v
			}
		}
		return lookUp(values, t, args[0]), nil
	}
}

func toObject(kind types.Guise) function {
	return function{takes(types.String), 0, func(d *Description, args []expr.Expr) (expr.Expr, error) {
		return d.objectNamed(args[0], types.Int.As(kind), true)
	}}
}

func constraintDefinition(_ *Description, r *relation) any {
	if r.index == nil || r.index.constraint == "" {
		return nil
	}
	return r.index.constraint + " " + r.columnList()
}

// indexDefinition gives the whole for the number 0, and one column for any other.
func (d *Description) indexDefinition(args []expr.Expr) (expr.Expr, error) {
	args = append(args, expr.Int(0), expr.Bool(false))
	pretty := expr.Same(args[2], expr.Bool(true))
	return d.lookUpNumbered(args[0], args[1], func(r *relation) (texts []string) {
		if r.index == nil {
			return nil
		}
		table := r.index.table
		texts = append(texts, r.indexDefinition(choose(pretty, d.shortestName(table), table.qualifiedName())))
		for _, c := range r.columns {
			texts = append(texts, pgtypes.QuoteName(c.Name))
		}
		return texts
	}), nil
}

// objectDescription need not be told the catalog, since only relations have comments, and nothing has their OIDs.
func (d *Description) objectDescription(args []expr.Expr) (expr.Expr, error) {
	return d.lookUpNumbered(args[0], expr.Int(0), (*relation).comments), nil
}

// hasPrivilege defines a function of perhaps a user, so many names of an object, and a privilege. The owner has all
// privileges, and any other user those of reading.
func hasPrivilege(names int) function {
	expand := func(d *Description, args []expr.Expr) (expr.Expr, error) {
		reads, err := expr.NewCall("REGEXP", args[len(args)-1], expr.Text(`(?i)\b(select|usage|connect)\s*(,|$)`))
		if err != nil {
			return nil, err
		}
		var owns expr.Expr = expr.Bool(!d.session.ReadOnly)
		if len(args) > names+1 {
			owner := choose(args[0].Type().IsInteger(), constant(ownerOID, types.OID), expr.Text(Owner))
			owns, err = expr.NewCall(expr.Equal, args[0], owner)
		}
		if err != nil {
			return nil, err
		}
		return expr.NewCall(expr.Or, owns, reads)
	}
	return function{make([]types.Type, names+2), 1, expand}
}

func (d *Description) processID([]expr.Expr) (expr.Expr, error) {
	return constant(d.session.ProcessID, types.Int), nil
}

func (d *Description) currentSchemas(args []expr.Expr) (expr.Expr, error) {
	path := []types.Value{valueOf(catalogSchema), valueOf(schemaOf(d.session.Current))}
	texts := types.Array(types.String)
	return expr.NewCall(expr.Case, args[0],
		constant(types.Value{Fields: path}, texts), constant(types.Value{Fields: path[1:]}, texts))
}

func unknownParameter(name string) error {
	return diag.UndefinedObject.Errorf(0, "unrecognized configuration parameter %q", name)
}

func (d *Description) currentSetting(args []expr.Expr) (expr.Expr, error) {
	name, isConstant := args[0].(*expr.Literal)
	mayBeMissing := len(args) > 1 && !expr.Same(args[1], expr.Bool(false))
	if isConstant && !name.Value.Null && !mayBeMissing && pgsettings.Find(name.Value.Bytes) == nil {
		return nil, unknownParameter(name.Value.Bytes)
	}
	values := map[string]string{}
	for name, value := range d.session.Parameters {
		values[strings.ToLower(name)] = value
	}
	lower, err := expr.NewCall("LOWER", args[0])
	if err != nil {
		return nil, err
	}
	return lookUp(values, types.String, lower), nil
}

// setConfig gives the value as it was written. A NULL, which stands for an argument that is yet to come, sets nothing.
func (d *Description) setConfig(args []expr.Expr) (expr.Expr, error) {
	var values [3]types.Value
	for i, arg := range args {
		literal, ok := arg.(*expr.Literal)
		if !ok {
			return nil, diag.NotSupported.Errorf(0, "the arguments of %s must be constants", setConfig)
		}
		values[i] = literal.Value
	}
	switch name, value, local := values[0], values[1], values[2]; {
	case d.session.SetParameter == nil:
		return nil, diag.NotSupported.Errorf(0, "%s needs a connection to a server", setConfig).WithHint("use SET")
	case name.Null || value.Null:
	case pgsettings.Find(name.Bytes) == nil:
		return nil, unknownParameter(name.Bytes)
	default:
		d.session.SetParameter(name.Bytes, value.Bytes, local.Int != 0)
	}
	return args[1], nil
}

// keywords gives the rows of pg_get_keywords as an array.
func keywords(*Description, []expr.Expr) (expr.Expr, error) {
	var rows types.Value
	for _, word := range pgtypes.Keywords {
		rows.Fields = append(rows.Fields, types.Value{Fields: []types.Value{valueOf(word)}})
	}
	return constant(rows, types.Array(types.Row(types.Field{Name: "word", Type: types.String}))), nil
}
