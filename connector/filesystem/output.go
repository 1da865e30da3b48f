package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/connector"
)

// output is where a job's segments go. Each way of publishing them can be done over again after a
// crash at any point, and then finishes the work.
type output struct {
	*table
	connector.WriteRequest
	job    string
	folder string
	// file is the one file that is written, or empty if each segment becomes a part of folder.
	file string
	// isOneFile is set if the table is that file.
	isOneFile bool
	// endsMidLine is set if file had text after its last line end.
	endsMidLine bool
}

const partPrefix = "part-"

func newOutput(t *table, request connector.WriteRequest, job string) (output, error) {
	o := output{table: t, WriteRequest: request, job: job, folder: t.path}
	ending, compression := endings(t.path)
	o.isOneFile = formatOfEnding[ending] != "" || compression != ""
	if info, err := os.Stat(t.path); err == nil {
		o.isOneFile = !info.IsDir()
	}
	switch {
	case o.isOneFile:
		o.file = t.path
		if exists(t.path) {
			o.file, _ = filepath.EvalSymlinks(t.path) // it exists
		}
		o.folder = filepath.Dir(o.file)
	case request.Transient && !request.Overwrite && o.isText():
		// Rows are published whenever the input pauses, which would make too many parts.
		o.file = filepath.Join(o.folder, partName(filepath.Base(o.segment(0)), t.format))
	}
	return o, os.MkdirAll(o.folder, 0o777)
}

func (o *output) segmentPrefix() string { return "." + partPrefix + o.job + "-" }

func (o *output) segment(n int) string {
	return filepath.Join(o.folder, fmt.Sprintf("%s%08d", o.segmentPrefix(), n))
}

func partName(segment string, f fileFormat) string {
	return strings.TrimPrefix(segment, ".") + "." + strings.TrimPrefix(f.Traits().Name, "debezium-")
}

// appends reports whether segments are added to the end of a file.
func (o *output) appends() bool { return o.file != "" && !o.Overwrite && o.isText() }

// publishesAt reports whether a commit shows its rows, or keeps them back for the last.
func (o *output) publishesAt(last bool) bool {
	return last || o.appends() || o.file == "" && !o.Overwrite
}

// checkContent refuses to add to, or to replace, what is not this table's.
func (o *output) checkContent(ctx context.Context) (err error) {
	switch {
	case o.isOneFile && !o.Overwrite && sizeOf(o.file) > 0:
		o.endsMidLine, err = o.format.checkAppend(ctx, o.file, o.WriteRequest)
		return err
	case o.isOneFile || !o.Overwrite:
		return nil
	}
	files, err := list(o.folder)
	own := strings.TrimPrefix(o.format.Traits().Name, "debezium-")
	for _, f := range files {
		if ending, _ := endings(f.path); formatOfEnding[ending] != own &&
			!strings.HasPrefix(filepath.Base(f.path), partPrefix) {
			return fmt.Errorf("INSERT OVERWRITE would delete %s, which is not a %s file; move it, or write to "+
				"another folder", f.path, own)
		}
	}
	return err
}

// publishing keeps the jobs of one process from changing a file at once.
var publishing sync.Mutex

func (o *output) publish(ctx context.Context, segments []string) error {
	publishing.Lock()
	defer publishing.Unlock()
	var err error
	switch {
	case o.file == "":
		err = o.addParts(segments)
	case len(segments) == 0:
		return nil
	case o.appends():
		err = o.appendSegments(segments)
	default:
		err = o.replaceFile(ctx, segments)
	}
	return errors.Join(err, o.syncFolder())
}

func (o *output) addParts(segments []string) error {
	for _, segment := range segments {
		if err := unlessMissing(os.Rename(segment,
			filepath.Join(o.folder, partName(filepath.Base(segment), o.format)))); err != nil {
			return err
		}
	}
	if !o.Overwrite {
		return nil
	}
	files, err := list(o.folder)
	for _, f := range files {
		if !strings.HasPrefix(filepath.Base(f.path), partPrefix+o.job) {
			err = errors.Join(err, os.Remove(f.path))
		}
	}
	return err
}

// replaceFile joins the segments, after the file's own rows unless it is overwritten, and moves
// the result into place. Once that is whole, the segments go.
func (o *output) replaceFile(ctx context.Context, segments []string) error {
	joined := segments[0] + ".joined"
	if !exists(joined) {
		if !exists(segments[0]) {
			return nil
		}
		parts := segments
		if !o.Overwrite && sizeOf(o.file) > 0 {
			parts = append([]string{o.file}, segments...)
		}
		whole := parts[0]
		if len(parts) > 1 {
			whole = segments[0] + ".joining"
			if err := o.write(whole, os.O_TRUNC,
				func(w io.Writer) error { return o.format.join(ctx, w, parts, o.WriteRequest) }); err != nil {
				return err
			}
		}
		if err := errors.Join(os.Rename(whole, joined), o.syncFolder()); err != nil {
			return err
		}
	}
	if err := errors.Join(removeAll(segments), o.syncFolder()); err != nil {
		return err
	}
	return o.moveIntoPlace(joined)
}

func (o *output) moveIntoPlace(path string) error {
	if info, err := os.Stat(o.file); err == nil {
		if err := os.Chmod(path, info.Mode().Perm()); err != nil {
			return err
		}
	}
	return os.Rename(path, o.file)
}

// appendSegments copies each segment to the end of the file and then removes it. A note beside the
// file says where the copy began, so that whoever comes next can take back one that was cut short.
func (o *output) appendSegments(segments []string) error {
	note := filepath.Join(o.folder, "."+filepath.Base(o.file)+".appending")
	for _, segment := range segments {
		if err := o.takeBack(note); err != nil {
			return err
		}
		var err error
		switch size := sizeOf(o.file); {
		case !exists(segment):
		case !exists(o.file):
			err = os.Rename(segment, o.file)
		default:
			err = o.appendSegment(segment, note, size)
		}
		if err = errors.Join(err, o.takeBack(note)); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) appendSegment(segment, note string, size int64) error {
	err := o.write(note, os.O_TRUNC, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%d %s\n", size, filepath.Base(segment))
		return err
	})
	if err = errors.Join(err, o.syncFolder()); err != nil {
		return err
	}
	if err := o.write(o.file, os.O_APPEND, func(w io.Writer) error { return copyFiles(w, segment) }); err != nil {
		return err
	}
	return errors.Join(os.Remove(segment), o.syncFolder())
}

// takeBack undoes the copy that a note tells of if its segment is still there, and removes the note.
func (o *output) takeBack(note string) error {
	content, err := os.ReadFile(note)
	if err != nil {
		return unlessMissing(err)
	}
	var size int64
	var segment string
	// A note that is itself cut short was followed by no copy.
	if n, _ := fmt.Sscan(string(content), &size, &segment); n == 2 && exists(filepath.Join(o.folder, segment)) &&
		size < sizeOf(o.file) {
		if err := os.Truncate(o.file, size); err != nil {
			return err
		}
	}
	return os.Remove(note)
}

// removeSegments removes the job's hidden files from a segment's number on.
func (o *output) removeSegments(from int) error {
	entries, err := os.ReadDir(o.folder)
	var paths []string
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), o.segmentPrefix()); ok {
			if n, _ := strconv.Atoi(strings.TrimSuffix(rest, filepath.Ext(rest))); n >= from {
				paths = append(paths, filepath.Join(o.folder, entry.Name()))
			}
		}
	}
	return errors.Join(unlessMissing(err), removeAll(paths))
}

func (o *output) write(path string, flag int, fill func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), o.sync(f), f.Close())
}

func (o *output) sync(f *os.File) error {
	if o.Transient {
		return nil
	}
	return f.Sync()
}

func (o *output) syncFolder() error {
	if o.Transient || runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(o.folder)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func copyFiles(w io.Writer, paths ...string) error {
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, f)
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

func removeAll(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, unlessMissing(os.Remove(path)))
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// sizeOf gives 0 for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
