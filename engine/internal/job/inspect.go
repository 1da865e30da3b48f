package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/exec/why"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
)

// longestStep is how long a question waits for a running job to come to the end of a step.
const longestStep = 30 * time.Second

// claim is the right to use a job's state. Whoever else has a question about that state sends it to the holder.
type claim struct {
	// questions is nil if the holder only inspects a job that is not running.
	questions chan func(*job)
	released  chan struct{}
}

// Inspection is a job between two steps.
type Inspection struct {
	// Statements has the text of each INSERT, and Roots its plan.
	Statements []string
	Roots      []plan.Node
	// State is nil, and so is Roots, if the job has none. Stateless then says why.
	State     *why.State
	Stateless string
}

// answer deals with one question, if one is waiting.
func (j *job) answer() {
	select {
	case question := <-j.claim.questions:
		question(j)
	default:
	}
}

// Inspect shows ask a job as it is between two steps if it is running, and otherwise as of its last checkpoint.
// ask must change nothing, and a running job waits for it.
func (m *Manager) Inspect(ctx context.Context, name ast.Ident, s *settings.Settings, ask func(Inspection) error) error {
	record := &catalog.Job{Name: name.Name}
	for patience := time.After(longestStep); ; {
		holder, isOurs := m.tryClaim(record, nil)
		if isOurs {
			defer m.release(record)
			return m.inspectStopped(ctx, name, s, ask)
		}
		answered := make(chan error, 1)
		select {
		case holder.questions <- func(j *job) { answered <- j.show(ctx, ask) }:
			return <-answered
		case <-holder.released:
		case <-ctx.Done():
			return ctx.Err()
		case <-patience:
			return diag.ObjectInUse.Errorf(name.Pos, "job %s has not come to the end of a step in %s",
				name.Name, longestStep).
				WithHint("a bounded job is one step, and a job whose sink cannot be reached takes none")
		}
	}
}

func (j *job) show(ctx context.Context, ask func(Inspection) error) (err error) {
	defer diag.Recover(&err)
	return ask(Inspection{Statements: statementsOf(&j.record), Roots: j.run.Roots, State: j.run.Pipeline.State(ctx)})
}

func statementsOf(record *catalog.Job) (statements []string) {
	for _, line := range record.Signature {
		if text, ok := strings.CutPrefix(line, fmt.Sprintf("statement %d: ", len(statements)+1)); ok {
			statements = append(statements, text)
		}
	}
	return statements
}

func (m *Manager) inspectStopped(
	ctx context.Context, name ast.Ident, s *settings.Settings, ask func(Inspection) error,
) (err error) {
	record, err := m.find(name)
	if err != nil {
		return err
	}
	inspection := Inspection{Statements: statementsOf(record)}
	switch {
	case record.Stage != catalog.Unfinished:
		inspection.Stateless = "the job has finished, and its state has been freed"
	case !m.host.Durable || !record.Advanced:
		inspection.Stateless = "the job has no checkpoint"
	case record.Operators != "":
		inspection.Stateless = "the job has not run since an earlier release stored it"
	}
	if inspection.Stateless != "" {
		return ask(inspection)
	}
	saved, err := m.savedPlan(record, s)
	if err != nil {
		return fmt.Errorf("job %s: %w", record.Name, err)
	}
	scope, err := m.host.Store.Scope(record.ScopeName())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scope.Close()) }()
	own := *s
	for key, value := range saved.Settings {
		if err := own.Set(key, value); err != nil {
			return fmt.Errorf("job %s: %w", record.Name, err)
		}
	}
	config := exec.Config{Roots: saved.Roots(), Settings: &own, Scope: scope, Memory: m.host.Memory}
	return exec.InspectCheckpoint(ctx, config, func(state *why.State) error {
		inspection.Roots, inspection.State = config.Roots, state
		return ask(inspection)
	})
}

// savedPlan returns a job's plan, whose tables are only described.
func (m *Manager) savedPlan(record *catalog.Job, s *settings.Settings) (*stored.Plan, error) {
	data, err := record.Plan(m.host.Store)
	if err != nil {
		return nil, err
	}
	return stored.LoadWith(data, nil, s, func(was *schema.Table) (*schema.Table, error) { return was, nil })
}

func (m *Manager) find(name ast.Ident) (*catalog.Job, error) {
	jobs, err := catalog.Jobs(m.host.Store)
	if err != nil {
		return nil, err
	}
	var others []string
	for _, record := range jobs {
		if strings.EqualFold(record.Name, name.Name) {
			return record, nil
		}
		others = append(others, record.Name)
	}
	return nil, diag.UndefinedObject.Errorf(name.Pos, "there is no job named %q that has begun", name.Name).
		WithHint("SHOW JOBS lists them").Suggest(name.Name, others)
}
