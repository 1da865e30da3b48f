package flow

import (
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Counter returns a number that starts at zero and is saved, under a name, with each checkpoint. In a
// shard it must only rise, and resumes from the greatest that any shard had.
func Counter(scope *state.Scope, name string) *int64 {
	var count int64
	if saved := scope.Value(name); saved != nil {
		count = vector.IntKey(saved)
	}
	scope.OnCheckpoint(func() error {
		if saved := vector.AppendIntKey(nil, count); scope.IsShard() {
			scope.RaiseValue(name, saved)
		} else {
			scope.SetValue(name, saved)
		}
		return nil
	})
	return &count
}
