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
		if saved := scope.Value(name); scope.IsShard() && saved != nil && vector.IntKey(saved) > count {
			return nil
		}
		scope.SetValue(name, vector.AppendIntKey(nil, count))
		return nil
	})
	return &count
}
