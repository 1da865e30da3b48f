package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format/parquet"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

type parquetFormat struct{ style parquet.Style }

func (parquetFormat) Traits() connector.Traits {
	return connector.Traits{Name: parquetName, Filters: true}
}

func (p parquetFormat) open(
	_ context.Context, fsys vfs.FS, f file, request connector.ReadRequest, offset []byte, _ bool,
) (fileReader, error) {
	return p.openFile(fsys, f.path, request, offset)
}

func (p parquetFormat) openFile(
	fsys vfs.FS, path string, request connector.ReadRequest, offset []byte,
) (*parquet.Reader, error) {
	reader, err := openParquet(fsys, path)
	if err != nil {
		return nil, err
	}
	if err := reader.Select(p.style, request, offset); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return reader, nil
}

func openParquet(fsys vfs.FS, path string) (*parquet.Reader, error) {
	opened, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := opened.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return parquet.Open(opened, size)
}

func parquetFields(fsys vfs.FS, path string) ([]types.Field, error) {
	reader, err := openParquet(fsys, path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.Fields()
}

func (parquetFormat) infer(ctx context.Context, fsys vfs.FS, files []file, _ int64) ([]types.Field, error) {
	return mergeColumns(ctx, files, func(path string) ([]types.Field, error) { return parquetFields(fsys, path) })
}

// mergeColumns gives every column of any file that has a schema, in a type that holds its values in all of them.
func mergeColumns(
	ctx context.Context, files []file, columnsOf func(path string) ([]types.Field, error),
) ([]types.Field, error) {
	var all []types.Field
	places := map[string]int{}
	for _, f := range files {
		fields, err := columnsOf(f.path)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for _, field := range fields {
			at, ok := places[strings.ToLower(field.Name)]
			if !ok {
				places[strings.ToLower(field.Name)], all = len(all), append(all, field)
			} else if common, ok := expr.CommonType(all[at].Type, field.Type); ok {
				all[at].Type = common
			} else {
				return nil, fmt.Errorf("column %s is %s in %s and %s in the files before it; "+
					"declare the table's columns",
					field.Name, field.Type, f.path, all[at].Type)
			}
		}
	}
	return all, nil
}

func (p parquetFormat) newWriter(w io.Writer, request connector.WriteRequest, _ segmentPlace) (rowWriter, error) {
	writer, err := p.style.NewWriter(w, request)
	if err != nil {
		return nil, err
	}
	return writer, nil
}

func (p parquetFormat) join(
	ctx context.Context, fsys vfs.FS, w io.Writer, paths []string, request connector.WriteRequest,
) error {
	writer, err := p.style.NewWriter(w, request)
	if err != nil {
		return err
	}
	for _, path := range paths {
		reader, err := p.openFile(fsys, path, everything(request.Layout), nil)
		if err != nil {
			return err
		}
		for err == nil {
			err = nextRows(ctx, reader, writer.Write)
		}
		_ = reader.Close() // it was only read
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	return writer.Close()
}

// checkAppend allows only the columns that this table writes, since the file will be written anew.
func (p parquetFormat) checkAppend(
	_ context.Context, fsys vfs.FS, path string, request connector.WriteRequest,
) (bool, error) {
	fields, err := parquetFields(fsys, path)
	if err == nil && !types.Row(fields...).Equal(parquet.AsStored(types.Row(request.Fields...))) {
		err = fmt.Errorf("%s has other columns than this table, so rows cannot be added to it; "+
			"use INSERT OVERWRITE, or another path", path)
	}
	return false, err
}
