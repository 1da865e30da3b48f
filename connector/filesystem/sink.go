package filesystem

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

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

// sink writes the rows between two checkpoints to a hidden segment file, and publishes whole
// segments: as the parts of a folder, or at the end of one file.
type sink struct {
	output
	sinkPosition
	// prepared is the position that the next commit publishes.
	prepared sinkPosition
	// open is the segment numbered Next, if it has been begun.
	open   *os.File
	writer rowWriter
	begun  time.Time
}

// sinkPosition is stored.
type sinkPosition struct {
	// Job is part of the name of each of the job's files, and sorts by when the job began.
	Job string `json:"job"`
	// The segments from First to Next-1 are whole, and may not have been published.
	First int  `json:"first"`
	Next  int  `json:"next"`
	Last  bool `json:"last"`
	// Size is what one file that is being appended to had reached.
	Size int64 `json:"size"`
}

func (t *table) OpenSink(ctx context.Context, request connector.WriteRequest) (connector.Sink, error) {
	switch {
	case len(request.Metadata) > 0:
		return nil, fmt.Errorf("metadata '%s' cannot be written to a file: declare its column VIRTUAL",
			request.Metadata[0])
	case t.pipe:
		return nil, fmt.Errorf(
			"%s is a pipe or a device: to write to standard output, use SELECT or the 'print' connector", t.path)
	case strings.ContainsAny(t.path, "*?") && isGlob(t.path):
		return nil, fmt.Errorf("%s is a pattern: only a file or a folder can be written", t.path)
	}
	s := &sink{sinkPosition: sinkPosition{Job: strconv.FormatInt(time.Now().UnixNano(), 36)}}
	if request.Resume != nil {
		if err := json.Unmarshal(request.Resume, &s.sinkPosition); err != nil {
			return nil, fmt.Errorf("the saved position in %s is unreadable: %w", t.path, err)
		}
	}
	var err error
	s.output, err = newOutput(t, request, s.Job)
	if err != nil {
		return nil, err
	}
	if request.Resume != nil {
		if err := s.resume(ctx); err != nil {
			return nil, err
		}
	}
	if s.Next == 0 {
		err = s.checkContent(ctx)
	}
	return s, err
}

func (s *sink) resume(ctx context.Context) error {
	if sizeOf(s.file) < s.Size {
		return fmt.Errorf("%s has lost rows that the job wrote to it; restore it, or DROP JOB to start again", s.file)
	}
	if s.First < s.Next && !s.publishesAt(s.Last) && !exists(s.segment(s.First)) {
		return fmt.Errorf("%s, with rows that the job has written, is gone; DROP JOB to start again",
			s.segment(s.First))
	}
	s.prepared = s.sinkPosition
	if err := s.Commit(ctx); err != nil {
		return err
	}
	return s.removeSegments(s.Next)
}

func (s *sink) Write(_ context.Context, rows *vector.Batch) error {
	if err := s.begin(); err != nil {
		return err
	}
	return s.writer.Write(rows)
}

func (s *sink) begin() (err error) {
	if s.open != nil {
		return nil
	}
	s.open, err = os.Create(s.segment(s.Next))
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", s.folder, errors.Unwrap(err))
	}
	s.begun = time.Now()
	s.writer, err = s.format.newWriter(s.open, s.WriteRequest, segmentPlace{
		file:       s.file,
		startsFile: s.file == "" || s.First == s.Next && (s.Overwrite || sizeOf(s.file) == 0),
		midLine:    s.endsMidLine && s.Next == 0,
	})
	return err
}

// end makes the open segment whole.
func (s *sink) end() error {
	if s.open == nil {
		return nil
	}
	open, writer := s.open, s.writer
	s.open, s.writer = nil, nil
	s.Next++
	if writer == nil {
		return open.Close()
	}
	return errors.Join(writer.Close(), s.sync(open), open.Close(), s.syncFolder())
}

// shortestPart is how long a folder's part is kept open, where no more can be added once it is closed.
const shortestPart = 10 * time.Second

func (s *sink) Flush(ctx context.Context) error {
	if !s.Transient || s.open == nil || !s.publishesAt(false) || s.file == "" && time.Since(s.begun) < shortestPart {
		return nil
	}
	if _, err := s.Prepare(ctx, false); err != nil {
		return err
	}
	return s.Commit(ctx)
}

func (s *sink) Prepare(_ context.Context, last bool) ([]byte, error) {
	if last && s.Next == 0 && s.isOneFile {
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
		s.Size = sizeOf(s.file)
	}
	s.prepared = s.sinkPosition
	return json.Marshal(s.prepared)
}

func (s *sink) Commit(ctx context.Context) error {
	if !s.publishesAt(s.prepared.Last) {
		return nil
	}
	var segments []string
	for n := s.First; n < s.prepared.Next; n++ {
		segments = append(segments, s.segment(n))
	}
	if err := s.publish(ctx, segments); err != nil {
		return fmt.Errorf("writing %s: %w", s.path, err)
	}
	s.First = max(s.First, s.prepared.Next)
	return nil
}

func (s *sink) Close(resumable bool) error {
	if s.open != nil {
		if s.writer != nil {
			_ = s.writer.Close() // the segment is discarded
		}
		_ = s.open.Close()
		s.open, s.writer = nil, nil
	}
	if resumable {
		return s.removeSegments(s.Next)
	}
	return s.removeSegments(0)
}
