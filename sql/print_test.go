package sql

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// show spells a tree on one line, without positions and unset fields. A call is (name arguments).
func show(node any) string {
	switch node := node.(type) {
	case ast.Ident:
		return node.Name
	case *ast.Name:
		return showAll(node.Parts, ".")
	case *ast.Literal:
		return fmt.Sprintf([]string{"NULL%s", "%s", "%s", "%sd", "%sf", "%q", "x%q", "date%q", "time%q",
			"timestamp%q"}[node.Kind], node.Text)
	case *ast.Call:
		rest := *node
		rest.Name, rest.Args = "", nil
		return "(" + strings.Join(strings.Fields(node.Name+" "+showAll(node.Args, " ")+" "+showFields(rest)), " ") + ")"
	case ast.SelectItem:
		if node.Expr == nil {
			return showAll(append(node.Qualifier, ast.Ident{Name: "*"}), ".")
		}
		return strings.TrimSuffix(show(node.Expr)+" AS "+node.Alias.Name, " AS ")
	case *ast.Query:
		if node.With == nil && node.OrderBy == nil && node.Limit == nil && node.Offset == nil {
			return show(node.Body)
		}
	case *ast.Table:
		if node.Hints == nil && node.Alias.Name.Name == "" {
			return node.Name.Name
		}
	case ast.JoinKind:
		return []string{"inner", "left", "right", "full", "cross", "semi", "anti"}[node]
	case types.Type:
		return node.String()
	}
	switch value := reflect.Indirect(reflect.ValueOf(node)); value.Kind() {
	case reflect.Struct:
		return value.Type().Name() + "{" + showFields(value.Interface()) + "}"
	case reflect.Slice:
		return "[" + showAll(node, ", ") + "]"
	}
	return fmt.Sprint(node)
}

func showAll(slice any, separator string) string {
	var parts []string
	for _, item := range reflect.ValueOf(slice).Seq2() {
		parts = append(parts, show(item.Interface()))
	}
	return strings.Join(parts, separator)
}

func showFields(node any) string {
	var parts []string
	for field, value := range reflect.ValueOf(node).Fields() {
		switch value.Interface().(type) {
		case diag.Pos, ast.Source:
		default:
			if !value.IsZero() {
				parts = append(parts, field.Name+":"+show(value.Interface()))
			}
		}
	}
	return strings.Join(parts, " ")
}
