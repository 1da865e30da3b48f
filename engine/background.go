package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/sql"
)

// backgroundJobs runs jobs that no statement waits for. Each has a goroutine, which starts it again after a
// fault that may pass.
type backgroundJobs struct {
	db *DB
	// control is held for the whole of each start, stop or drop.
	control sync.Mutex

	mu   sync.Mutex
	jobs map[string]*backgroundJob // by name in lower case
}

// backgroundJob is one that has not finished. Its first paragraph is guarded by control.
type backgroundJob struct {
	catalog.BackgroundJob
	// statement has the job's secrets, if this process was given them. Owner is whose temporary tables it sees.
	statement ast.Statement
	owner     catalog.Owner
	// stop and ended are nil until the job is started.
	stop  context.CancelFunc
	ended chan struct{}

	condition atomic.Pointer[jobCondition]
}

// jobCondition is what SHOW JOBS says of a job.
type jobCondition struct {
	status string
	fault  error
}

func loadBackgroundJobs(db *DB) (*backgroundJobs, error) {
	records, err := catalog.BackgroundJobs(db.store)
	b := &backgroundJobs{db: db, jobs: map[string]*backgroundJob{}}
	for _, record := range records {
		b.enter(&backgroundJob{BackgroundJob: *record})
	}
	return b, err
}

func (b *backgroundJobs) enter(j *backgroundJob) {
	j.condition.Store(&jobCondition{status: "stopped"})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs[strings.ToLower(j.Name)] = j
}

func (b *backgroundJobs) find(name string) *backgroundJob {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.jobs[strings.ToLower(name)]
}

func (b *backgroundJobs) all() []*backgroundJob {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.jobs))
}

func (b *backgroundJobs) forget(j *backgroundJob) error {
	err := j.Forget(b.db.store)
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.jobs, strings.ToLower(j.Name))
	return err
}

func (j *backgroundJob) active() bool {
	if j.ended == nil {
		return false
	}
	select {
	case <-j.ended:
		return false
	default:
		return true
	}
}

// halt stops the job with a checkpoint, if it is active.
func (j *backgroundJob) halt() {
	if j.ended != nil {
		j.stop()
		<-j.ended
	}
}

// ResumeJobs starts the background jobs of earlier processes that are neither running nor stopped by STOP JOB.
// One that cannot be started gives a warning, and SHOW JOBS has its error.
func (db *DB) ResumeJobs() {
	b := db.background
	b.control.Lock()
	defer b.control.Unlock()
	for _, j := range b.all() {
		if j.Stopped || j.ended != nil {
			continue
		}
		if err := b.start(j, false); err != nil {
			db.notifier.Warnf("job %s could not be resumed: %s", j.Name, storage.MessageOf(err))
		}
	}
}

// submit starts a statement's job in the background, and returns once its plan has been accepted.
func (b *backgroundJobs) submit(st *statement, request job.Request) error {
	source := st.node.Origin()
	if source.Params > 0 {
		return diag.NotSupported.Errorf(source.Pos, "a background job cannot have parameters: it is kept as text")
	}
	st.release()
	b.control.Lock()
	defer b.control.Unlock()
	name, err := b.nameOf(st.session, request)
	if err != nil {
		return err
	}
	old := b.find(name)
	same := old != nil && slices.Equal(old.Signature, request.Signature)
	switch {
	case same && old.active():
		st.notifier.Noticef("job %s is already running", name)
		return nil
	case same && old.Stopped:
		old.statement, old.owner = st.node, st.session.owner
		st.notifier.Noticef("job %s has been stopped; START JOB %[1]s resumes it", name)
		return nil
	case old != nil && old.active():
		return diag.ObjectInUse.Errorf(source.Pos, "job %s is running with another query", name).
			WithHint("STOP JOB %s first", name)
	}
	j := &backgroundJob{statement: st.node, owner: st.session.owner, BackgroundJob: catalog.BackgroundJob{
		Name: name, SQL: sql.Redact(source.Text), Settings: st.settings.QueryValues(), Signature: request.Signature,
		Database: st.settings.Database, FilesIn: st.session.options.Files,
	}}
	j.Redacted, j.Settings[settings.OnChangeKey] = j.SQL != source.Text, st.settings.Values()[settings.OnChangeKey]
	if err := b.start(j, true); err != nil {
		return err
	}
	st.notifier.Noticef("job %s runs in the background; SHOW JOBS tells how it fares", name)
	return nil
}

// nameOf names a script's job by its turn. A client's gets a new name, unless it is an unfinished one again.
func (b *backgroundJobs) nameOf(s *Session, request job.Request) (string, error) {
	if !s.restricted() {
		return job.NameByTurn(request), nil
	}
	records, err := catalog.Jobs(b.db.store)
	return job.NameAmong(request, func(name string) bool {
		if j := b.find(name); j != nil {
			// A job that ends, such as one of VALUES, is meant to write its rows each time that it is given.
			return request.Inserts[0].Root.Props().Endless && slices.Equal(j.Signature, request.Signature)
		}
		return !slices.ContainsFunc(records, func(r *catalog.Job) bool { return strings.EqualFold(r.Name, name) })
	}), err
}

// start gives a job its goroutine, and waits until its first attempt has a plan or has failed. A new job is
// recorded when it has a plan, and leaves no trace if it gets none.
func (b *backgroundJobs) start(j *backgroundJob, isNew bool) error {
	ctx, leave, err := b.db.enter(context.Background())
	if err != nil {
		return err
	}
	ctx, j.stop = context.WithCancel(ctx)
	j.ended = make(chan struct{})
	outcome := make(chan error, 1)
	s := &jobSupervisor{jobs: b, job: j, statement: j.statement, owner: j.owner, isNew: isNew, first: outcome}
	go func(ended chan struct{}) {
		defer leave()
		defer close(ended)
		s.supervise(ctx)
	}(j.ended)
	return <-outcome
}

// controlJob runs STOP JOB or START JOB.
func (st *statement) controlJob(node *ast.ControlJob) error {
	if err := st.refuseInTransaction(node.Pos, "stopping or starting a job"); err != nil {
		return err
	}
	st.release()
	b := st.db.background
	b.control.Lock()
	defer b.control.Unlock()
	j := b.find(node.Name.Name)
	switch {
	case j == nil:
		return diag.UndefinedObject.Errorf(node.Name.Pos,
			"there is no unfinished background job named %q", node.Name.Name).
			WithHint("SHOW JOBS lists the jobs; one that a script began is resumed by running that again")
	case !node.Stop && !st.session.options.BackgroundJobs:
		return diag.WrongObjectState.Errorf(node.Pos, "only a server runs jobs in the background")
	case !node.Stop && j.active():
		return nil
	}
	if node.Stop {
		j.halt()
		if b.find(j.Name) != j {
			return nil // it has just finished
		}
		j.condition.Store(&jobCondition{status: "stopped"})
	}
	j.Stopped = node.Stop
	if err := j.Save(st.db.store); err != nil || node.Stop {
		return err
	}
	if err := b.start(j, false); err != nil {
		return unplaced("job "+j.Name, err)
	}
	return nil
}

// drop runs DROP JOB. A job that is waiting to try again counts as stopped.
func (b *backgroundJobs) drop(node *ast.Drop) error {
	b.control.Lock()
	defer b.control.Unlock()
	j := b.find(node.Name.Name)
	if j == nil {
		return b.db.jobs.Drop(node)
	}
	if j.condition.Load().status == "running" {
		return diag.ObjectInUse.Errorf(node.Name.Pos, "job %s is running", j.Name).WithHint("STOP JOB %s first", j.Name)
	}
	j.halt()
	// It has no other record if it failed before its first checkpoint.
	if err := b.db.jobs.Drop(&ast.Drop{Name: node.Name, IfExists: true}); err != nil {
		return err
	}
	return b.forget(j)
}
