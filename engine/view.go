package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/planner"
)

// upkeepScope is the part of a materialized view's scope that holds its query's state. That commits
// with its rows and with its inputs' rows, so the three always agree.
const upkeepScope = "upkeep"

// populateView computes a new materialized view from the present rows of its inputs.
func (tx *transaction) populateView(r *relation, planned *planner.Plan) (err error) {
	if err := tx.createRows(r, r.object.View()); err != nil {
		return err
	}
	if r.upkeep, err = tx.names.newStanding(r.object.Name, planned, r.scope.Child(upkeepScope), false); err != nil {
		return err
	}
	return r.upkeep.advance(tx.ctx, nil, r.rows.Apply)
}

// resumeView opens a touched view's query on its saved state, unless it is open.
func (tx *transaction) resumeView(r *relation) error {
	if r.upkeep != nil {
		return nil
	}
	declaration, err := declarationOf[*ast.CreateView](r)
	if err != nil {
		return err
	}
	remembered := tx.db.options.Settings
	for key, value := range r.object.Upkeep.Settings {
		if err := remembered.Set(key, value); err != nil {
			return err
		}
	}
	n := tx.db.newNames(tx.ctx, r.object.Owner, &remembered)
	planned, err := n.planner().Continuous(tx.ctx, declaration.Query)
	if err != nil {
		return err
	}
	sameTypes := slices.EqualFunc(types.Of(planned.Columns), types.Of(r.object.View().Layout().Fields), types.Type.Equal)
	if !sameTypes || run.OperatorsOf(planned.Root) != r.object.Upkeep.Operators {
		return errors.New("its query is now planned differently, so its saved state does not fit")
	}
	r.upkeep, err = n.newStanding(r.object.Name, planned, r.scope.Child(upkeepScope), true)
	return err
}

// updateViews takes the transaction's changes through every view that they reach.
func (tx *transaction) updateViews() error {
	for _, view := range tx.db.catalog.MaterializedViews() {
		var err error
		if view.Upkeep.Failure != "" || tx.failedInput([]catalog.ID{view.ID}) != nil {
			continue
		}
		if input := tx.failedInput(view.Reads); input != nil {
			err = tx.failView(tx.db.relation(view), fmt.Errorf("it reads %s, which has failed: %s", input, input.Upkeep.Failure))
		} else if tx.changesAny(view.Reads) {
			err = tx.updateView(tx.db.relation(view))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// updateView returns only errors of the transaction. The view's own make it fail.
func (tx *transaction) updateView(r *relation) error {
	if err := tx.touch(r, r.object.View()); err != nil {
		return err
	}
	// A secret that has not been given again is no fault of the view's, and failing would be for good.
	if err := tx.resumeView(r); errors.Is(err, catalog.ErrSecretNotStored) {
		return unplaced(r.object.String(), err)
	} else if err != nil {
		return tx.failView(r, err)
	}
	before, inputs := r.upkeep.progress(), tx.changes
	passOn := tx.changesOf(r)
	err := r.upkeep.advance(tx.ctx, inputs, func(changes *vector.Batch) error {
		if err := r.rows.Apply(changes); err != nil || passOn == nil {
			return err
		}
		return passOn(&vector.Batch{Len: changes.Len, Columns: changes.Columns, Kinds: changes.Kinds})
	})
	if err != nil {
		return tx.failView(r, err)
	}
	if r.upkeep.progress() == before {
		tx.untouch(r)
	}
	return nil
}

// failView stops a view for good, in this transaction's commit.
func (tx *transaction) failView(r *relation, cause error) error {
	if err := tx.ctx.Err(); err != nil {
		return err
	}
	tx.untouch(r)
	if r.rows != nil {
		if err := r.rollBack(); err != nil {
			return err
		}
	}
	failed := r.object.Clone()
	failed.Upkeep.Failure = messageOf(cause)
	tx.edit.Put = append(tx.edit.Put, failed)
	tx.failures = append(tx.failures, fmt.Sprintf("%s has failed and is no longer kept current: %s", failed, failed.Upkeep.Failure))
	return nil
}

// messageOf is an error's text without a place or a hint, for showing outside its script.
func messageOf(err error) string {
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		return placed.Message
	}
	return err.Error()
}

func followsEndlessInput(view *catalog.Object) bool {
	return view.Upkeep.Endless && view.Upkeep.Failure == ""
}

// startPolling starts the goroutine that keeps views over endless inputs current, once there is one.
// It needs the lock.
func (db *DB) startPolling() {
	if db.polling || !slices.ContainsFunc(db.catalog.MaterializedViews(), followsEndlessInput) {
		return
	}
	db.polling = true
	session, warnings := db.NewSession(), &notify.Throttle{}
	db.users.Go(func() {
		for {
			select {
			case <-db.ctx.Done():
				return
			case <-time.After(pollGap):
			}
			err := session.do(db.ctx, Script{}, (*statement).pollViews)
			if err != nil && db.ctx.Err() == nil && warnings.Allows(err.Error(), time.Now()) {
				db.notifier.Warnf("%v", err)
			}
		}
	})
}

// pollViews gives each view over an endless input a transaction of its own. One whose input cannot be
// opened has missed nothing, so it is tried again and not failed.
func (st *statement) pollViews() (err error) {
	for _, view := range st.db.catalog.MaterializedViews() {
		if view = st.db.catalog.Owned(view.Owner, view.Name); !followsEndlessInput(view) {
			continue
		}
		err = errors.Join(err, st.write(func(tx *transaction) error {
			r := st.db.relation(view)
			if err := tx.touch(r, view.View()); err != nil {
				return err
			}
			if err := tx.resumeView(r); err != nil {
				return unplaced(view.String()+" is not being kept current", err)
			}
			return tx.updateView(r)
		}))
	}
	return err
}
