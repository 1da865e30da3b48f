package schema

import (
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// Inputs returns the ordinals that a computed column reads. Any other column has none.
func (t *Table) Inputs(ordinal int) (inputs []int) {
	if ordinal == RowID || ordinal == Place || t.Columns[ordinal].Computed == nil {
		return nil
	}
	for _, column := range expr.Columns(t.Columns[ordinal].Computed) {
		inputs = append(inputs, int(column.ID))
	}
	return inputs
}

// MayBeFiller reports whether a connector's retraction may have anything at all in a column.
func (t *Table) MayBeFiller(ordinal int) bool {
	return t.Kind == External && !t.AppendOnly() && t.Columns[ordinal].Physical() && !slices.Contains(t.Key, ordinal)
}

// MayBeUnchanged reports whether a connector may give connector.Unchanged in a column.
func (t *Table) MayBeUnchanged(ordinal int) bool {
	if len(t.Key) == 0 || !t.MayBeFiller(ordinal) || t.Connector.Traits().Gives != connector.Retractions {
		return false
	}
	of := t.Columns[ordinal].Type
	return of.Storage() == types.StoreBytes || of.Kind == types.KindArray
}

// Takes returns the changes that a connector's table takes as a sink. It is never UpsertsIfKeyed.
func (t *Table) Takes() connector.Changes {
	switch takes := t.Connector.Traits().Takes; {
	case takes != connector.UpsertsIfKeyed:
		return takes
	case len(t.Key) > 0:
		return connector.Upserts
	default:
		return connector.AppendOnly
	}
}
