package expr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/jsonpath"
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
func atJSONPath(result types.Type, clauses string, compute func(*row, *jsonpath.Path, []byte) error) function {
	resolve := func(c *Call) (Expr, error) {
		if len(c.Args) > 0 && c.Args[documentArg].Type().IsCollection() {
			c.Args[documentArg] = &Call{Name: jsonString, Args: []Expr{c.Args[documentArg]}, Of: types.String}
		}
		if len(c.Args) > onErrorArgs {
			return returns(result, "text, text, "+clauses)(c)
		}
		return returns(result, "text, text")(c)
	}
	f := withPattern(resolve, pathArg, parseJSONPath, func(r *row, path *jsonpath.Path) error {
		if r.isNull(documentArg) {
			return r.putNull()
		}
		value, err := path.Find(r.bytes(documentArg))
		if err != nil {
			return r.failed(err)
		}
		return compute(r, path, value)
	})
	pathCanFail := f.canFail
	f.seesNulls, f.canFail = true, func(c *Call) bool { return len(c.Args) > onEmptyArgs || pathCanFail(c) }
	return f
}

func parseJSONPath(c *Call, spelling string) (*jsonpath.Path, error) {
	path, err := jsonpath.Parse(spelling)
	if err != nil {
		return nil, fmt.Errorf("%s cannot use the path %s: %w", c.Name, text.Excerpt([]byte(spelling)), err)
	}
	return path, nil
}

// missed gives the result for a path that finds nothing of use. As in Flink, its mode picks the clause.
func missed(r *row, path *jsonpath.Path, wanted string) error {
	clause := onErrorArgs
	if path.Lax {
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

func jsonValue(r *row, path *jsonpath.Path, value []byte) error {
	switch {
	case value == nil || jsonpath.IsContainer(value):
		return missed(r, path, "text, number or boolean")
	case value[0] == '"':
		return r.putText(jsonpath.Unquote(value))
	default:
		return r.putText(text.View(value))
	}
}

func jsonQuery(r *row, path *jsonpath.Path, value []byte) error {
	wrapper := r.textOr(wrapperArg, "")
	if value != nil && (wrapper == "UNCONDITIONAL" || wrapper == "CONDITIONAL" && value[0] != '[') {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	if value == nil || !jsonpath.IsContainer(value) {
		return missed(r, path, "object or array")
	}
	return r.putData(jsonpath.AppendSorted(r.out.Data, value))
}

func jsonExists(r *row, path *jsonpath.Path, value []byte) error {
	if value == nil && len(r.args) > onEmptyArgs {
		return missed(r, path, "value")
	}
	return r.putBool(value != nil && (string(value) != "[]" || path.Definite()))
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
