package filesystem

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/internal/connector"
)

// sinkPosition is stored.
type sinkPosition struct {
	// Job is part of the name of each of the job's files, and sorts by when the job began.
	Job string `json:"job"`
	// The segments from First to Next-1 are whole, and may not have been published. A folder has them in
	// Rolled and Buckets instead, except in storage format 1, where each of them is a part.
	First int  `json:"first"`
	Next  int  `json:"next"`
	Last  bool `json:"last"`
	// Size is what one file that is being appended to had reached.
	Size int64 `json:"size"`

	// Rolled are a folder's parts that may not have been published, and Complete the partitions that are
	// then to get a success file.
	Rolled   []part    `json:"rolled,omitempty"`
	Complete []string  `json:"complete,omitempty"`
	Buckets  []*bucket `json:"buckets,omitempty"`
}

func (t *table) OpenSink(ctx context.Context, request connector.WriteRequest) (connector.Sink, error) {
	if err := t.checkWritable(request); err != nil {
		return nil, err
	}
	position := sinkPosition{Job: strconv.FormatInt(time.Now().UnixNano(), 36)}
	if request.Resume != nil {
		if err := json.Unmarshal(request.Resume, &position); err != nil {
			return nil, fmt.Errorf("the saved position in %s is unreadable: %w", t.path, err)
		}
	}
	o := output{table: t, WriteRequest: request, job: position.Job, folder: t.path}
	o.Layout = storedLayout(request.Layout)
	o.fs = vfs.Local{NoSync: request.Transient || t.disk.NoSync, Faults: t.disk.Faults}
	if t.store != nil {
		// A job that is cancelled must still be able to remove its segments.
		o.fs = t.store.FS(context.WithoutCancel(ctx), request.Warn)
	}
	isPartitioned := len(request.PartitionBy) > 0
	isPlainFolder := !isPartitioned && t.rolling.size == 0 && t.commits.successFile == ""
	switch {
	case t.isOneFile() && isPartitioned:
		return nil, fmt.Errorf("%s is one file, and a table that is PARTITIONED BY needs a folder", t.path)
	case t.isOneFile():
		path := t.path
		if t.store == nil && exists(path) {
			path, _ = filepath.EvalSymlinks(path) // it exists
		}
		o.folder = vfs.Dir(path)
		return (&fileSink{output: o, sinkPosition: position, file: path, isTable: true}).open(ctx)
	case isPlainFolder && request.Transient && !request.Overwrite && t.isText() && t.store == nil:
		// Rows are published whenever the input pauses, which would make too many parts.
		return (&fileSink{output: o, sinkPosition: position, file: vfs.Join(o.folder, o.partName(0))}).open(ctx)
	default:
		return openFolderSink(ctx, o, request.Layout, position)
	}
}

func (t *table) checkWritable(request connector.WriteRequest) error {
	switch {
	case len(request.Metadata) > 0:
		return fmt.Errorf("metadata '%s' cannot be written to a file: declare its column VIRTUAL", request.Metadata[0])
	case t.pipe:
		return fmt.Errorf("%s is a pipe or a device: to write to standard output, use SELECT or the 'print' connector",
			t.path)
	case strings.ContainsAny(t.path, "*?") && vfs.IsGlob(t.path):
		return fmt.Errorf("%s is a pattern: only a file or a folder can be written", t.path)
	case t.within != "" && !(Confinement{Within: t.within}).holdsAll(t.path):
		return t.errOutside(t.path)
	default:
		return nil
	}
}

// isOneFile reports whether rows are written to the table's path itself, and not to a folder of parts.
func (t *table) isOneFile() bool {
	if info, err := os.Stat(t.path); err == nil {
		return !info.IsDir()
	}
	ending, compression := endings(t.path)
	return formatOfEnding[ending] != "" || compression != ""
}
