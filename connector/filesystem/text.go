package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"golang.org/x/text/encoding"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/types"
)

const (
	// surveyBytes is how much text inference reads. Up to that size it has seen every value.
	surveyBytes = 1 << 30
	// usualCompression is the guess at how much larger a compressed file's text is.
	usualCompression = 5
)

// textFormat is CSV or JSON in files.
type textFormat struct {
	format.Format
	charset encoding.Encoding
}

func (t *textFormat) newReader(fsys vfs.FS, config textio.Config) (*textio.Reader, error) {
	opened, err := fsys.Open(config.Name)
	if err != nil {
		return nil, err
	}
	input, err := textio.Finite(opened, t.charset)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.Name, err)
	}
	return textio.NewReader(input, config), nil
}

func (t *textFormat) open(
	ctx context.Context, fsys vfs.FS, f file, request connector.ReadRequest, offset []byte, trusted bool,
) (fileReader, error) {
	check := textio.CheckAll
	if trusted {
		check = textio.CheckNothing
	}
	reader, err := t.openText(ctx, fsys, f.path, request, offset, check)
	if err != nil {
		return nil, err
	}
	return reader, nil
}

func (t *textFormat) openText(
	ctx context.Context, fsys vfs.FS, path string, request connector.ReadRequest, offset []byte, check textio.Check,
) (*textio.Reader, error) {
	reader, err := t.newReader(fsys, textio.Decoding(path, t.Format, request))
	if err != nil {
		return nil, err
	}
	if offset != nil {
		if err := reader.Resume(ctx, offset, check); err != nil {
			return nil, errors.Join(err, reader.Close())
		}
	}
	return reader, nil
}

func (t *textFormat) infer(ctx context.Context, fsys vfs.FS, files []file, memoryLimit int64) ([]types.Field, error) {
	var shape format.Shape
	surveys := parallel.NewOrdered(runtime.GOMAXPROCS(0)+1, func(part *format.Shape) error {
		shape.Merge(part)
		return nil
	})
	defer surveys.Abandon()
	for i, left := 0, int64(surveyBytes); i < len(files) && left > 0; i++ {
		config := textio.Config{Host: connector.Host{MemoryLimit: memoryLimit}, Name: files[i].path, Begin: t.Survey}
		done, err := t.survey(ctx, fsys, config, left, surveys)
		if err != nil {
			return nil, err
		}
		left -= done
	}
	err := surveys.Drain()
	if err == nil && shape.IsEmpty() && shape.Fault() != nil {
		err = fmt.Errorf("%s: no record can be read, so the columns cannot be inferred: %w", files[0].path,
			shape.Fault())
	}
	return shape.Fields(), err
}

// survey submits about so many bytes of a file, and returns how many.
func (t *textFormat) survey(
	ctx context.Context, fsys vfs.FS, config textio.Config, limit int64, surveys *parallel.Ordered[*format.Shape],
) (int64, error) {
	reader, err := t.newReader(fsys, config)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	stream, err := reader.Stream(ctx)
	if err != nil {
		return 0, err
	}
	// A header with no rows below it has columns too.
	survey := func() (*format.Shape, error) { return stream.Survey(nil), nil }
	for err == nil && reader.Done() < limit {
		err = surveys.Submit(survey)
		if err == nil {
			survey, err = reader.NextSurvey(ctx)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return reader.Done(), err
}
