package filesystem

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/connector/format/avro"
	"github.com/streamsql/streamsql/connector/format/csv"
	"github.com/streamsql/streamsql/connector/format/formats"
	"github.com/streamsql/streamsql/connector/format/parquet"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/connector"
)

const parquetName = "parquet"

var formatOfEnding = map[string]string{
	".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json", ".parquet": parquetName,
	".avro": avro.Name,
}

// endings returns a path's ending, and the ending of compression that follows it.
func endings(path string) (content, compression string) {
	path = strings.ToLower(path)
	if last := filepath.Ext(path); last == ".gz" || last == ".zst" {
		path, compression = strings.TrimSuffix(path, last), last
	}
	return filepath.Ext(path), compression
}

// chooseFormat takes the 'format' option, or else what the path's ending or its first file tells.
func (t *table) chooseFormat(options *connector.Options) fileFormat {
	ending, compression := endings(t.path)
	name := options.Choice("format", formatOfEnding[ending],
		append(slices.Clone(formats.Names), parquetName, avro.Name)...)
	if name == "" && !t.pipe && (t.store == nil || options.Fault() == nil) {
		fsys := t.files(context.Background(), nil)
		files, err := t.list(fsys)
		if len(files) > 0 {
			name = formatOf(fsys, files[0].path)
		} else if err != nil {
			options.Fail("path", "%v", err).
				WithHint("for a table that is yet to be written, add a 'format' option, such as 'csv'")
		}
	}
	if name == "" {
		hint := "add a 'format' option, such as 'csv' or 'json'"
		if t.pipe {
			hint = "a pipe can be read only once, so declare a table with its columns and a 'format', " +
				"such as 'csv' or 'json'"
		}
		options.Fail("path", "the path does not tell the table's format").WithHint("%s", hint)
		options.WithPrefix("") // the other options cannot be judged without it
	}
	t.formatName = name
	switch name {
	case parquetName:
		return parquetFormat{parquet.ReadStyle(options)}
	case avro.Name:
		if compression != "" {
			options.Fail("path", "an Avro file compresses its own blocks, and cannot end in %s", compression).
				WithHint("decompress the file, or to write one set 'avro.codec'")
		}
		return avroFormat{avro.NewFiles(options)}
	}
	f := &textFormat{charset: textio.ReadEncoding(options)}
	if name == "csv" && ending == ".tsv" {
		f.Format = csv.New(options, "csv.", '\t')
	} else {
		f.Format = formats.New(name, options, "")
	}
	return f
}

// formatOf tells a file's format from its ending, or else from its first bytes.
func formatOf(fsys vfs.FS, path string) string {
	if ending, _ := endings(path); formatOfEnding[ending] != "" {
		return formatOfEnding[ending]
	}
	opened, err := fsys.Open(path)
	if err != nil {
		return "csv" // reading it will say what is wrong
	}
	input, err := textio.Finite(opened, nil)
	if err != nil {
		return "csv"
	}
	defer input.Close()
	head, _ := io.ReadAll(io.LimitReader(input, 256))
	switch head = bytes.TrimLeft(head, "[ \t\r\n"); {
	case len(head) == 0:
		return ""
	case bytes.HasPrefix(head, []byte("PAR1")):
		return parquetName
	case bytes.HasPrefix(head, []byte(avro.Magic)):
		return avro.Name
	case head[0] == '{':
		return "json"
	default:
		return "csv"
	}
}
