package filesystem

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// A live job without checkpoints looks for parts to publish every publishGap. Unless options say
	// otherwise, it keeps each open for shortestPart, since nothing can be added to one that is published.
	publishGap   = time.Second
	shortestPart = 10 * time.Second
)

// folderSink publishes a job's segments as the parts of a folder, or of its partitions' folders.
type folderSink struct {
	output
	rolling rollingPolicy
	commits commitPolicy
	// router is nil unless the table is partitioned.
	router *router
	// buckets are by folder. next is the number of the next segment.
	buckets map[string]*bucket
	next    int
	// rolled and complete are as in sinkPosition. Those of prepared are the first of them.
	rolled   []part
	complete []string
	prepared sinkPosition

	watermark int64
	// publishAt is when a job without checkpoints next publishes. It is zero until the input has paused.
	publishAt time.Time
}

// part is a file of a folder before it is published: the segments that will be joined to make it.
type part struct {
	// Folder is a partition's path below the table's, or empty.
	Folder   string `json:"folder,omitempty"`
	Segments []int  `json:"segments,omitempty"`
}

func openFolderSink(ctx context.Context, o output, layout connector.Layout, from sinkPosition) (*folderSink, error) {
	s := &folderSink{
		output: o, rolling: o.rolling, commits: o.commits, buckets: map[string]*bucket{},
		next: from.Next, watermark: math.MinInt64,
	}
	if len(layout.PartitionBy) > 0 {
		s.router = newRouter(s, layout)
	}
	if s.Transient && s.rolling.size == 0 {
		s.rolling.interval, s.rolling.inactivity = shortestPart, shortestPart
	}
	if s.Transient && !s.commits.byPartitionTime {
		s.commits.delay = max(s.commits.delay, shortestPart)
	}
	err := s.fs.MakeFolder(s.folder)
	if err == nil && s.Resume != nil {
		err = s.resume(ctx, from)
	}
	if err == nil && s.next == 0 && s.Overwrite {
		err = s.checkOverwrite()
	}
	return s, err
}

func (s *folderSink) resume(ctx context.Context, from sinkPosition) error {
	for n := from.First; n < from.Next; n++ {
		from.Rolled = append(from.Rolled, part{Segments: []int{n}})
	}
	s.prepared, s.rolled, s.complete = from, from.Rolled, from.Complete
	var held []part
	if s.Overwrite && !from.Last {
		held = slices.Clone(from.Rolled)
	}
	for _, b := range from.Buckets {
		s.buckets[b.Folder], held = b, append(held, b.part)
	}
	for _, p := range held {
		for _, n := range p.Segments {
			if err := s.checkSegment(n); err != nil {
				return err
			}
		}
	}
	if err := s.Commit(ctx); err != nil {
		return err
	}
	return s.removeSegments(s.next)
}

// checkOverwrite refuses to replace what is not this table's.
func (s *folderSink) checkOverwrite() error {
	files, err := s.fs.List(s.folder)
	for _, f := range files {
		ending, _ := endings(f.Path)
		if formatOfEnding[ending] != s.partEnding() && !strings.HasPrefix(filepath.Base(f.Path), partPrefix) {
			return fmt.Errorf("INSERT OVERWRITE would delete %s, which is not a %s file; "+
				"move it, or write to another folder", f.Path, s.partEnding())
		}
	}
	return vfs.UnlessMissing(err)
}

func (s *folderSink) Write(_ context.Context, rows *vector.Batch) error {
	if s.router != nil {
		return s.router.route(rows)
	}
	if s.buckets[""] == nil {
		s.buckets[""] = &bucket{}
	}
	return s.writeTo(s.buckets[""], rows)
}

func (s *folderSink) Flush(ctx context.Context) error {
	if s.Transient && !s.Overwrite && s.publishAt.IsZero() {
		s.publishAt = time.Now()
	}
	return s.Advance(ctx, s.watermark)
}

// Advance implements connector.TimedSink.
func (s *folderSink) Advance(ctx context.Context, watermark int64) error {
	s.watermark = watermark
	now := time.Now()
	if s.publishAt.IsZero() || now.Before(s.publishAt) {
		return nil
	}
	s.publishAt = now.Add(publishGap)
	if err := s.applyPolicies(false, false); err != nil {
		return err
	}
	s.prepared = sinkPosition{Rolled: s.rolled, Complete: s.complete}
	return s.Commit(ctx)
}

// applyPolicies rolls the parts that are due, or all of them, and finds the partitions that are complete.
func (s *folderSink) applyPolicies(rollAll, last bool) error {
	if s.router != nil {
		if err := s.router.drain(); err != nil {
			return err
		}
	}
	now := time.Now()
	for _, b := range s.sortedBuckets() {
		isComplete := last || !s.Overwrite && s.commits.isComplete(b, now, s.watermark)
		if rollAll || isComplete || s.rolling.isDue(b, now) {
			if err := s.roll(b); err != nil {
				return err
			}
		}
		awaitsSuccessFile := s.commits.successFile != ""
		if isComplete && awaitsSuccessFile {
			s.complete = append(s.complete, b.Folder)
		}
		if len(b.Segments) == 0 && (isComplete || !awaitsSuccessFile) {
			delete(s.buckets, b.Folder)
		}
	}
	return nil
}

func (s *folderSink) sortedBuckets() []*bucket {
	return slices.SortedFunc(maps.Values(s.buckets), func(a, b *bucket) int {
		return strings.Compare(a.Folder, b.Folder)
	})
}

func (s *folderSink) Prepare(_ context.Context, last bool) ([]byte, error) {
	if last && s.router == nil && s.buckets[""] == nil {
		s.buckets[""] = &bucket{} // a table with no rows gets its success file too
	}
	// Without checkpoints no later run could finish an open part. Parquet rolls as it does in Flink.
	if err := s.applyPolicies(s.Transient || !s.isText(), last); err != nil {
		return nil, err
	}
	open := s.sortedBuckets()
	for _, b := range open {
		if err := b.endSegment(); err != nil {
			return nil, err
		}
	}
	if s.next > s.prepared.Next {
		if err := s.fs.SyncFolder(s.folder); err != nil {
			return nil, err
		}
	}
	s.prepared = sinkPosition{
		Job: s.job, First: s.next, Next: s.next, Last: last, Rolled: s.rolled, Complete: s.complete, Buckets: open,
	}
	return json.Marshal(s.prepared)
}

func (s *folderSink) Commit(ctx context.Context) error {
	if s.Overwrite && !s.prepared.Last {
		return nil
	}
	if err := s.publish(ctx); err != nil {
		return fmt.Errorf("writing %s: %w", s.path, err)
	}
	s.rolled, s.complete = s.rolled[len(s.prepared.Rolled):], s.complete[len(s.prepared.Complete):]
	s.prepared.Rolled, s.prepared.Complete = nil, nil
	return nil
}

// publish shows the prepared parts, then deletes what they overwrite, and then writes the success files.
func (s *folderSink) publish(ctx context.Context) error {
	written := map[string]bool{}
	if s.Overwrite && s.router == nil {
		written[""] = true
	}
	for _, p := range s.prepared.Rolled {
		written[p.Folder] = true
		if err := s.publishPart(ctx, p); err != nil {
			return err
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(written)) {
		if err := s.finishFolder(vfs.Join(s.folder, folder)); err != nil {
			return err
		}
	}
	for _, folder := range s.prepared.Complete {
		if err := s.writeSuccessFile(vfs.Join(s.folder, folder)); err != nil {
			return err
		}
	}
	return nil
}

// publishPart removes no segment before the part is in place, and the first one first. So if that one is
// gone, the part has been published.
func (s *folderSink) publishPart(ctx context.Context, p part) error {
	segments := make([]string, len(p.Segments))
	for i, n := range p.Segments {
		segments[i] = s.segment(n)
	}
	isPending, err := vfs.Exists(s.fs, segments[0])
	if err != nil {
		return err
	}
	if !isPending {
		return s.removeAll(segments[1:])
	}
	folder := vfs.Join(s.folder, p.Folder)
	if err := s.fs.MakeFolder(folder); err != nil {
		return err
	}
	path := vfs.Join(folder, s.partName(p.Segments[0]))
	if len(segments) == 1 {
		return s.fs.Rename(segments[0], path)
	}
	joining := segments[0] + ".joining"
	steps := []func() error{
		func() error { return s.join(ctx, joining, segments) },
		func() error { return s.fs.Rename(joining, path) },
		func() error { return s.fs.SyncFolder(folder) },
		func() error { return s.fs.Remove(segments[0]) },
		func() error { return s.fs.SyncFolder(s.folder) },
		func() error { return s.removeAll(segments[1:]) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// finishFolder makes a folder's new parts durable and, if it is overwritten, deletes the other files.
func (s *folderSink) finishFolder(folder string) error {
	if err := s.fs.SyncFolder(folder); err != nil || !s.Overwrite {
		return vfs.UnlessMissing(err) // a reader may have taken away a folder that was published before a crash
	}
	files, err := s.fs.List(folder)
	if err != nil {
		return vfs.UnlessMissing(err)
	}
	var others []string
	for _, f := range files {
		if !strings.HasPrefix(filepath.Base(f.Path), partPrefix+s.job) {
			others = append(others, f.Path)
		}
	}
	if err := s.removeAll(others); err != nil {
		return err
	}
	return s.fs.SyncFolder(folder)
}

func (s *folderSink) writeSuccessFile(folder string) error {
	if err := s.fs.MakeFolder(folder); err != nil {
		return err
	}
	empty := func(io.Writer) error { return nil }
	if err := fill(s.fs.Create, vfs.Join(folder, s.commits.successFile), empty); err != nil {
		return err
	}
	return s.fs.SyncFolder(folder)
}

func (s *folderSink) Close(resumable bool) error {
	for _, b := range s.buckets {
		b.segment.abandon()
		b.segment = nil
	}
	if resumable {
		return s.removeSegments(s.prepared.Next)
	}
	return s.removeSegments(0)
}
