package catalog

import (
	"encoding/json"
	"strings"

	"github.com/streamsql/streamsql/state"
)

const backgroundPrefix = "background/"

// BackgroundJob is what a server needs to start a job again with no one to give its statement. It is kept
// until the job has finished.
type BackgroundJob struct {
	Name string `json:"name"`
	// SQL is the job's statement. If it had secrets they are blanked, and Redacted is set.
	SQL       string            `json:"sql"`
	Redacted  bool              `json:"redacted,omitempty"`
	Settings  map[string]string `json:"settings"`
	Signature Signature         `json:"signature"`
	// Database was current when the statement was given.
	Database string `json:"database,omitempty"`
	// FilesIn, unless empty, is the folder that the files which the statement names must stay in.
	FilesIn string `json:"files_in,omitempty"`
	// Stopped is set from STOP JOB until START JOB.
	Stopped bool `json:"stopped,omitempty"`
}

// BackgroundJobs returns those of a store, in order of name.
func BackgroundJobs(store *state.DB) ([]*BackgroundJob, error) {
	return load[BackgroundJob](store, backgroundPrefix)
}

func (b *BackgroundJob) key() string { return backgroundPrefix + strings.ToLower(b.Name) }

// Save commits the record.
func (b *BackgroundJob) Save(store *state.DB) error {
	encoded, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return store.Commit(state.Change{Meta: map[string][]byte{b.key(): encoded}})
}

// Forget deletes the record.
func (b *BackgroundJob) Forget(store *state.DB) error {
	return store.Commit(state.Change{Meta: map[string][]byte{b.key(): nil}})
}
