package job

import (
	"errors"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/diag"
)

const startOver = "DROP JOB %s to start it from the beginning; what it has written stays"

// choosePlan takes up the job's record if it has one, and gives the inserts the plans that they run.
func (j *job) choosePlan(request Request) (err error) {
	var saved *catalog.Job
	if j.host.Durable {
		saved, err = catalog.FindJob(j.host.Store, j.record.Name)
		if err != nil {
			return err
		}
	}
	if saved != nil {
		if difference := saved.Signature.Difference(request.Signature); difference != "" {
			return refuseChange(request, saved, difference)
		}
		j.record = *saved
	}
	var chosen *stored.Plan
	if j.record.Advanced && j.record.Stage == catalog.Unfinished {
		chosen, err = j.loadPlan(request)
	} else {
		chosen, err = j.newPlan(request)
	}
	if err != nil {
		return err
	}
	for i, runnable := range chosen.Runnable(plansOf(j.inserts)) {
		for _, warning := range runnable.Warnings {
			if !slices.Contains(j.inserts[i].Warnings, warning) {
				j.notifier.Warnf("%s", warning)
			}
		}
		j.inserts[i].Plan = runnable
	}
	return nil
}

// newPlan plans a job that has no state.
func (j *job) newPlan(request Request) (*stored.Plan, error) {
	planned, err := stored.Optimize(plansOf(j.inserts), request.Settings)
	if err != nil || !j.host.Durable || !isStreaming(planned.Roots()) {
		return planned, err
	}
	planned.NameState()
	return planned, j.replacePlan(planned)
}

// replacePlan has the next commit store a plan.
func (j *job) replacePlan(next *stored.Plan) (err error) {
	j.record.Operators = ""
	j.unsavedPlan, err = next.Encode()
	return err
}

// loadPlan returns the plan that the job's state belongs to.
func (j *job) loadPlan(request Request) (*stored.Plan, error) {
	if j.record.Operators != "" {
		return j.migrate(request)
	}
	data, err := j.record.Plan(j.host.Store)
	if err != nil {
		return nil, j.resumeFault(err)
	}
	loaded, err := stored.Load(data, plansOf(j.inserts), request.Settings)
	if mismatch, ok := errors.AsType[*stored.Mismatch](err); ok {
		return nil, refuseChange(request, &j.record, mismatch.Difference)
	}
	if err != nil {
		return nil, cannotResume(request, j.record.Name, err)
	}
	return loaded, nil
}

// migrate stores a plan for a job of storage format 1.
func (j *job) migrate(request Request) (*stored.Plan, error) {
	migrated, err := stored.Migrate(j.record.Operators, plansOf(j.inserts), request.Settings)
	if errors.Is(err, stored.ErrPlannedDifferently) {
		return nil, cannotResume(request, j.record.Name, err)
	}
	if err != nil {
		return nil, err
	}
	if err := j.replacePlan(migrated); err != nil {
		return nil, err
	}
	return migrated, j.save()
}

func cannotResume(request Request, name string, cause error) error {
	return diag.Errorf(request.Inserts[0].Source.Pos, "job %s cannot resume: %v", name, cause).WithHint(startOver, name)
}

func refuseChange(request Request, saved *catalog.Job, difference string) error {
	pos := request.Inserts[0].Source.Pos
	return diag.Errorf(pos, "job %s was started with another query:%s", saved.Name, difference).
		WithHint("undo the change to resume it, or SET 'pipeline.name' to run this as another job, or "+startOver,
			saved.Name)
}
