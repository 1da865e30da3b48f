package job

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

// BlocksError is the refusal of an endless job that other statements wait for. The job has done nothing.
type BlocksError struct{ fault *diag.Error }

func (e BlocksError) Error() string { return e.fault.Error() }
func (e BlocksError) Unwrap() error { return e.fault }

// check refuses a job that cannot do what it is asked. Continued says that statements wait for its end.
func (j *job) check(continued bool) error {
	for _, one := range j.inserts {
		endless := neverEnds(one.Root)
		if endless != nil && continued {
			return BlocksError{diag.Errorf(one.Source.Pos,
				"this job does not end, since %s does not, so the statements after it would never run", endless.Name).
				WithHint("put it last, or with only other inserts after it")}
		}
		if endless != nil && one.Overwrite {
			return diag.Errorf(one.Source.Pos,
				"INSERT OVERWRITE replaces when its job ends, and %s does not end", endless.Name).
				WithHint("write INSERT INTO")
		}
		plan.Walk(one.Root, func(node plan.Node) {
			scan, ok := node.(*plan.Scan)
			if ok && j.host.Durable && scan.Table.Kind == schema.External && scan.Table.Connector.Traits().Volatile {
				j.notifier.Warnf(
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
	if request.Name != "" {
		j.record.Name = request.Name
		return &turn{}
	}
	stem, named := stemOf(request)
	taken, number := request.Turns.take(stem, request, named)
	j.record.Name = numbered(stem, named, number)
	return taken
}

// stemOf returns a job's name without its number, and whether the user gave it.
func stemOf(request Request) (stem string, named bool) {
	var sinks []string
	for _, one := range request.Inserts {
		if !slices.Contains(sinks, one.Target.Name) {
			sinks = append(sinks, one.Target.Name)
		}
	}
	return cmp.Or(request.Settings.PipelineName, strings.Join(sinks, "_")), request.Settings.PipelineName != ""
}

func numbered(stem string, named bool, number int) string {
	if named && number == 1 {
		return stem
	}
	return stem + "_" + strconv.Itoa(number)
}
