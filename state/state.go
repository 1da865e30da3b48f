// Package state keeps what outlives a batch: operator state, stored tables, spills and checkpoints.
package state

// Scope is a group of stores that are checkpointed together.
type Scope struct{}

// Snapshot is a stored table as it was at one moment.
type Snapshot struct{}
