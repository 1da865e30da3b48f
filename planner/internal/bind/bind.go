// Package bind resolves a statement's names and types, and says what it means as a tree of plan nodes.
package bind

import (
	"context"
	"errors"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
)

type Catalog interface{}
type Binder struct{}
type Statement struct {
	Root     plan.Node
	IDs      *plan.IDs
	Columns  []types.Field
	Warnings []string
	Reads    []*schema.Table
	Target   *schema.Table
	Metadata []string
}

func New(context.Context, Catalog, []*expr.Literal, expr.Env) *Binder { return &Binder{} }

func (*Binder) Query(*ast.Query) (*Statement, error)   { return nil, errors.ErrUnsupported }
func (*Binder) Insert(*ast.Insert) (*Statement, error) { return nil, errors.ErrUnsupported }
func (*Binder) Update(*ast.Update) (*Statement, error) { return nil, errors.ErrUnsupported }
func (*Binder) Delete(*ast.Delete) (*Statement, error) { return nil, errors.ErrUnsupported }
func (*Binder) Fill(*schema.Table, []ast.Ident, *ast.Query) (*Statement, error) {
	return nil, errors.ErrUnsupported
}
func (*Binder) Table(*ast.CreateTable) (*schema.Table, error) { return nil, errors.ErrUnsupported }
func (*Binder) View(*ast.CreateView) (*schema.Table, []*schema.Table, error) {
	return nil, nil, errors.ErrUnsupported
}
