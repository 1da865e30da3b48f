// Package job runs inserts into connector tables: it names them, checkpoints them, and resumes them.
package job

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
)

// Manager runs the jobs of one database. It is safe for concurrent use.
type Manager struct {
	host *run.Host

	mu      sync.Mutex
	running map[string]*claim // by scope name
}

// NewManager returns a manager with no job running.
func NewManager(host *run.Host) *Manager { return &Manager{host: host, running: map[string]*claim{}} }

// Insert is an INSERT, or the query of a CREATE TABLE AS. Its plan may be only bound: a job that resumes
// runs its stored plan.
type Insert struct {
	*planner.Plan
	Source    *ast.Source
	Overwrite bool
}

func plansOf(inserts []Insert) []*planner.Plan {
	plans := make([]*planner.Plan, len(inserts))
	for i, one := range inserts {
		plans[i] = one.Plan
	}
	return plans
}

// Request is a job as a statement gives it.
type Request struct {
	Inserts []Insert
	// Name, unless empty, is the job's name, whatever its turn.
	Name string
	// Signature is all that decides the job's output, apart from its input.
	Signature catalog.Signature
	Settings  *settings.Settings
	// Turns and Notifier are those of the statement's session.
	Turns    *Turns
	Notifier *notify.Notifier
	// Continued says that other statements wait for this one to end.
	Continued bool
	// Table finds a table in the catalog, or gives nil. It is not called after NewRun.
	Table func(name string) (*schema.Table, error)
	// NewRun returns a run of some plans that has not been opened. Nothing is planned after it is called.
	NewRun func(name string, plans []*planner.Plan) (*run.Run, error)
}

// Run starts, resumes or skips a job, and returns how many rows it wrote. It returns when the job has
// ended, or has stopped because ctx was cancelled.
func (m *Manager) Run(ctx context.Context, request Request) (written int64, err error) {
	pos := request.Inserts[0].Source.Pos
	j := &job{
		host: m.host, notifier: request.Notifier, inserts: slices.Clone(request.Inserts),
		record: catalog.Job{Stage: catalog.Unfinished, Signature: request.Signature},
	}
	turn := j.name(request)
	j.claim = m.claim(&j.record)
	if j.claim == nil {
		return 0, diag.Errorf(pos, "job %s is already running", j.record.Name)
	}
	defer m.release(&j.record)
	defer func() {
		turn.finished.Store(err == nil)
		turn.stopped.Store(err != nil)
	}()

	if err := j.choosePlan(request); err != nil {
		return 0, err
	}
	if err := j.check(request.Continued); err != nil {
		return 0, err
	}
	j.run, err = request.NewRun(j.record.Name, plansOf(j.inserts))
	if err != nil {
		return 0, err
	}
	j.run.Kind = run.Job
	defer func() {
		j.run.NoteFault(err)
		err = errors.Join(err, j.run.Close())
	}()
	if j.record.Stage == catalog.Finished {
		j.notifier.Noticef("job %s has already finished, so it is not run again; DROP JOB %[1]s to run it anew",
			j.record.Name)
		return 0, nil
	}
	err = j.execute(ctx)
	return j.run.RowsOut(), err
}

// Running reports whether this process is running a job.
func (m *Manager) Running(record *catalog.Job) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	holder := m.running[record.ScopeName()]
	return holder != nil && holder.questions != nil
}

// claim reserves a job's name. It returns nil if that is in use, but waits for an inspection to end.
func (m *Manager) claim(record *catalog.Job) *claim {
	for {
		switch holder, isOurs := m.tryClaim(record, make(chan func(*job))); {
		case isOurs:
			return holder
		case holder.questions != nil:
			return nil
		default:
			<-holder.released
		}
	}
}

// tryClaim returns the claim on a job's name, which it makes if there is none.
func (m *Manager) tryClaim(record *catalog.Job, questions chan func(*job)) (holder *claim, isOurs bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := record.ScopeName()
	isOurs = m.running[name] == nil
	if isOurs {
		m.running[name] = &claim{questions: questions, released: make(chan struct{})}
	}
	return m.running[name], isOurs
}

func (m *Manager) release(record *catalog.Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.running[record.ScopeName()].released)
	delete(m.running, record.ScopeName())
}

// Drop forgets a job that is not running, and its state.
func (m *Manager) Drop(node *ast.Drop) error {
	jobs, err := catalog.Jobs(m.host.Store)
	if err != nil {
		return err
	}
	var others []string
	for _, record := range jobs {
		if !strings.EqualFold(record.Name, node.Name.Name) {
			others = append(others, record.Name)
			continue
		}
		if m.claim(record) == nil {
			return diag.Errorf(node.Name.Pos, "job %s is running", record.Name).WithHint("stop it first")
		}
		defer m.release(record)
		m.host.Forget(run.Job, record.Name)
		return m.host.Store.Commit(record.Dropping())
	}
	if node.IfExists {
		return nil
	}
	return diag.Errorf(node.Name.Pos, "there is no job named %q", node.Name.Name).
		WithHint("SHOW JOBS lists them").Suggest(node.Name.Name, others)
}
