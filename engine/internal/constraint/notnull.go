// Package constraint checks the rows that are written to a stored table or a sink.
package constraint

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// NotNull has, for each field of a table's records, why it may not be NULL, or nil.
type NotNull []error

// NotNullOf returns the columns of a table that refuse NULL.
func NotNullOf(table *schema.Table) (required NotNull) {
	for ordinal, column := range table.Columns {
		var reason string
		switch {
		case !column.Physical():
			continue
		case slices.Contains(table.Key, ordinal):
			reason = "part of the primary key"
		case column.NotNull:
			reason = "NOT NULL"
		case table.Kind != schema.External && table.Watermark != nil && table.Watermark.Column == ordinal:
			reason = "the event time"
		default:
			required = append(required, nil)
			continue
		}
		refusal := fmt.Errorf("cannot write NULL to column %s of %s, which is %s", column.Name, table.Name, reason)
		required = append(required, diag.NotNullViolation.Wrap(refusal))
	}
	return required
}

// Check passes over retractions, which may hold only a key.
func (required NotNull) Check(rows *vector.Batch) error {
	for i, refusal := range required {
		if refusal == nil {
			continue
		}
		for row, null := range rows.Columns[i].Nulls {
			if null && !rows.Kind(row).Retracts() {
				return refusal
			}
		}
	}
	return nil
}
