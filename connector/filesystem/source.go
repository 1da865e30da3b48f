package filesystem

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/internal/connector"
)

const (
	// listInterval is how often a followed folder is listed, for each filesPerPoll that it holds.
	listInterval = 10 * time.Millisecond
	// unchangedTime is how long a file that is read only once must have been left alone.
	unchangedTime = 50 * time.Millisecond
)

// source is one reading of a table's files.
type source struct {
	*table
	request connector.ReadRequest
	fs      vfs.FS
	by      partitioning
	// known has the partitions returned so far, by path. It is nil before the first listing.
	known map[string]*partition
	// fileCount counts them, for other goroutines.
	fileCount   atomic.Int64
	done, total atomic.Int64
}

func (t *table) OpenSource(ctx context.Context, request connector.ReadRequest) (connector.Source, error) {
	by := t.partitioning(request.Layout, request.TimeZone)
	return &source{table: t, request: request, fs: t.files(ctx, request.Warn), by: by}, nil
}

// listWanted returns the table's files, less those of the partitions that the query has no use for.
func (s *source) listWanted() ([]vfs.Info, error) {
	files, err := s.listInfo(s.fs)
	if s.request.NeedsPartition == nil {
		return files, err
	}
	folder, isNeeded := "", true
	return slices.DeleteFunc(files, func(f vfs.Info) bool {
		if vfs.Dir(f.Path) != folder {
			values, err := s.by.valuesOf(f.Path) // opening the file reports a fault
			folder, isNeeded = vfs.Dir(f.Path), err != nil || s.request.NeedsPartition(values)
		}
		return !isNeeded
	}), err
}

func (s *source) Partitions(ctx context.Context) ([]connector.Partition, error) {
	if s.known == nil {
		return s.firstPartitions()
	}
	if s.pipe || s.reload || !s.Traits().Endless || s.follow && s.known[s.path] != nil {
		return nil, io.EOF
	}
	for {
		select {
		case <-time.After(cmp.Or(s.monitor, listInterval*time.Duration(1+len(s.known)/filesPerPoll))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		files, err := s.listWanted()
		if err != nil && !isMissing(err) {
			s.warn("listing "+s.path, err.Error())
			continue
		}
		added := s.admit(files, false)
		if len(added) > 0 {
			return added, nil
		}
	}
}

func (s *source) firstPartitions() ([]connector.Partition, error) {
	s.known = map[string]*partition{}
	files, err := s.listWanted()
	switch {
	case isMissing(err) && (s.follow || s.monitor > 0):
		s.warn("waiting "+s.path, "waiting for a file to appear: "+err.Error())
	case err != nil:
		return nil, err
	case s.reload:
		return []connector.Partition{reloadedTable{s}}, nil
	}
	return s.admit(files, true), nil
}

// admit returns the partitions of the files that are new, and of the followed ones that were closed and
// have changed. It forgets the files that were read and are gone.
func (s *source) admit(files []vfs.Info, first bool) []connector.Partition {
	isListed := func(path string) bool {
		_, found := slices.BinarySearchFunc(files, path, func(f vfs.Info, path string) int {
			return cmp.Compare(f.Path, path)
		})
		return found
	}
	var added []connector.Partition
	for _, info := range files {
		f := fileOf(info)
		switch p := s.known[f.path]; {
		case p != nil && p.followed != nil:
			if p.followed.relist(f) {
				added = append(added, p.followed)
			}
		case p != nil:
			if p.ended.Load() && f.size > p.size {
				s.warn("grown "+s.path, f.path+" has grown since it was read, and the new rows are not seen; "+
					"to read files as they grow, set 'follow' = 'true'")
			}
		case s.follow && (isListed(rotatedFrom(f.path)) || s.known[rotatedFrom(f.path)] != nil):
			// A rotated copy is read as a part of its log.
		case !s.follow && !first && (f.size == 0 || time.Since(f.modified).Abs() < unchangedTime):
			// The file may still be being written.
		default:
			added = append(added, s.add(f))
		}
	}
	maps.DeleteFunc(s.known, func(path string, p *partition) bool { return p.ended.Load() && !isListed(path) })
	s.fileCount.Store(int64(len(s.known)))
	return added
}

func (s *source) add(f file) connector.Partition {
	p := &partition{source: s, file: f}
	s.known[f.path] = p
	s.total.Add(f.size)
	if !s.follow || s.pipe {
		return p
	}
	p.followed = &followedFile{partition: p}
	return p.followed
}

func (s *source) warn(topic, message string) {
	if s.request.Warn != nil {
		s.request.Warn(topic, message)
	}
}

// Progress implements connector.Progress.
func (s *source) Progress() (done, total int64) {
	done = s.done.Load()
	return done, max(done, s.total.Load())
}

func (s *source) Close() error { return nil }
