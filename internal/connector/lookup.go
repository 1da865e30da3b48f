package connector

import (
	"context"

	"github.com/streamsql/streamsql/internal/vector"
)

// Finder is a table whose rows can be fetched by the values of some fields, so that a lookup join need not
// keep it.
type Finder interface {
	// OpenLookup takes indexes into the request's Fields, all of which are among those wanted.
	OpenLookup(ctx context.Context, request ReadRequest, key []int) (Lookup, error)
}

// Lookup fetches rows as the table has them now. One goroutine calls it.
type Lookup interface {
	// Find gives the wanted fields of the rows that equal each of the keys, in the order of those. A key with
	// a NULL has none.
	Find(ctx context.Context, keys *vector.Batch, emit EmitMatches) error
	Close()
}

// EmitMatches takes some rows, and for each the row of the keys that it matches. It may keep both.
type EmitMatches func(keyRows []int32, rows *vector.Batch) error
