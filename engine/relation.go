package engine

import (
	"errors"
	"fmt"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/tables"
)

// relation is what is in memory of a catalog object. Each part is made when it is first needed, so
// that opening a database reads nothing but the catalog.
type relation struct {
	object *catalog.Object
	// declaration has the object's secrets, if this process was given them.
	declaration ast.Statement
	table       *schema.Table
	// scope holds a stored object's rows, and a materialized view's upkeep too.
	scope  *state.Scope
	rows   *tables.Table
	upkeep *standing
}

func (db *DB) relation(object *catalog.Object) *relation {
	r := db.relations[object.ID]
	if r == nil {
		r = &relation{}
		db.relations[object.ID] = r
	}
	if r.object != object {
		r.object, r.table = object, nil
	}
	return r
}

func declarationOf[T ast.Statement](r *relation) (declaration T, err error) {
	if r.declaration == nil {
		if r.declaration, err = r.object.Declaration(); err != nil {
			return declaration, err
		}
	}
	declaration, ok := r.declaration.(T)
	if !ok {
		return declaration, fmt.Errorf("the catalog does not have the declaration of %s", r.object)
	}
	return declaration, nil
}

// open makes scope and rows usable.
func (r *relation) open(store *state.DB, table *schema.Table) (err error) {
	if r.rows != nil {
		return nil
	}
	if r.scope, err = store.Scope(r.object.ScopeName()); err == nil {
		r.rows, err = tables.Open(r.scope, types.Of(table.Layout().Fields))
	}
	if err != nil {
		return fmt.Errorf("opening %s: %w", r.object, err)
	}
	return nil
}

// snapshot returns the present rows, unless they are those of a view that has stopped.
func (r *relation) snapshot(store *state.DB, table *schema.Table) (*tables.Snapshot, error) {
	if upkeep := r.object.Upkeep; upkeep != nil && upkeep.Failure != "" {
		return nil, diag.Errorf(0, "%s has failed: %s", r.object, upkeep.Failure).
			WithHint("remove the cause, then DROP MATERIALIZED VIEW %s and create it again", r.object.Name)
	}
	if err := r.open(store, table); err != nil {
		return nil, err
	}
	return r.rows.Snapshot()
}

func (r *relation) stopUpkeep() error {
	upkeep := r.upkeep
	if r.upkeep = nil; upkeep == nil {
		return nil
	}
	return upkeep.close()
}

// rollBack returns to the last commit, from which a view's upkeep will start again when it is needed.
func (r *relation) rollBack() error {
	err := errors.Join(r.stopUpkeep(), r.rows.Rollback())
	if err != nil {
		r.rows = nil // a scope that cannot be rolled back is closed, and has to be opened again
	}
	return err
}
