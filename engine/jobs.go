package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

// runJob starts, resumes or skips the job that writes connector tables.
func (st *statement) runJob(inserts []insertion) (err error) {
	if err := st.checkJob(inserts); err != nil {
		return err
	}
	j := &job{db: st.db, inserts: inserts, record: catalog.Job{Stage: catalog.Unfinished, Signature: st.jobSignature(inserts)}}
	turn := st.nameJob(j)
	if !st.db.claimJob(&j.record) {
		return diag.Errorf(inserts[0].source.Pos, "job %s is already running", j.record.Name)
	}
	defer st.db.releaseJob(&j.record)
	defer func() { turn.finished.Store(err == nil) }()

	plans := make([]*planner.Plan, len(inserts))
	for i, one := range inserts {
		plans[i] = one.Plan
	}
	if j.run, err = st.names.newRun(j.record.Name, plans...); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.run.close()) }()
	j.record.Operators = operatorsOf(j.run.roots...)
	st.release()
	if err := j.recall(inserts[0].source.Pos); err != nil {
		return err
	}
	if j.record.Stage == catalog.Finished {
		st.db.noticef("job %s has already finished, so it is not run again; DROP JOB %[1]s to run it anew", j.record.Name)
		return nil
	}
	defer func() { st.changed = j.run.rowsOut.Load() }()
	return j.execute(st.ctx)
}

func (st *statement) checkJob(inserts []insertion) error {
	for _, one := range inserts {
		endless := neverEnds(one.Root)
		if endless != nil && st.script.Continued {
			return diag.Errorf(one.source.Pos, "this job does not end, since %s does not, so the statements after it would never run", endless.Name).
				WithHint("put it last; several jobs run together in EXECUTE STATEMENT SET BEGIN .. END")
		}
		if endless != nil && one.overwrite {
			return diag.Errorf(one.source.Pos, "INSERT OVERWRITE replaces when its job ends, and %s does not end", endless.Name).
				WithHint("write INSERT INTO")
		}
		plan.Walk(one.Root, func(node plan.Node) {
			scan, ok := node.(*plan.Scan)
			if ok && st.db.durable() && scan.Table.Kind == schema.External && scan.Table.Connector.Traits().Volatile {
				st.db.warnf("%s cannot be replayed: after a crash, what was read from it since the last checkpoint is lost", scan.Table.Name)
			}
		})
	}
	return nil
}

// jobSignature is all that decides a job's output, apart from its input.
func (st *statement) jobSignature(inserts []insertion) (lines catalog.Signature) {
	var objects []*catalog.Object
	for i, one := range inserts {
		lines = append(lines, fmt.Sprintf("statement %d: %s", i+1, sql.Redact(one.source.Normal)))
		for _, table := range append([]*schema.Table{one.Target}, one.Reads...) {
			if object := st.db.catalog.Find(st.session.owner, table.Name); object != nil && !slices.Contains(objects, object) {
				objects = append(objects, object)
				lines = append(lines, object.Signature.Under(object.Name)...)
			}
		}
	}
	for i, arg := range st.script.Args {
		lines = append(lines, fmt.Sprintf("argument %d: %s", i+1, expr.String(arg)))
	}
	values := st.settings.ResultValues()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("setting '%s' = '%s'", key, values[key]))
	}
	return lines
}

// recall takes up the job's record, if it has one that fits.
func (j *job) recall(pos diag.Pos) error {
	if !j.db.durable() {
		return nil
	}
	saved, err := catalog.FindJob(j.db.store, j.record.Name)
	if saved == nil || err != nil {
		return err
	}
	const startOver = "DROP JOB %s to start it from the beginning; what it has written stays"
	if difference := saved.Signature.Difference(j.record.Signature); difference != "" {
		return diag.Errorf(pos, "job %s was started with another query:%s", saved.Name, difference).
			WithHint("undo the change to resume it, or SET 'pipeline.name' to run this as another job, or "+startOver, saved.Name)
	}
	if saved.Operators != j.record.Operators && saved.Advanced && saved.Stage == catalog.Unfinished {
		return diag.Errorf(pos, "job %s cannot resume: it is now planned differently, so its checkpoint does not fit", saved.Name).
			WithHint(startOver, saved.Name)
	}
	saved.Operators = j.record.Operators
	j.record = *saved
	return nil
}

// nameJob names a job by 'pipeline.name', or else by its sinks, and by its turn among those so named.
func (st *statement) nameJob(j *job) *turn {
	var sinks []string
	for _, one := range j.inserts {
		if !slices.Contains(sinks, one.Target.Name) {
			sinks = append(sinks, one.Target.Name)
		}
	}
	named := st.settings.PipelineName != ""
	j.record.Name = cmp.Or(st.settings.PipelineName, strings.Join(sinks, "_"))
	taken, number := st.session.turns.take(j.record.Name, j.record.Signature, named)
	if !named || number > 1 {
		j.record.Name += "_" + strconv.Itoa(number)
	}
	return taken
}

// claimJob reserves a job's name, unless it is in use.
func (db *DB) claimJob(record *catalog.Job) bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	running := db.runningJobs[record.ScopeName()]
	db.runningJobs[record.ScopeName()] = true
	return !running
}

func (db *DB) releaseJob(record *catalog.Job) {
	db.mu.Lock()
	defer db.mu.Unlock()
	delete(db.runningJobs, record.ScopeName())
}

func (st *statement) dropJob(node *ast.Drop) error {
	jobs, err := catalog.Jobs(st.db.store)
	if err != nil {
		return err
	}
	var others []string
	for _, record := range jobs {
		if !strings.EqualFold(record.Name, node.Name.Name) {
			others = append(others, record.Name)
			continue
		}
		if !st.db.claimJob(record) {
			return diag.Errorf(node.Name.Pos, "job %s is running", record.Name).WithHint("stop it first")
		}
		defer st.db.releaseJob(record)
		return st.db.store.Commit(record.Dropping())
	}
	if node.IfExists {
		return nil
	}
	return diag.Errorf(node.Name.Pos, "there is no job named %q", node.Name.Name).
		WithHint("SHOW JOBS lists them").Suggest(node.Name.Name, others)
}

// neverEnds returns a source that keeps a query running until it is interrupted, or nil. A pipe is
// not one: it ends when its writer is done.
func neverEnds(root plan.Node) *schema.Table {
	for _, table := range endlessSources(root) {
		if root.Props().Endless && !table.Connector.Traits().Volatile {
			return table
		}
	}
	return nil
}
