package job

import (
	"errors"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
)

// The ways forward that a refusal offers.
const (
	startOver   = "DROP JOB %s to start it from the beginning; what it has written stays"
	setContinue = "SET '" + settings.OnChangeKey + "' = 'continue'"
	waysOut     = "undo the change to resume it, or SET 'pipeline.name' to run this as another job, or " + startOver
)

// choosePlan takes up the job's record if it has one, and gives the inserts the plans that they run.
func (j *job) choosePlan(request Request) (err error) {
	var saved *catalog.Job
	if j.host.Durable {
		saved, err = catalog.FindJob(j.host.Store, j.record.Name)
		if err != nil {
			return err
		}
	}
	changed := false
	if saved != nil {
		difference := saved.Signature.Difference(request.Signature)
		changed = difference != ""
		if changed && (request.Settings.OnChange == settings.Refuse || saved.Stage != catalog.Unfinished) {
			return refuseChange(request, saved, difference)
		}
		if !changed || saved.Advanced { // a job that has read nothing starts anew
			j.record = *saved
		}
	}
	var chosen *stored.Plan
	switch {
	case !j.record.Advanced || j.record.Stage != catalog.Unfinished:
		chosen, err = j.newPlan(request)
	case changed:
		chosen, err = j.planChange(request)
	default:
		chosen, err = j.loadPlan(request)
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
	if j.change != nil {
		j.inserts[0].Reads = slices.Concat(j.inserts[0].Reads, j.change.OldReads())
	}
	j.record.Overwrites = overwrites(j.inserts)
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
	refusal := diag.WrongObjectState.Errorf(request.Inserts[0].Source.Pos,
		"job %s was started with another query:%s", saved.Name, difference)
	switch {
	case saved.Stage != catalog.Unfinished:
		return refusal.WithHint("it has finished, so there is no checkpoint to go on from; "+
			"SET 'pipeline.name' to run this as another job, or "+startOver, saved.Name)
	case request.Settings.OnChange == settings.Refuse && !slices.Equal(saved.Signature, request.Signature):
		return refusal.WithHint(setContinue+" to go on with the new query, or "+waysOut, saved.Name)
	default:
		return refusal.WithHint(waysOut, saved.Name)
	}
}
