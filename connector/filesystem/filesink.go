package filesystem

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// fileSink publishes a job's segments in one file. It appends them at each commit where it can, and
// otherwise replaces the file when the job ends.
type fileSink struct {
	output
	sinkPosition
	file string
	// isTable is set if the table is that file, and not a folder that holds it.
	isTable bool
	// endsMidLine is set if the file had text after its last line end.
	endsMidLine bool
	// prepared is the position that the next commit publishes.
	prepared sinkPosition
	// current is the segment numbered Next, if it has been begun.
	current *openSegment
}

func (s *fileSink) open(ctx context.Context) (connector.Sink, error) {
	if err := s.fs.MakeFolder(s.folder); err != nil {
		return nil, err
	}
	size, err := vfs.SizeOf(s.fs, s.file)
	switch {
	case err != nil:
	case size < s.Size:
		err = fmt.Errorf("%s has lost rows that the job wrote to it; restore it, or DROP JOB to start again", s.file)
	case s.Resume != nil:
		err = s.resume(ctx)
	}
	if err == nil && s.Next == 0 && !s.Overwrite && size > 0 {
		s.endsMidLine, err = s.format.checkAppend(ctx, s.fs, s.file, s.WriteRequest)
	}
	return s, err
}

func (s *fileSink) resume(ctx context.Context) error {
	if s.First < s.Next && !s.Last && !s.appends() {
		if err := s.checkSegment(s.First); err != nil {
			return err
		}
	}
	s.prepared = s.sinkPosition
	if err := s.Commit(ctx); err != nil {
		return err
	}
	return s.removeSegments(s.Next)
}

// appends reports whether segments are added to the end of the file.
func (s *fileSink) appends() bool { return !s.Overwrite && s.isText() && s.store == nil }

func (s *fileSink) Write(_ context.Context, rows *vector.Batch) error {
	if err := s.begin(); err != nil {
		return err
	}
	return s.current.writeRows(rows)
}

func (s *fileSink) begin() error {
	if s.current != nil {
		return nil
	}
	size, err := vfs.SizeOf(s.fs, s.file)
	if err != nil {
		return err
	}
	s.current, err = s.beginSegment(s.Next, segmentPlace{
		file:       s.file,
		startsFile: s.First == s.Next && (s.Overwrite || size == 0),
		midLine:    s.endsMidLine && s.Next == 0,
	})
	return err
}

// end makes the open segment whole.
func (s *fileSink) end() error {
	current := s.current
	if current == nil {
		return nil
	}
	s.current = nil
	s.Next++
	return errors.Join(current.end(), s.fs.SyncFolder(s.folder))
}

func (s *fileSink) Flush(ctx context.Context) error {
	if !s.Transient || s.current == nil || !s.appends() {
		return nil
	}
	if _, err := s.Prepare(ctx, false); err != nil {
		return err
	}
	return s.Commit(ctx)
}

func (s *fileSink) Prepare(_ context.Context, last bool) (position []byte, err error) {
	if last && s.Next == 0 && s.isTable {
		// With no rows there is still a file, with its header.
		if err := s.begin(); err != nil {
			return nil, err
		}
	}
	if err := s.end(); err != nil {
		return nil, err
	}
	s.Last = last
	if s.appends() && s.First > 0 {
		s.Size, err = vfs.SizeOf(s.fs, s.file)
		if err != nil {
			return nil, err
		}
	}
	s.prepared = s.sinkPosition
	return json.Marshal(s.prepared)
}

func (s *fileSink) Commit(ctx context.Context) error {
	if !s.prepared.Last && !s.appends() || s.First >= s.prepared.Next {
		return nil
	}
	var segments []string
	for n := s.First; n < s.prepared.Next; n++ {
		segments = append(segments, s.segment(n))
	}
	publishing.Lock()
	defer publishing.Unlock()
	var err error
	if s.appends() {
		err = s.appendSegments(s.fs.(vfs.Local), segments)
	} else {
		err = s.replaceFile(ctx, segments)
	}
	if err := errors.Join(err, s.fs.SyncFolder(s.folder)); err != nil {
		return fmt.Errorf("writing %s: %w", s.path, err)
	}
	s.First = s.prepared.Next
	return nil
}

// replaceFile joins the segments, after the file's own rows unless it is overwritten, and moves
// the result into place. Once that is whole, the segments go.
func (s *fileSink) replaceFile(ctx context.Context, segments []string) error {
	joining, joined := segments[0]+".joining", segments[0]+".joined"
	isJoined, joinedErr := vfs.Exists(s.fs, joined)
	isPending, pendingErr := vfs.Exists(s.fs, segments[0])
	size, sizeErr := vfs.SizeOf(s.fs, s.file)
	if err := errors.Join(joinedErr, pendingErr, sizeErr); err != nil || !isJoined && !isPending {
		return err
	}
	if !isJoined {
		whole, parts := segments[0], segments
		if !s.Overwrite && size > 0 {
			parts = append([]string{s.file}, segments...)
		}
		if len(parts) > 1 {
			whole = joining
			if err := s.join(ctx, whole, parts); err != nil {
				return err
			}
		}
		if err := errors.Join(s.fs.Rename(whole, joined), s.fs.SyncFolder(s.folder)); err != nil {
			return err
		}
	}
	if err := errors.Join(s.removeAll(append(segments, joining)), s.fs.SyncFolder(s.folder)); err != nil {
		return err
	}
	return s.fs.Rename(joined, s.file)
}

// appendSegments copies each segment to the end of the file and then removes it. A note beside the
// file says where the copy began, so that whoever comes next can take back one that was cut short.
func (s *fileSink) appendSegments(disk vfs.Local, segments []string) error {
	note := filepath.Join(s.folder, "."+filepath.Base(s.file)+".appending")
	for _, segment := range segments {
		if err := s.takeBack(disk, note); err != nil {
			return err
		}
		var err error
		switch {
		case !exists(segment):
		case !exists(s.file):
			err = disk.Rename(segment, s.file)
		default:
			err = s.appendSegment(disk, segment, note)
		}
		if err := errors.Join(err, s.takeBack(disk, note)); err != nil {
			return err
		}
	}
	return nil
}

func (s *fileSink) appendSegment(disk vfs.Local, segment, note string) error {
	size, err := vfs.SizeOf(disk, s.file)
	if err != nil {
		return err
	}
	err = fill(disk.Create, note, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%d %s\n", size, filepath.Base(segment))
		return err
	})
	if err := errors.Join(err, disk.SyncFolder(s.folder)); err != nil {
		return err
	}
	if err := fill(disk.Append, s.file, func(w io.Writer) error { return copyFiles(disk, w, segment) }); err != nil {
		return err
	}
	return errors.Join(disk.Remove(segment), disk.SyncFolder(s.folder))
}

// takeBack undoes the copy that a note tells of if its segment is still there, and removes the note.
func (s *fileSink) takeBack(disk vfs.Local, note string) error {
	content, err := os.ReadFile(note)
	if err != nil {
		return vfs.UnlessMissing(err)
	}
	var before int64
	var segment string
	n, _ := fmt.Sscan(string(content), &before, &segment) // no copy followed a note that is cut short
	size, err := vfs.SizeOf(disk, s.file)
	if err == nil && n == 2 && exists(filepath.Join(s.folder, segment)) && before < size {
		err = disk.Truncate(s.file, before)
	}
	if err != nil {
		return err
	}
	return disk.Remove(note)
}

func (s *fileSink) Close(resumable bool) error {
	s.current.abandon()
	s.current = nil
	if resumable {
		return s.removeSegments(s.Next)
	}
	return s.removeSegments(0)
}
