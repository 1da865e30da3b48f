package storage

import (
	"cmp"
	"context"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/exec/why"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
)

// Inspect shows ask the plan and the state of a materialized view as they are now, whatever the transaction's
// snapshot. ask must change nothing. Commits to the view's inputs wait for it.
func (tx *Transaction) Inspect(
	ctx context.Context, object *catalog.Object, ask func(plan.Node, *why.State) error,
) error {
	s := tx.store
	v := s.current.Load().entries[object.ID].view
	if v == nil {
		return diag.WrongObjectState.Errorf(0, "%s has no state yet, or not any more", object)
	}
	// The committer takes the two in this order.
	v.mu.Lock()
	defer v.mu.Unlock()
	s.saving.Lock()
	defer s.saving.Unlock()
	now := s.current.Load()
	e := now.entries[object.ID]
	fault := cmp.Or(v.fault, v.ctx.Err())
	switch {
	case fault != nil || v.query != nil:
	case e.failure != nil || v.live:
		fault = cmp.Or(e.failure, e.stall, error(errNotReady))
	default:
		// A view that is not live opens its query when it first needs it.
		fault = v.resume(ctx, now.catalog)
	}
	if fault != nil {
		return diag.WrongObjectState.Errorf(0, "%s is not running: %s", object, MessageOf(fault))
	}
	return v.query.Inspect(ctx, ask)
}
