package job

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

func (m *Manager) check(request Request) error {
	for _, one := range request.Inserts {
		endless := neverEnds(one.Root)
		if endless != nil && request.Continued {
			return diag.Errorf(one.Source.Pos,
				"this job does not end, since %s does not, so the statements after it would never run", endless.Name).
				WithHint("put it last; several jobs run together in EXECUTE STATEMENT SET BEGIN .. END")
		}
		if endless != nil && one.Overwrite {
			return diag.Errorf(one.Source.Pos,
				"INSERT OVERWRITE replaces when its job ends, and %s does not end", endless.Name).
				WithHint("write INSERT INTO")
		}
		plan.Walk(one.Root, func(node plan.Node) {
			scan, ok := node.(*plan.Scan)
			if ok && m.host.Durable && scan.Table.Kind == schema.External && scan.Table.Connector.Traits().Volatile {
				request.Notifier.Warnf(
					"%s cannot be replayed: after a crash, what was read from it since the last checkpoint is lost",
					scan.Table.Name)
			}
		})
	}
	return nil
}

// neverEnds returns a source that keeps a query running until it is interrupted, or nil. A pipe is
// not one: it ends when its writer is done.
func neverEnds(root plan.Node) *schema.Table {
	for _, table := range run.EndlessSources(root) {
		if root.Props().Endless && !table.Connector.Traits().Volatile {
			return table
		}
	}
	return nil
}

// name names a job by 'pipeline.name', or else by its sinks, and by its turn among those so named.
func (j *job) name(request Request) *turn {
	var sinks []string
	for _, one := range j.inserts {
		if !slices.Contains(sinks, one.Target.Name) {
			sinks = append(sinks, one.Target.Name)
		}
	}
	named := request.Settings.PipelineName != ""
	j.record.Name = cmp.Or(request.Settings.PipelineName, strings.Join(sinks, "_"))
	taken, number := request.Turns.take(j.record.Name, j.record.Signature, named)
	if !named || number > 1 {
		j.record.Name += "_" + strconv.Itoa(number)
	}
	return taken
}

// recall takes up the job's record, if it has one that fits.
func (j *job) recall(pos diag.Pos) error {
	if !j.host.Durable {
		return nil
	}
	saved, err := catalog.FindJob(j.host.Store, j.record.Name)
	if saved == nil || err != nil {
		return err
	}
	const startOver = "DROP JOB %s to start it from the beginning; what it has written stays"
	if difference := saved.Signature.Difference(j.record.Signature); difference != "" {
		return diag.Errorf(pos, "job %s was started with another query:%s", saved.Name, difference).
			WithHint("undo the change to resume it, or SET 'pipeline.name' to run this as another job, or "+startOver,
				saved.Name)
	}
	if saved.Operators != j.record.Operators && saved.Advanced && saved.Stage == catalog.Unfinished {
		return diag.Errorf(pos,
			"job %s cannot resume: it is now planned differently, so its checkpoint does not fit", saved.Name).
			WithHint(startOver, saved.Name)
	}
	saved.Operators = j.record.Operators
	j.record = *saved
	return nil
}
