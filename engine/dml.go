package engine

import (
	"context"

	"github.com/streamsql/streamsql/engine/internal/job"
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
	plans, err := st.planInserts(st.planner(), nodes)
	if err != nil {
		return err
	}
	isJob := plans[0].Target.Kind == schema.External
	inserts := make([]job.Insert, len(nodes))
	for i, planned := range plans {
		if isJob != (planned.Target.Kind == schema.External) {
			return diag.Errorf(nodes[i].Table.Pos, "a statement set cannot write both stored tables and connector tables").
				WithHint("give the INSERT INTO %s a statement of its own", planned.Target.Name)
		}
		if nodes[i].Overwrite && planned.Target.Kind == schema.StoredStream {
			return diag.Errorf(nodes[i].Table.Pos, "stream %s is append-only, so it cannot be overwritten", planned.Target.Name)
		}
		inserts[i] = job.Insert{Plan: planned, Source: nodes[i].Origin(), Overwrite: nodes[i].Overwrite}
	}
	if isJob {
		return st.runJob(inserts)
	}
	return st.write(func(tx *transaction) error {
		for _, one := range inserts {
			if err := tx.fill(st.names.relations[one.Target], one); err != nil {
				return err
			}
		}
		return nil
	})
}

func (st *statement) planInserts(p *planner.Planner, nodes []*ast.Insert) (plans []*planner.Plan, err error) {
	plans = make([]*planner.Plan, len(nodes))
	for i, node := range nodes {
		if plans[i], err = st.warned(p.Insert(st.ctx, node)); err != nil {
			return nil, err
		}
	}
	return plans, nil
}

// fill writes a query's rows to a stored table or stream.
func (tx *transaction) fill(target *relation, one job.Insert) error {
	w, err := tx.writerOf(target, one.Target)
	if err != nil {
		return err
	}
	r, err := tx.names.newRun(queryName, one.Plan) // before the overwrite, since it may read the target
	if err != nil {
		return err
	}
	if one.Overwrite {
		if err := w.clear(); err != nil {
			r.DropSnapshots()
			return err
		}
	}
	return r.Complete(tx.ctx, w.insert)
}

func (st *statement) update(node *ast.Update) error {
	planned, err := st.warned(st.planner().Update(st.ctx, node))
	if err != nil {
		return err
	}
	return st.rewrite(planned, (*writer).update)
}

func (st *statement) delete(node *ast.Delete) error {
	planned, err := st.warned(st.planner().Delete(st.ctx, node))
	if err != nil {
		return err
	}
	return st.rewrite(planned, (*writer).delete)
}

// rewrite changes the rows that an UPDATE or DELETE finds in a snapshot of its table.
func (st *statement) rewrite(planned *planner.Plan, change func(*writer, *vector.Batch) error) error {
	return st.write(func(tx *transaction) error {
		w, err := tx.writerOf(st.names.relations[planned.Target], planned.Target)
		if err != nil {
			return err
		}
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
// given the fields that they must have.
func (s *Session) Append(ctx context.Context, name string, produce func([]types.Field, vector.Emit) error) error {
	return s.do(ctx, Script{}, func(st *statement) error {
		table, err := st.names.lookUp(ast.Ident{Name: name})
		if err != nil {
			return err
		}
		target := st.names.relations[table]
		if table.Kind != schema.StoredTable && table.Kind != schema.StoredStream {
			return diag.Errorf(0, "rows can be appended only to a stored table or stream, which %s is not", target.object)
		}
		return st.write(func(tx *transaction) error {
			w, err := tx.writerOf(target, table)
			if err != nil {
				return err
			}
			return produce(table.Layout().Fields, w.insert)
		})
	})
}
