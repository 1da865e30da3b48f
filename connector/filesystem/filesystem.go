// Package filesystem reads and writes tables that are files, folders of files, or globs, on the local
// disk or in an S3 bucket.
package filesystem

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/javaregex"
	"github.com/streamsql/streamsql/internal/types"
)

// fileFormat is what differs between the text formats, Parquet and Avro.
type fileFormat interface {
	Traits() connector.Traits
	// open reads a whole file from an offset, which need not be checked if it is trusted.
	open(
		ctx context.Context, fsys vfs.FS, f file, request connector.ReadRequest, offset []byte, trusted bool,
	) (fileReader, error)
	infer(ctx context.Context, fsys vfs.FS, files []file, memoryLimit int64) ([]types.Field, error)
	// estimate describes a table from some of its files, which hold a share of its bytes. It gives Values.
	estimate(
		ctx context.Context, fsys vfs.FS, files []file, share float64, layout connector.Layout,
	) connector.Statistics

	newWriter(w io.Writer, request connector.WriteRequest, place segmentPlace) (rowWriter, error)
	// join writes the rows of several files as one.
	join(ctx context.Context, fsys vfs.FS, w io.Writer, paths []string, request connector.WriteRequest) error
	// checkAppend refuses a file that rows cannot be added to, and says if it lacks its last line end.
	checkAppend(ctx context.Context, fsys vfs.FS, path string, request connector.WriteRequest) (midLine bool, err error)
}

type fileReader interface {
	connector.Reader
	// Done returns about how many of the file's bytes have been read.
	Done() int64
}

type table struct {
	path string
	// store is nil unless the path is in a bucket. Otherwise the files are on disk.
	store *vfs.S3
	disk  vfs.Local
	// within, unless empty, is the folder that the files must lie in.
	within string
	// pattern, unless nil, picks the files to read.
	pattern    *javaregex.Regexp
	format     fileFormat
	formatName string
	// follow tails the files. monitor, if not zero, is how often to look for new ones.
	follow  bool
	monitor time.Duration
	// reload reads all the files again whenever they change.
	reload bool
	// pipe is set if the path is a named pipe or a device.
	pipe bool
	// nullName is a partition's folder for NULL.
	nullName string
	rolling  rollingPolicy
	commits  commitPolicy
}

// New returns the connector of a table's 'path'.
func New(options *connector.Options) connector.Connector {
	t := &table{follow: options.Bool("follow", false), monitor: options.Duration("source.monitor-interval", 0)}
	t.readPath(options)
	t.pattern, t.nullName = readPattern(options), options.String("partition.default-name", flinkNullName)
	t.rolling, t.commits = readRollingPolicy(options), readCommitPolicy(options)
	t.format = t.chooseFormat(options)
	if !t.isText() && (t.follow || t.pipe) {
		options.Fail("follow", "Parquet and Avro can only be read from whole files").
			WithHint("to read the files that arrive in a folder, set 'source.monitor-interval'")
	}
	t.reload = options.Bool("reload", false)
	if t.reload && options.Fault() == nil {
		t.checkReload(options)
	}
	options.Accept("auto-compaction", "compaction.file-size", "source.report-statistics",
		"sink.shuffle-by-partition.enable")
	return t
}

func (t *table) readPath(options *connector.Options) {
	t.path, t.within = options.Required("path"), options.FilesIn
	if vfs.IsS3(t.path) {
		t.store = vfs.ReadS3Options(options, t.path)
		if t.follow {
			options.Fail("follow", "an object in S3 does not grow, so it cannot be followed").
				WithHint("to read the objects that arrive, set 'source.monitor-interval'")
		}
		return
	}
	var err error
	t.path, err = localPath(t.path)
	if err != nil {
		options.Fail("path", "%v", err)
	}
	t.pipe = vfs.IsPipe(t.path)
}

func (t *table) checkReload(options *connector.Options) {
	switch {
	case t.follow || t.monitor > 0:
		options.Fail("reload", "'reload' cannot be combined with 'follow' or 'source.monitor-interval'").
			WithHint("'reload' is for a file that is replaced, and the others for rows that are added")
	case t.pipe:
		options.Fail("reload", "%s is a pipe, which can be read only once", t.path)
	case t.format.Traits().Gives != connector.AppendOnly:
		options.Fail("reload", "'reload' needs a file of rows, and %s is a log of changes", t.formatName).
			WithHint("set 'follow' = 'true' instead")
	}
}

func (t *table) isText() bool {
	_, ok := t.format.(*textFormat)
	return ok
}

func (t *table) Traits() connector.Traits {
	traits := t.format.Traits()
	traits.Name, traits.Readable, traits.Writable = "filesystem", true, true
	traits.Endless, traits.Volatile = t.follow || t.monitor > 0 || t.pipe, t.pipe
	traits.Files, traits.Partitionable = true, true
	if t.reload {
		traits.Endless, traits.Transactional, traits.Reloads, traits.Gives = true, true, true, connector.Retractions
	}
	traits.Metadata = slices.Concat(fileMetadata, traits.Metadata)
	return traits
}

func (t *table) Infer(ctx context.Context, memoryLimit int64) (connector.Layout, error) {
	fields, err := t.inferFields(ctx, memoryLimit)
	return connector.Layout{Fields: fields}, err
}

func (t *table) inferFields(ctx context.Context, memoryLimit int64) ([]types.Field, error) {
	if t.pipe {
		return nil, fmt.Errorf("%s is a pipe, which can be read only once: declare its columns", t.path)
	}
	fsys := t.files(ctx, nil)
	files, err := t.list(fsys)
	if err != nil {
		return nil, err
	}
	fields, err := t.format.infer(ctx, fsys, files, memoryLimit)
	switch {
	case err != nil:
		return nil, err
	case len(fields) == 0:
		return nil, fmt.Errorf("%s is empty, so its columns cannot be inferred: declare them", t.path)
	case len(fields) > format.MaxColumns:
		return nil, fmt.Errorf("%s has more than %d columns, which is the limit", t.path, format.MaxColumns)
	default:
		return fields, nil
	}
}
