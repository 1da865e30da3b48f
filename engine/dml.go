package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/planner"
)

// insert runs one INSERT or a statement set: as a job if the targets are connector tables, and as one
// transaction if they are stored.
func (st *statement) insert(nodes []*ast.Insert) error {
	plans, err := st.planInserts(nodes)
	if err != nil {
		return err
	}
	isJob := plans[0].Target.Kind == schema.External
	inserts := make([]job.Insert, len(nodes))
	for i, planned := range plans {
		if isJob != (planned.Target.Kind == schema.External) {
			return diag.NotSupported.Errorf(nodes[i].Table.Pos,
				"a statement set cannot write both stored tables and connector tables").
				WithHint("give the INSERT INTO %s a statement of its own", planned.Target.Name)
		}
		if nodes[i].Overwrite && planned.Target.Kind == schema.StoredStream {
			return diag.WrongObjectType.Errorf(nodes[i].Table.Pos,
				"stream %s is append-only, so it cannot be overwritten", planned.Target.Name)
		}
		if planned.OnConflict == ast.DoUpdate && len(nodes) > 1 {
			return diag.NotSupported.Errorf(nodes[i].Conflict.Pos, "DO UPDATE cannot be part of a statement set")
		}
		inserts[i] = job.Insert{Plan: planned, Source: nodes[i].Origin(), Overwrite: nodes[i].Overwrite}
	}
	if isJob {
		if err := st.refuseInTransaction(nodes[0].Pos, "a job"); err != nil {
			return err
		}
		return st.runJob(inserts)
	}
	readsTarget := func(one job.Insert) bool { return one.Overwrite || one.OnConflict == ast.DoNothing }
	if !slices.ContainsFunc(inserts, readsTarget) && len(st.names.storedInputs(plans...)) == 0 {
		return st.fill(inserts)
	}
	return st.readAndWrite(plans, func() error { return st.fill(inserts) })
}

// readAndWrite runs a statement whose writes depend on stored rows. Outside a transaction it runs while
// no other writes, so that it never conflicts.
func (st *statement) readAndWrite(plans []*planner.Plan, body func() error) error {
	if st.tx.Explicit() {
		return body()
	}
	ids := slices.Sorted(maps.Values(st.names.storedInputs(plans...)))
	for _, planned := range plans {
		ids = append(ids, st.names.objects[planned.Target].ID)
	}
	return st.tx.Exclusively(st.ctx, ids, body)
}

func (st *statement) planInserts(nodes []*ast.Insert) (plans []*planner.Plan, err error) {
	plans = make([]*planner.Plan, len(nodes))
	for i, node := range nodes {
		plans[i], err = st.plan(node)
		if err != nil {
			return nil, err
		}
	}
	return plans, nil
}

// fill writes the rows of queries to stored tables or streams. Every query reads the tables as they were
// before the first of them wrote.
func (st *statement) fill(inserts []job.Insert) error {
	runs := make([]*run.Run, len(inserts))
	for i, one := range inserts {
		r, err := st.names.newRun(queryName, one.Plan)
		if err != nil {
			return err
		}
		defer r.DropSnapshots()
		runs[i] = r
	}
	for i, one := range inserts {
		w := st.writerOf(st.names.objects[one.Target], one.Target)
		if one.Overwrite {
			if err := w.clear(); err != nil {
				return err
			}
		}
		if err := runs[i].Complete(st.ctx, w.inserter(one.Plan)); err != nil {
			return err
		}
		if one.OnConflict == ast.DoUpdate {
			return w.checkKeys()
		}
	}
	return nil
}

func (st *statement) update(node *ast.Update) error {
	planned, err := st.plan(node)
	if err != nil {
		return err
	}
	return st.rewrite(planned, (*writer).update)
}

func (st *statement) delete(node *ast.Delete) error {
	planned, err := st.plan(node)
	if err != nil {
		return err
	}
	return st.rewrite(planned, (*writer).delete)
}

// rewrite changes the rows that an UPDATE or DELETE finds in a snapshot of its table.
func (st *statement) rewrite(planned *planner.Plan, change func(*writer, *vector.Batch) error) error {
	return st.readAndWrite([]*planner.Plan{planned}, func() error {
		w := st.writerOf(st.names.objects[planned.Target], planned.Target)
		r, err := st.names.newRun(queryName, planned)
		if err != nil {
			return err
		}
		if err := r.Complete(st.ctx, func(rows *vector.Batch) error { return change(w, rows) }); err != nil {
			return err
		}
		return w.checkKeys()
	})
}

// Append inserts into a stored table or stream, as one statement, the rows that produce emits. It is
// given the fields that they must have. No other writer waits for it, and the batches must not be changed.
func (s *Session) Append(ctx context.Context, name string, produce func([]types.Field, vector.Emit) error) error {
	return s.do(ctx, Script{}, func(st *statement) error {
		table, err := st.names.lookUp(ast.Ident{Name: name})
		if err != nil {
			return err
		}
		target := st.names.objects[table]
		if table.Kind != schema.StoredTable && table.Kind != schema.StoredStream {
			return diag.WrongObjectType.Errorf(0,
				"rows can be appended only to a stored table or stream, which %s is not", target)
		}
		if err := st.checkAllowed(&ast.Insert{}); err != nil {
			return err
		}
		return cmp.Or(produce(table.Layout().Fields, st.writerOf(target, table).insert), st.ctx.Err())
	})
}
