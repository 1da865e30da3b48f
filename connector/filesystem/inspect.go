package filesystem

import (
	"context"
	"path/filepath"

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
	path, err := filepath.Abs(t.path)
	found := Inspection{Path: path, Format: t.formatName, Glob: isGlob(t.path), Tailed: t.follow || t.pipe}
	found.Reloaded = t.reload
	found.Ending, found.Compression = endings(t.path)
	found.OneFile = formatOfEnding[found.Ending] != ""
	text, isText := t.format.(*textFormat)
	if err != nil || !isText || t.pipe {
		return found, err
	}
	files, _ := list(t.path) // they may be yet to come, or on another machine
	for _, f := range files[:min(len(files), mostInspected)] {
		switch {
		case f.size == 0:
		case t.formatName == "csv":
			err = found.addTable(ctx, text, textio.Decoding(f.path, text.Format, request))
		case t.formatName == "json" && found.Keys == nil:
			err = found.addKeys(ctx, text, textio.Config{Host: request.Host, Name: f.path, Begin: text.Survey})
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

func (i *Inspection) addTable(ctx context.Context, text *textFormat, config textio.Config) error {
	reader, err := text.newReader(config)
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

func (i *Inspection) addKeys(ctx context.Context, text *textFormat, config textio.Config) error {
	reader, err := text.newReader(config)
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
