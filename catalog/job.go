package catalog

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/state"
)

const (
	jobPrefix = "job/"
	// planPrefix comes before a job's key in the key of its plan, which is not written at every checkpoint.
	planPrefix = "plan/"
)

// Stage is how far a job has come.
type Stage string

// The stages of a job, in order.
const (
	// Unfinished jobs go on from their last checkpoint.
	Unfinished Stage = "unfinished"
	// Publishing jobs have written every row, and have only their sinks' last commit left.
	Publishing Stage = "publishing"
	Finished   Stage = "finished"
)

// Job is the record of a job, as of its last checkpoint.
type Job struct {
	Name      string    `json:"name"`
	Stage     Stage     `json:"stage"`
	Signature Signature `json:"signature"`
	// Operators is set only in a record of storage format 1, which has it in place of a stored plan.
	Operators string `json:"operators,omitempty"`
	// Overwrites says that the job has an INSERT OVERWRITE.
	Overwrites bool `json:"overwrites,omitempty"`
	// Sinks has each sink's position.
	Sinks [][]byte `json:"sinks"`
	// Advanced is set once a checkpoint has been taken after the job began to read.
	Advanced     bool      `json:"advanced,omitempty"`
	RowsWritten  int64     `json:"rows_written"`
	Watermark    time.Time `json:"watermark,omitzero"`
	Checkpointed time.Time `json:"checkpointed"`
}

// Jobs returns the committed records of a store's jobs, in order of name.
func Jobs(store *state.DB) ([]*Job, error) { return load[Job](store, jobPrefix) }

// FindJob returns the committed record of a job, whose name ignores case, or nil.
func FindJob(store *state.DB, name string) (*Job, error) {
	key := (&Job{Name: name}).ScopeName()
	jobs, err := load[Job](store, key)
	if at := slices.IndexFunc(jobs, func(job *Job) bool { return job.ScopeName() == key }); at >= 0 {
		return jobs[at], nil
	}
	return nil, err
}

// ScopeName names the scope of the job's state. It is also the key of its record.
func (j *Job) ScopeName() string { return jobPrefix + strings.ToLower(j.Name) }

// Plan returns the job's committed plan, or nil.
func (j *Job) Plan(store *state.DB) ([]byte, error) {
	plans, err := store.Meta(planPrefix + j.ScopeName())
	return plans[planPrefix+j.ScopeName()], err
}

// Saving returns the change that records the job with the state in scopes, and with a new plan unless
// that is nil. A job that has read all its input keeps neither state nor plan.
func (j *Job) Saving(plan []byte, scopes ...*state.Scope) (state.Change, error) {
	change := j.Dropping()
	if j.Stage == Unfinished {
		change = state.Change{Meta: map[string][]byte{}, Scopes: scopes}
		if plan != nil {
			change.Meta[planPrefix+j.ScopeName()] = plan
		}
	}
	encoded, err := json.Marshal(j)
	change.Meta[j.ScopeName()] = encoded
	return change, err
}

// Dropping returns the change that forgets the job, its plan and its state.
func (j *Job) Dropping() state.Change {
	name := j.ScopeName()
	return state.Change{Meta: map[string][]byte{name: nil, planPrefix + name: nil}, Drop: []string{name}}
}
