package engine

import (
	"context"
	"errors"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/job"
	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/engine/internal/supervise"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

// healthyAfter is how long a job must have run for its next fault to count as a first one.
const healthyAfter = time.Minute

// jobSupervisor is the goroutine of a background job. Each attempt runs the job's statement anew, which resumes
// it from its checkpoint.
type jobSupervisor struct {
	jobs      *backgroundJobs
	job       *backgroundJob
	statement ast.Statement // nil if it has to be parsed
	owner     catalog.Owner
	// isNew is set until the job has been recorded.
	isNew bool
	// first is told whether the first attempt has got a plan. It is nil afterwards.
	first chan<- error
}

func (s *jobSupervisor) supervise(ctx context.Context) {
	db := s.jobs.db
	var backoff supervise.Backoff
	var warnings notify.Throttle
	for {
		began := time.Now()
		written, err := s.attempt(ctx)
		if s.isNew {
			s.report(err)
			return
		}
		if err == nil {
			err = s.jobs.forget(s.job)
		}
		// Without a checkpoint, another attempt would write the same rows again.
		passing := err != nil && supervise.Passing(err) && (db.durable() || written == 0)
		switch {
		case err == nil || ctx.Err() != nil:
			s.end("stopped", nil)
			return
		case !passing:
			if s.first == nil {
				db.notifier.Warnf("job %s has failed: %s", s.job.Name, storage.MessageOf(err))
			}
			s.end("failed", err)
			return
		}
		s.job.condition.Store(&jobCondition{status: "retrying", fault: err})
		s.report(nil)
		if warnings.Allows(err.Error(), time.Now()) {
			db.notifier.Warnf("job %s will try again: %s", s.job.Name, storage.MessageOf(err))
		}
		if time.Since(began) > healthyAfter {
			backoff = supervise.Backoff{}
		}
		select {
		case <-time.After(backoff.Pause(0)):
		case <-ctx.Done():
		}
	}
}

func (s *jobSupervisor) end(status string, fault error) {
	s.job.condition.Store(&jobCondition{status: status, fault: fault})
	s.report(fault)
}

func (s *jobSupervisor) report(err error) {
	if s.first != nil {
		s.first <- err
		s.first = nil
	}
}

func (s *jobSupervisor) attempt(ctx context.Context) (written int64, err error) {
	if s.statement == nil {
		if s.job.Redacted {
			return 0, diag.WrongObjectState.Errorf(0,
				"its statement had a secret, and secrets are not stored; give the statement again")
		}
		s.statement, err = sql.NewScript(s.job.SQL).Next()
		if err != nil {
			return 0, err
		}
	}
	session := s.jobs.db.NewSessionWith(SessionOptions{Files: s.job.FilesIn})
	session.owner, session.settings.Database = s.owner, s.job.Database
	for key, value := range s.job.Settings {
		if err := session.Set(key, value); err != nil {
			return 0, err
		}
	}
	outcome := session.runOne(ctx, Script{}, s.statement, func(st *statement, node ast.Statement) error {
		st.supervisor = s
		return st.execute(node)
	})
	return outcome.Changed, outcome.Err
}

// adopt makes a statement's request that of the supervised job.
func (s *jobSupervisor) adopt(request job.Request) job.Request {
	newRun := request.NewRun
	request.Name = s.job.Name
	request.NewRun = func(name string, plans []*planner.Plan) (*run.Run, error) {
		r, err := newRun(name, plans)
		if err != nil {
			return nil, err
		}
		if s.isNew {
			if err := s.job.Save(s.jobs.db.store); err != nil {
				return nil, errors.Join(err, r.Close())
			}
			s.jobs.enter(s.job)
			s.isNew = false
		}
		s.job.condition.Store(&jobCondition{status: "running"})
		s.report(nil)
		return r, nil
	}
	return request
}
