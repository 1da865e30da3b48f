package filesystem

import (
	"context"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
)

// mostInspected is how many of a table's files Inspect opens.
const mostInspected = 1000

// Inspection is what this connector finds out by itself, and another engine must be told.
type Inspection struct {
	Path   string // absolute
	Format string
	Glob   bool
	// Ending and Compression are the path's, such as ".csv" and ".gz".
	Ending, Compression string
	// OneFile is set if rows are written to the path itself, and not to a folder of parts.
	OneFile bool
	// Tailed is set for a pipe and for a followed file.
	Tailed bool
	// StoreOptions is nil for local files. For S3, it has the keys of the options that say how to reach it.
	StoreOptions []string
	// Reloaded is set for a table with 'reload'.
	Reloaded bool
	// Tables describes each of the first CSV files that is not empty.
	Tables []format.Tabulation
	// Keys has the names in the first records of JSON.
	Keys []string
}

// Inspect looks at the heads of the files that some options, already checked, name. They need not exist.
func Inspect(ctx context.Context, options []connector.Option, request connector.ReadRequest) (Inspection, error) {
	t := New(connector.NewOptions(options)).(*table)
	found := Inspection{
		Path: vfs.Absolute(t.path), Format: t.formatName, Glob: vfs.IsGlob(t.path), Tailed: t.follow || t.pipe,
		Reloaded: t.reload,
	}
	if t.store != nil {
		found.StoreOptions = vfs.S3Options
	}
	request.Layout = storedLayout(request.Layout)
	found.Ending, found.Compression = endings(t.path)
	found.OneFile = formatOfEnding[found.Ending] != ""
	text, isText := t.format.(*textFormat)
	if !isText || t.pipe {
		return found, nil
	}
	fsys := t.files(ctx, nil)
	files, _ := t.list(fsys) // they may be yet to come, or on another machine
	for _, f := range files[:min(len(files), mostInspected)] {
		var err error
		switch {
		case f.size == 0:
		case t.formatName == "csv":
			err = found.addTable(ctx, fsys, text, textio.Decoding(f.path, text.Format, request))
		case t.formatName == "json" && found.Keys == nil:
			err = found.addKeys(ctx, fsys, text, textio.Config{Host: request.Host, Name: f.path, Begin: text.Survey})
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

func (i *Inspection) addTable(ctx context.Context, fsys vfs.FS, text *textFormat, config textio.Config) error {
	reader, err := text.newReader(fsys, config)
	if err != nil {
		return err
	}
	defer reader.Close()
	stream, err := reader.Stream(ctx)
	if err == nil {
		i.Tables = append(i.Tables, *stream.Table)
	}
	return err
}

func (i *Inspection) addKeys(ctx context.Context, fsys vfs.FS, text *textFormat, config textio.Config) error {
	reader, err := text.newReader(fsys, config)
	if err != nil {
		return err
	}
	defer reader.Close()
	// A file that cannot be surveyed has no keys to tell of. Whoever reads it will say what is wrong.
	if survey, _ := reader.NextSurvey(ctx); survey != nil {
		if shape, _ := survey(); shape != nil {
			for _, field := range shape.Fields() {
				i.Keys = append(i.Keys, field.Name)
			}
		}
	}
	return nil
}
