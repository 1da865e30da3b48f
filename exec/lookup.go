package exec

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// LookUp answers a query that filters and projects the few rows that an index leads to, which costs less than
// building its pipeline would. For any other query it does nothing, and returns false. Of config it needs Roots,
// Settings, Arguments and Snapshot.
func LookUp(config Config, emit vector.Emit) (answered bool, err error) {
	node := config.Roots[0]
	projection, projects := node.(*plan.Project)
	if projects {
		node = projection.Input
	}
	filter, filters := node.(*plan.Filter)
	if !filters || projects && slices.ContainsFunc(projection.Exprs, makesText) {
		return false, nil
	}
	scan, scans := filter.Input.(*plan.Scan)
	if !scans || scan.Range == nil {
		return false, nil
	}
	env := expr.Env{TimeZone: config.Settings.TimeZone, Now: time.Now, Arguments: config.Arguments}
	rows := source.FetchFew(scan, config.Snapshot(scan.Table), env)
	if rows == nil {
		return false, nil
	}
	condition, err := expr.Compile(filter.Condition, scan.Output, env)
	if err != nil {
		return true, err
	}
	var programs []*expr.Program
	if projects {
		programs, err = compileAll(projection.Exprs, scan.Output, env)
	}
	for err == nil {
		var batch *vector.Batch
		batch, err = rows.Next()
		if batch == nil || err != nil {
			break
		}
		batch, err = keepMatching(batch, condition)
		if err == nil && projects && batch.Len > 0 {
			batch, err = project(batch, programs)
		}
		if err == nil && batch.Len > 0 {
			err = emit(batch)
		}
	}
	return true, err
}
