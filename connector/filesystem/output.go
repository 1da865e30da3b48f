package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// A job writes its rows to segments: hidden files, numbered in the order in which they were begun. A
// checkpoint makes the open ones whole, and its commit publishes segments by renaming, joining or appending
// them. Each of those can be done over again after a crash at any point, and then finishes the work.

// output is where a job's segments are kept.
type output struct {
	*table
	// WriteRequest has the layout of the files.
	connector.WriteRequest
	fs     vfs.FS
	job    string
	folder string
}

const partPrefix = "part-"

// publishing keeps the jobs of one process from changing a file at once.
var publishing sync.Mutex

func (o *output) segmentPrefix() string { return "." + partPrefix + o.job + "-" }

func (o *output) segment(n int) string {
	return vfs.Join(o.folder, fmt.Sprintf("%s%08d", o.segmentPrefix(), n))
}

// partName returns the name of the part that starts with a segment.
func (o *output) partName(n int) string {
	return fmt.Sprintf("%s%s-%08d.%s", partPrefix, o.job, n, o.partEnding())
}

// partEnding is "json" for "debezium-json" and its like.
func (o *output) partEnding() string {
	name := o.format.Traits().Name
	return name[strings.LastIndexByte(name, '-')+1:]
}

// checkSegment refuses to resume without a segment that has not been published.
func (o *output) checkSegment(n int) error {
	found, err := vfs.Exists(o.fs, o.segment(n))
	if err == nil && !found {
		err = fmt.Errorf("%s, with rows that the job has written, is gone; DROP JOB to start again", o.segment(n))
	}
	return err
}

// removeSegments removes the job's hidden files from a segment's number on.
func (o *output) removeSegments(from int) error {
	names, err := o.fs.Names(o.folder, o.segmentPrefix())
	for _, name := range names {
		rest := strings.TrimPrefix(name, o.segmentPrefix())
		if n, _ := strconv.Atoi(strings.TrimSuffix(rest, filepath.Ext(rest))); n >= from && err == nil {
			err = o.fs.Remove(vfs.Join(o.folder, name))
		}
	}
	return err
}

// removeAll stops at the first file that cannot be removed.
func (o *output) removeAll(paths []string) error {
	for _, path := range paths {
		if err := o.fs.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// join writes the rows of several files as one.
func (o *output) join(ctx context.Context, path string, from []string) error {
	return fill(o.fs.Create, path, func(w io.Writer) error { return o.format.join(ctx, o.fs, w, from, o.WriteRequest) })
}

// fill opens a file for writing, has content write to it, and makes it durable.
func fill(open func(string) (vfs.Writer, error), path string, content func(io.Writer) error) error {
	w, err := open(path)
	if err != nil {
		return err
	}
	if err := content(w); err != nil {
		w.Abandon()
		return err
	}
	return w.Close()
}

func copyFiles(fsys vfs.FS, w io.Writer, paths ...string) error {
	for _, path := range paths {
		opened, err := fsys.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, opened)
		_ = opened.Close() // it was only read
		if err != nil {
			return err
		}
	}
	return nil
}

// rowWriter writes one file of a format.
type rowWriter interface {
	Write(rows *vector.Batch) error
	// Close ends the format's part of the file, and must be called after a fault too.
	Close() error
}

// segmentPlace says where a segment will go.
type segmentPlace struct {
	// file is empty for a part of a folder.
	file                string
	startsFile, midLine bool
}

// openSegment is a segment that is being written.
type openSegment struct {
	file   vfs.Writer
	writer rowWriter
	// rows were given to writer, and bytes have come out of it.
	rows, bytes int64
}

func (o *output) beginSegment(n int, place segmentPlace) (*openSegment, error) {
	created, err := o.fs.Create(o.segment(n))
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok && o.store == nil {
			err = cause.Err // the hidden name would mean nothing to the user
		}
		return nil, fmt.Errorf("cannot write to %s: %w", o.folder, err)
	}
	s := &openSegment{file: created}
	s.writer, err = o.format.newWriter(s, o.WriteRequest, place)
	if err != nil {
		created.Abandon()
		return nil, err
	}
	return s, nil
}

// Write takes the format's bytes.
func (s *openSegment) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	s.bytes += int64(n)
	return n, err
}

func (s *openSegment) writeRows(rows *vector.Batch) error {
	s.rows += int64(rows.Len)
	return s.writer.Write(rows)
}

// flush waits until text that is being encoded has been written. Parquet keeps its open row group.
func (s *openSegment) flush() error {
	if text, ok := s.writer.(*textWriter); ok {
		return text.flush()
	}
	return nil
}

// end makes the segment whole and durable.
func (s *openSegment) end() error {
	if err := s.writer.Close(); err != nil {
		s.file.Abandon()
		return err
	}
	return s.file.Close()
}

// abandon does nothing to a nil segment.
func (s *openSegment) abandon() {
	if s != nil {
		_ = s.writer.Close() // its rows are not wanted
		s.file.Abandon()
	}
}
