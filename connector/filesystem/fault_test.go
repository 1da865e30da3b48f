package filesystem

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/fault"
)

// faultyJob writes rows 1 to 3, each followed by a checkpoint.
type faultyJob struct {
	request connector.WriteRequest
	// saved is the last row in the checkpoint, or -1 before the first checkpoint, which has no row.
	saved int
}

// run goes on from the checkpoint, up to the first failure.
func (j *faultyJob) run(t *testing.T, c connector.Connector) (err error) {
	sink, err := c.OpenSink(t.Context(), j.request)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sink.Close(true)) }()
	for id := j.saved + 1; id <= 3; id++ {
		if id > 0 {
			if err := sink.Write(t.Context(), pair(id)); err != nil {
				return err
			}
		}
		position, err := sink.Prepare(t.Context(), id == 3)
		if err != nil {
			return err
		}
		j.request.Resume, j.saved = position, id
		if err := sink.Commit(t.Context()); err != nil {
			return err
		}
	}
	return nil
}

func TestEachRowOnceWhicheverCallFails(t *testing.T) {
	for _, c := range []struct {
		target                 []string
		overwrite, partitioned bool
	}{
		{target: []string{"out.csv", "csv.header=true"}},
		{target: []string{"out.csv"}, overwrite: true},
		{target: []string{"out.parquet"}},
		{target: []string{"out", "format=csv"}, overwrite: true},
		{target: []string{"out", "format=csv", "csv.header=true", "sink.rolling-policy.file-size=15"}},
		{target: []string{"out", "format=json", "sink.partition-commit.policy.kind=success-file"}, partitioned: true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			inFolder(t)
			for injector := range fault.Each() {
				succeed(t, os.RemoveAll(c.target[0]))
				files, job := connect(t, c.target[0], c.target[1:]...).(*table), faultyJob{writeRequest(pairs), -1}
				if c.partitioned {
					job.request.PartitionBy = []int{1}
				}
				files.disk.NoSync = true
				writeAll(t, files, job.request, pair(9))
				job.request.Overwrite, files.disk.Faults = c.overwrite, injector
				if err := job.run(t, files); (err != nil) != injector.Fired() {
					t.Fatalf("%v: the job's error is %v", injector, err)
				}
				files.disk.Faults = nil
				if err := job.run(t, files); err != nil {
					t.Fatalf("%v: the job cannot resume: %v", injector, err)
				}
				want := []string{"9|x", "1|x", "2|x", "3|x"}
				if c.overwrite {
					want = want[1:]
				}
				request, got := connectortest.Request(pairs), []string(nil)
				request.Layout = job.request.Layout
				for _, p := range partitionsOf(t, files, request) {
					got = append(got, readFrom(t, p, pairs, nil)...)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("%v: the table has %q", injector, got)
				}
				expectNothingHidden(t)
			}
		})
	}
}
