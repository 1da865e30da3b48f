package introspect

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/sql"
)

// This file converts between names and regclass, regtype and the like.

var nouns = map[types.Guise]string{
	types.RegClass: "relation", types.RegType: "type", types.RegNamespace: "schema", types.RegRole: "role",
	types.RegProc: "function",
}

// namesOf returns the text of every object of one kind.
func (d *Description) namesOf(kind types.Guise) map[oid]string {
	names := map[oid]string{0: "-"}
	switch kind {
	case types.RegClass:
		for _, r := range d.relations() {
			names[r.oid] = d.shortestName(r)
		}
	case types.RegType:
		for _, t := range allTypes() {
			names[t.oid] = pgtypes.Format(t.oid, -1)
		}
	default:
		for name, number := range d.byName(kind) {
			names[number] = pgtypes.QuoteName(name)
		}
	}
	return names
}

// byName returns the objects of a kind whose names have one part.
func (d *Description) byName(kind types.Guise) map[string]oid {
	switch kind {
	case types.RegNamespace:
		return d.namespaces()
	case types.RegRole:
		return d.roles()
	default:
		return arrayFunctions
	}
}

// nameOfObject shows an OID that names nothing as its number.
func (d *Description) nameOfObject(args []expr.Expr) (expr.Expr, error) {
	number, err := expr.NewCast(args[0], types.String, false)
	if err != nil {
		return nil, err
	}
	return expr.NewCall(expr.Coalesce, lookUp(d.namesOf(args[0].Type().Guise), types.String, args[0]), number)
}

// objectNamed converts text to a regclass or the like. A constant that names nothing is an error unless that is
// allowed. Any other text is then NULL, and must be spelled as nameOfObject would, or with its schema.
func (d *Description) objectNamed(name expr.Expr, t types.Type, mayBeMissing bool) (expr.Expr, error) {
	if literal, ok := name.(*expr.Literal); ok && !literal.Value.Null {
		number, found := d.findObject(t.Guise, literal.Value.Bytes)
		if !found && !mayBeMissing {
			state := choose(t.Guise == types.RegClass, diag.UndefinedTable, diag.UndefinedObject)
			return nil, state.Errorf(0, "%s %q does not exist", nouns[t.Guise], literal.Value.Bytes)
		}
		return constant(when(found, number), t), nil
	}
	numbers := map[string]oid{}
	add := func(name string, number oid) {
		numbers[strings.ToLower(name)], numbers[strings.ToLower(strings.ReplaceAll(name, `"`, ""))] = number, number
	}
	names := d.namesOf(t.Guise)
	for _, number := range slices.Sorted(maps.Keys(names)) {
		add(names[number], number)
	}
	if t.Guise == types.RegClass {
		for _, r := range d.relations() {
			add(r.qualifiedName(), r.oid)
		}
	}
	lower, err := expr.NewCall("LOWER", name)
	if err != nil {
		return nil, err
	}
	return lookUp(numbers, t, lower), nil
}

func (d *Description) findObject(kind types.Guise, text string) (number oid, found bool) {
	if n, err := strconv.ParseUint(text, 10, 31); err == nil {
		return oid(n), true
	}
	if kind == types.RegType {
		return findType(text)
	}
	parts := sql.DottedName(text)
	if len(parts) == 0 {
		return 0, false
	}
	name, schema := parts[len(parts)-1], ""
	if len(parts) > 1 {
		schema = schemaOf(parts[len(parts)-2])
	}
	if kind == types.RegClass {
		if r := d.findRelation(schema, name); r != nil {
			return r.oid, true
		}
		return 0, false
	}
	for known, number := range d.byName(kind) {
		if strings.EqualFold(known, name) {
			return number, true
		}
	}
	return 0, false
}

// findType takes PostgreSQL's names for a type, and then any that a cast does.
func findType(text string) (oid, bool) {
	name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), catalogSchema+".")
	for _, t := range allTypes() {
		if name == pgtypes.Format(t.oid, -1) || t.oid != pgtypes.Char && strings.Trim(name, `"`) == t.name {
			return t.oid, true
		}
	}
	if t, ok := sql.TypeNamed(text); ok {
		return pgtypes.Of(t), true
	}
	return 0, false
}

// currentDatabase is the name that a client has connected to, and otherwise that of the database in use.
func (d *Description) currentDatabase() string {
	if d.session.Catalog != "" {
		return d.session.Catalog
	}
	return choose(d.session.Current == "", ast.DefaultDatabase, d.session.Current)
}
