// Package flowtest runs one operator by itself, for tests.
package flowtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Memory limits under which a test's state fits, and under which it soon spills.
const (
	Ample  int64 = 1 << 30
	Scarce int64 = 1 << 10
)

// Rig is an operator with one input, and a database of its own.
type Rig struct {
	t        testing.TB
	columns  []types.Type
	db       *state.DB
	scope    *state.Scope
	open     func(*flow.Env) (flow.Operator, error)
	account  *memory.Account
	operator flow.Operator
	input    *vector.Batch
	spilled  bool // before the last Resume
	starts   int
}

// New builds the operator of a node.
func New[N plan.Node](
	t testing.TB, node N, build func(*flow.Env, N, flow.Operator) (flow.Operator, error), limit int64,
) *Rig {
	r := &Rig{t: t, columns: plan.Types(node.Columns()), account: memory.NewAccount(limit)}
	input := flow.OperatorFunc(func(_ *flow.Step, emit vector.Emit) error { return r.input.Split(emit) })
	r.open = func(env *flow.Env) (flow.Operator, error) { return build(env, node, input) }
	var err error
	r.db, err = state.Open("", r.account)
	r.check(err)
	t.Cleanup(func() { r.check(r.db.Close()) })
	r.start()
	return r
}

// AfterWriting returns a builder that at first only calls write, which stores state in an earlier layout. It calls
// build from the first Resume on.
func AfterWriting[N plan.Node](
	build func(*flow.Env, N, flow.Operator) (flow.Operator, error), write func(*flow.Env) error,
) func(*flow.Env, N, flow.Operator) (flow.Operator, error) {
	written := false
	return func(env *flow.Env, node N, input flow.Operator) (flow.Operator, error) {
		if written {
			return build(env, node, input)
		}
		written = true
		return input, write(env)
	}
}

func (r *Rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *Rig) start() {
	var err error
	r.scope, err = r.db.Scope("test")
	r.check(err)
	defaults := settings.Default()
	// A result must not show the number of workers, which may change when a job resumes.
	defaults.Workers = [...]int{3, 1, 4, 2}[r.starts%4]
	r.starts++
	r.operator, err = r.open(&flow.Env{
		Context: r.t.Context(), Settings: &defaults, Scope: r.scope.Child("operator"),
		Actuals: &plan.Actuals{}, Reserve: r.account.Reserve,
	})
	r.check(err)
}

// Resume takes a checkpoint, and goes on from it with a new operator.
func (r *Rig) Resume() {
	r.spilled = r.Spilled()
	r.check(r.db.Commit(state.Change{Scopes: []*state.Scope{r.scope}}))
	r.check(r.scope.Close())
	r.start()
}

// Spilled reports whether the operator has ever spilled.
func (r *Rig) Spilled() bool { return r.spilled || r.scope.Stats().SpilledBytes > 0 }

// Entries returns how many entries the operator stores. Once it has spilled, that is an estimate.
func (r *Rig) Entries() int64 { return r.scope.Stats().Rows }

// Emit runs one step over the input.
func (r *Rig) Emit(step *flow.Step, input *vector.Batch, emit vector.Emit) {
	r.input = input
	r.check(r.operator.Run(step, emit))
}

// Run runs one step, and spells each output row as its position, if it has one, its kind and its values.
func (r *Rig) Run(step *flow.Step, input *vector.Batch) (output []string) {
	r.Emit(step, input, func(batch *vector.Batch) error {
		for i := range batch.Len {
			line := batch.Kind(i).String() + " " + Spell(r.columns, batch.Row(i))
			if batch.Positions != nil {
				line = fmt.Sprint(batch.Positions[i], " ", line)
			}
			output = append(output, line)
		}
		return nil
	})
	return output
}

// Spell spells a row's values, with spaces between them.
func Spell(columns []types.Type, row []types.Value) string {
	values := make([]string, len(row))
	for i, value := range row {
		values[i] = text.Format(columns[i], value, nil)
	}
	return strings.Join(values, " ")
}

// Compare reports the first difference between two lists.
func Compare[T comparable](t testing.TB, name string, got, want []T) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Errorf("%s: from item %d on, got %v, want %v",
				name, i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
			return
		}
	}
}
