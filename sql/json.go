package sql

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// jsonMarker, as the pattern of a REGEXP, stands for IS JSON, and is followed by the kind of value if
// one is asked for.
const jsonMarker = "is_json_"

// jsonKind copies what follows IS JSON.
func (w *rewriter) jsonKind() {
	marker := jsonMarker
	if word := w.word(); !w.accept("VALUE") && w.accept("OBJECT", "ARRAY", "SCALAR") {
		marker += word
	}
	w.emitMarker(marker, noMarker, w.at-1)
}

func isJSON(pos diag.Pos, operand ast.Expr, marker string) ast.Expr {
	test := call(pos, "IS_JSON", operand)
	if kind := strings.TrimPrefix(marker, jsonMarker); kind != "" {
		test.Args = append(test.Args, &ast.Literal{Pos: pos, Kind: ast.String, Text: kind})
	}
	return test
}

// jsonNulls reads what JSON_OBJECT or JSON_ARRAY does with a NULL. All but its default is part of its name.
func (c *cursor) jsonNulls(function *ast.Call) {
	byDefault, other := "NULL ON NULL", "ABSENT ON NULL"
	if function.Name == "JSON_ARRAY" {
		byDefault, other = other, byDefault
	}
	if !c.accept(byDefault) && c.accept(other) {
		function.Name += " " + other
	}
}

// jsonAggregateClauses reads the ORDER BY and ON NULL of JSON_ARRAYAGG or JSON_OBJECTAGG.
func (c *cursor) jsonAggregateClauses(function *ast.Call) {
	end := c.find("ON")
	if end < c.limit {
		end = max(end-1, c.at)
	}
	c.upTo(end, func() { c.aggregateClauses(function) })
	function.RespectNulls = function.RespectNulls || c.accept("NULL ON NULL")
	function.IgnoreNulls = function.IgnoreNulls || c.accept("ABSENT ON NULL")
}

// jsonFallback is a phrase that may come before ON EMPTY or ON ERROR, and the result that it stands for.
type jsonFallback struct {
	phrase string
	kind   ast.LiteralKind
	text   string
}

// jsonFallbacks has those of each path function, with its default first. All take ERROR too.
var jsonFallbacks = map[string][]jsonFallback{
	"JSON_VALUE":  {{"NULL", ast.Null, ""}},
	"JSON_QUERY":  {{"NULL", ast.Null, ""}, {"EMPTY ARRAY", ast.String, "[]"}, {"EMPTY OBJECT", ast.String, "{}"}},
	"JSON_EXISTS": {{"FALSE", ast.Boolean, "false"}, {"TRUE", ast.Boolean, "true"}, {"UNKNOWN", ast.Null, ""}},
}

// jsonClauses reads what follows a path, which becomes further arguments as ast.Call describes.
func (w *rewriter) jsonClauses(function *ast.Call, build builder) builder {
	if function.Name == "JSON_VALUE" && w.accept("RETURNING") {
		build = w.castBuilder(function.Pos, false, build)
	}
	if function.Name == "JSON_QUERY" && w.accept("RETURNING") {
		build = w.jsonElements(build)
	}
	if w.done() {
		return build
	}
	var wrapper []ast.Expr
	if function.Name == "JSON_QUERY" {
		wrapper = append(wrapper, &ast.Literal{Pos: w.pos(), Kind: ast.String, Text: w.jsonWrapper()})
	}
	onEmpty := jsonFallbacks[function.Name][0].arguments(function.Pos, false)
	onError := onEmpty
	for !w.done() {
		fallback := w.jsonFallback(function.Name)
		if function.Name != "JSON_EXISTS" && w.accept("ON EMPTY") {
			onEmpty = fallback
		} else {
			w.expect("ON ERROR")
			onError = fallback
		}
	}
	return func(args []ast.Expr) ast.Expr { return build(slices.Concat(args, onEmpty, onError, wrapper)) }
}

func (c *cursor) jsonWrapper() string {
	wrapper := "WITHOUT"
	switch {
	case c.accept("WITH CONDITIONAL"):
		wrapper = "CONDITIONAL"
	case c.accept("WITH UNCONDITIONAL", "WITH"):
		wrapper = "UNCONDITIONAL"
	case !c.accept("WITHOUT"):
		return wrapper
	}
	c.accept("ARRAY")
	c.expect("WRAPPER")
	return wrapper
}

func (c *cursor) jsonFallback(function string) []ast.Expr {
	pos, fallbacks := c.pos(), jsonFallbacks[function]
	if c.accept("ERROR") {
		return fallbacks[0].arguments(pos, true)
	}
	if function == "JSON_VALUE" && c.accept("DEFAULT") {
		return []ast.Expr{boolean(pos, false), c.expression(c.find("ON"))}
	}
	for _, fallback := range fallbacks {
		if c.accept(fallback.phrase) {
			return fallback.arguments(pos, false)
		}
	}
	fail(c.unexpected(c.at))
	return nil
}

func (f jsonFallback) arguments(pos diag.Pos, fails bool) []ast.Expr {
	return []ast.Expr{boolean(pos, fails), &ast.Literal{Pos: pos, Kind: f.kind, Text: f.text}}
}

func boolean(pos diag.Pos, truth bool) ast.Expr {
	return &ast.Literal{Pos: pos, Kind: ast.Boolean, Text: choose(truth, "true", "false")}
}
