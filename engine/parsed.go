package engine

import (
	"context"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/schema"
)

// RunParsed runs one statement as Run would, for a caller that parses the script itself. An error is not located.
func (s *Session) RunParsed(ctx context.Context, node ast.Statement, output Output) Outcome {
	return s.runOne(ctx, Script{Output: output}, node, (*statement).execute)
}

// IsJob reports whether an INSERT writes to a connector table. It leaves any fault to the statement itself.
func (s *Session) IsJob(ctx context.Context, node *ast.Insert) (isJob bool) {
	_ = s.do(ctx, Script{}, func(st *statement) error {
		table, err := st.names.lookUp(node.Table)
		isJob = err == nil && table.Kind == schema.External
		return nil
	})
	return isJob
}
