package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

// runJob starts, resumes or skips the job that writes connector tables.
func (st *statement) runJob(inserts []job.Insert) (err error) {
	st.noteLogTables()
	request := st.jobRequest(inserts)
	if st.session.options.BackgroundJobs {
		return st.db.background.submit(st, request)
	}
	if st.supervisor != nil {
		request = st.supervisor.adopt(request)
	}
	st.changed, err = st.db.jobs.Run(st.ctx, request)
	return err
}

func (st *statement) jobRequest(inserts []job.Insert) job.Request {
	return job.Request{
		Inserts: inserts, Signature: st.jobSignature(inserts), Settings: &st.settings,
		Turns: &st.session.turns, Notifier: st.notifier, Continued: st.script.Continued,
		Table: st.names.Table,
		NewRun: func(name string, plans []*planner.Plan) (*run.Run, error) {
			if st.script.started != nil {
				defer st.script.started()
			}
			defer st.release()
			return st.names.newRun(name, plans...)
		},
	}
}

// explainChange says what a statement would do to a job that has a checkpoint of another query, or is
// empty. The plans are the statement's, and must not be used afterwards.
func (st *statement) explainChange(node ast.Statement, plans []*planner.Plan) (string, error) {
	var nodes []*ast.Insert
	switch node := node.(type) {
	case *ast.Insert:
		nodes = []*ast.Insert{node}
	case *ast.StatementSet:
		nodes = node.Inserts
	}
	var inserts []job.Insert
	for i, one := range nodes {
		if plans[i].Target.Kind != schema.External {
			return "", nil
		}
		inserts = append(inserts, job.Insert{Plan: plans[i], Source: one.Origin(), Overwrite: one.Overwrite})
	}
	if inserts == nil {
		return "", nil
	}
	return st.db.jobs.ExplainChange(st.jobRequest(inserts))
}

// replacesOnChange reports whether a connector table or a plain view may be declared again with another
// definition, as in the script of a job that has been edited.
func (st *statement) replacesOnChange(c creation, object *catalog.Object) bool {
	materialized := c.old.Kind == ast.MaterializedViewObject || object.Kind == ast.MaterializedViewObject
	return st.settings.OnChange == settings.Continue && c.comparable(object) && !materialized
}

// jobSignature is all that decides a job's output, apart from its input.
func (st *statement) jobSignature(inserts []job.Insert) (lines catalog.Signature) {
	var objects []*catalog.Object
	for i, one := range inserts {
		lines = append(lines, fmt.Sprintf("statement %d: %s", i+1, sql.Redact(one.Source.Normal)))
		for _, table := range append([]*schema.Table{one.Target}, one.Reads...) {
			object := st.names.catalog.Find(st.session.owner, table.Name)
			if object != nil && !slices.Contains(objects, object) {
				objects = append(objects, object)
				lines = append(lines, object.Signature.Under(object.Name)...)
			}
		}
	}
	for _, function := range st.names.called {
		lines = append(lines, function.Signature.Under(function.Name)...)
	}
	for i, arg := range st.script.Args {
		if value, err := arg(types.Null); err == nil { // one that fails has failed the planning
			lines = append(lines, fmt.Sprintf("argument %d: %s", i+1, expr.String(value)))
		}
	}
	values := st.settings.ResultValues()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("setting '%s' = '%s'", key, values[key]))
	}
	return lines
}

var jobFields = append(textFields("name", "status"),
	types.Field{Name: "rows_written", Type: types.BigInt}, types.Field{Name: "state_bytes", Type: types.BigInt},
	types.Field{Name: "watermark", Type: types.Timestamp(3)}, types.Field{Name: "checkpoint_age", Type: types.String},
	types.Field{Name: "error", Type: types.String},
)

// jobRecords returns each job as of its last checkpoint, in order of name.
func (db *DB) jobRecords() ([]*catalog.Job, error) {
	jobs, err := catalog.Jobs(db.store)
	for _, j := range db.background.all() {
		// One that has no checkpoint has no other record.
		if !slices.ContainsFunc(jobs, func(r *catalog.Job) bool { return strings.EqualFold(r.Name, j.Name) }) {
			jobs = append(jobs, &catalog.Job{Name: j.Name})
		}
	}
	slices.SortFunc(jobs, func(a, b *catalog.Job) int { return strings.Compare(a.ScopeName(), b.ScopeName()) })
	return jobs, err
}

func (st *statement) showJobs(wanted func(string) bool) error {
	jobs, err := st.db.jobRecords()
	if err != nil {
		return err
	}
	fields := jobFields
	if !st.session.options.BackgroundJobs && !st.session.restricted() {
		fields = fields[:len(fields)-1] // a job in the foreground gives its error to its statement
	}
	var rows [][]types.Value
	for _, record := range jobs {
		if !wanted(record.Name) {
			continue
		}
		status, fault := st.db.statusOf(record)
		age, watermark := "", timeValue(record.Watermark)
		if st.db.durable() && !record.Checkpointed.IsZero() {
			age = max(time.Since(record.Checkpointed), 0).Round(time.Second).String()
		}
		rows = append(rows, []types.Value{
			{Bytes: record.Name}, {Bytes: status}, {Int: record.RowsWritten},
			{Int: st.db.store.StoredBytes(record.ScopeName())}, watermark, textOrNull(age), textOrNull(fault),
		}[:len(fields)])
	}
	return st.showRows(Header{Fields: fields}, rows)
}

// statusOf returns a job's status, and the error of a background job that has failed or will try again.
func (db *DB) statusOf(record *catalog.Job) (status, fault string) {
	switch j := db.background.find(record.Name); {
	case db.jobs.Running(record):
		return "running", ""
	case record.Stage == catalog.Finished:
		return "finished", ""
	case j == nil:
		return "stopped", ""
	default:
		condition := j.condition.Load()
		if condition.fault != nil {
			fault = storage.MessageOf(condition.fault)
		}
		return condition.status, fault
	}
}
