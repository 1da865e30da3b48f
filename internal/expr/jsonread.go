package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// The places of a path function's arguments. Those after the path come from its clauses, and are all
// there or all absent. Each of ON EMPTY and ON ERROR gives whether to fail, and then the result if not.
const (
	documentArg = iota
	pathArg
	onEmptyArgs
	_
	onErrorArgs
	_
	wrapperArg // JSON_QUERY's: 'WITHOUT', 'CONDITIONAL' or 'UNCONDITIONAL'
)

func init() {
	define(map[string]function{
		"JSON_VALUE":  atJSONPath(types.String, "condition, printable, condition, printable", jsonValue),
		"JSON_QUERY":  atJSONPath(types.String, "condition, text, condition, text, text", jsonQuery),
		"JSON_EXISTS": atJSONPath(types.Boolean, "condition, condition, condition, condition", jsonExists),
		"IS_JSON":     plain(types.Boolean, "text, text?", isJSON),
	})
}

// atJSONPath defines a function of the value that a path finds in a document, which is nil if it finds none.
func atJSONPath(result types.Type, clauses string, compute func(r *row, path jsonPath, value []byte) error) function {
	resolve := func(c *Call) (Expr, error) {
		if len(c.Args) > 0 && c.Args[documentArg].Type().IsCollection() {
			c.Args[documentArg] = &Call{Name: jsonString, Args: []Expr{c.Args[documentArg]}, Of: types.String}
		}
		if len(c.Args) > onErrorArgs {
			return returns(result, "text, text, "+clauses)(c)
		}
		return returns(result, "text, text")(c)
	}
	f := withPattern(resolve, pathArg, parseJSONPath, func(r *row, path jsonPath) error {
		if r.isNull(documentArg) {
			return r.putNull()
		}
		return compute(r, path, path.find(r.bytes(documentArg)))
	})
	pathCanFail := f.canFail
	f.seesNulls, f.canFail = true, func(c *Call) bool { return len(c.Args) > onEmptyArgs || pathCanFail(c) }
	return f
}

// missed gives the result for a path that finds nothing of use. As in Flink, its mode picks the clause.
func missed(r *row, path jsonPath, wanted string) error {
	clause := onErrorArgs
	if path.lax {
		clause = onEmptyArgs
	}
	switch {
	case clause >= len(r.args):
		return r.putNull()
	case r.int(clause) != 0:
		return fmt.Errorf("%s finds no %s at %s in %s",
			r.call.Name, wanted, text.Excerpt(r.bytes(pathArg)), text.Excerpt(r.bytes(documentArg)))
	}
	return r.putArg(clause + 1)
}

func jsonValue(r *row, path jsonPath, value []byte) error {
	switch {
	case value == nil || isJSONContainer(value):
		return missed(r, path, "text, number or boolean")
	case value[0] == '"':
		return r.putText(unquoteJSON(value))
	default:
		return r.putText(text.View(value))
	}
}

func jsonQuery(r *row, path jsonPath, value []byte) error {
	wrapper := r.textOr(wrapperArg, "")
	if value != nil && (wrapper == "UNCONDITIONAL" || wrapper == "CONDITIONAL" && value[0] != '[') {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	if value == nil || !isJSONContainer(value) {
		return missed(r, path, "object or array")
	}
	compact := bytes.NewBuffer(r.out.Data)
	if err := json.Compact(compact, value); err != nil {
		return err
	}
	return r.putData(compact.Bytes())
}

func jsonExists(r *row, path jsonPath, value []byte) error {
	if value == nil && len(r.args) > onEmptyArgs {
		return missed(r, path, "value")
	}
	return r.putBool(value != nil && (string(value) != "[]" || !path.hasWildcard()))
}

func isJSON(r *row) error {
	document := r.bytes(0)
	if !json.Valid(document) {
		return r.putBool(false)
	}
	kind := "SCALAR"
	switch bytes.TrimSpace(document)[0] {
	case '{':
		kind = "OBJECT"
	case '[':
		kind = "ARRAY"
	}
	return r.putBool(r.textOr(1, kind) == kind)
}
