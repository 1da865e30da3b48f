package export

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
)

// endlessJob is the script's job that does not end. Its zero value says that there is none yet.
type endlessJob struct {
	inserts  []*ast.Insert
	settings settings.Settings
}

// runJob adds a job. The inserts that follow an endless one join its statement set, since Flink is told to
// wait for each job.
func (e *Exporter) runJob(inserts ...*ast.Insert) error {
	if earlier := e.endless; earlier.inserts != nil {
		if earlier.settings.Database != e.settings.Database ||
			!maps.Equal(earlier.settings.ResultValues(), e.settings.ResultValues()) {
			return diag.Errorf(0, "on Flink this insert is one job with the endless one before it, "+
				"so the two need the same database and settings").WithHint("move USE or SET above both")
		}
		e.Statements = slices.DeleteFunc(e.Statements, func(s Statement) bool { return s.Kind == Job && s.Endless })
		inserts = slices.Concat(earlier.inserts, inserts)
	}
	statement, err := e.job(inserts...)
	if statement.Endless {
		e.endless = endlessJob{inserts: inserts, settings: e.settings}
	}
	return e.run(statement, err)
}
