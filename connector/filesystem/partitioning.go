package filesystem

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// A table that is PARTITIONED BY keeps those columns in the names of folders, such as day=2024-01-31/hour=7,
// and the other columns in its files. This is Hive's layout, which Flink, Spark and DuckDB share.

const (
	flinkNullName = "__DEFAULT_PARTITION__"
	hiveNullName  = "__HIVE_DEFAULT_PARTITION__"
)

// partitioning converts between a table's partition columns and its folders.
type partitioning struct {
	// columns are in the order of the folders. There are none if the table is not partitioned.
	columns []types.Field
	// nullName stands for NULL and for empty text.
	nullName string
	zone     *time.Location
}

func (t *table) partitioning(layout connector.Layout, zone *time.Location) partitioning {
	p := partitioning{nullName: t.nullName, zone: zone}
	for _, field := range layout.PartitionBy {
		p.columns = append(p.columns, layout.Fields[field])
	}
	return p
}

// storedLayout returns the layout of a table's files, which lack its partition columns.
func storedLayout(layout connector.Layout) connector.Layout {
	if len(layout.PartitionBy) == 0 {
		return layout
	}
	stored := layout
	stored.Fields, stored.PartitionBy, stored.Key = nil, nil, storedIndexes(layout, layout.Key)
	stored.NotNull = storedIndexes(layout, layout.NotNull)
	for i, field := range layout.Fields {
		if !slices.Contains(layout.PartitionBy, i) {
			stored.Fields = append(stored.Fields, field)
		}
	}
	return stored
}

// storedIndexes turns indexes of a layout's fields into those of its storedLayout, less the partition columns.
func storedIndexes(layout connector.Layout, fields []int) (stored []int) {
	for _, field := range fields {
		if slices.Contains(layout.PartitionBy, field) {
			continue
		}
		index := field
		for _, partitionField := range layout.PartitionBy {
			if partitionField < field {
				index--
			}
		}
		stored = append(stored, index)
	}
	return stored
}

// spell returns the text of a partition's values, as they stand in its folders before they are escaped.
func (p partitioning) spell(values []types.Value) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		if !value.Null {
			texts[i] = text.Format(p.columns[i].Type, value, p.zone)
		}
		if texts[i] == "" {
			texts[i] = p.nullName
		}
	}
	return texts
}

// folderOf returns a partition's path below the table's.
func (p partitioning) folderOf(texts []string) string {
	names := make([]string, len(texts))
	for i, value := range texts {
		names[i] = escape(p.columns[i].Name) + "=" + escape(value)
	}
	return strings.Join(names, "/")
}

// escape writes as %XX the characters that Hive does. So a value cannot lead out of its folder.
func escape(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{}[]^", c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// unescape keeps a name as it is if its percent signs are not escapes.
func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil && utf8.ValidString(plain) {
		return plain
	}
	return name
}

// valuesOf reads a file's partition values from the folders above it. The nearest with a column's name counts.
func (p partitioning) valuesOf(path string) ([]types.Value, error) {
	folders := strings.Split(filepath.ToSlash(vfs.Dir(path)), "/")
	slices.Reverse(folders)
	values := make([]types.Value, len(p.columns))
	for i, column := range p.columns {
		at := slices.IndexFunc(folders, func(folder string) bool {
			name, _, isPair := strings.Cut(folder, "=")
			return isPair && strings.EqualFold(unescape(name), column.Name)
		})
		if at < 0 {
			return nil, fmt.Errorf("%s is in no folder named %s=..., and the table is PARTITIONED BY that column; "+
				"move the file, or leave it out with '%s'", path, column.Name, patternKey)
		}
		_, spelled, _ := strings.Cut(folders[at], "=")
		var err error
		values[i], err = p.parse(column.Type, unescape(spelled))
		if err != nil {
			return nil, fmt.Errorf("%s: partition column %s: %w", path, column.Name, err)
		}
	}
	return values, nil
}

func (p partitioning) parse(t types.Type, spelled string) (types.Value, error) {
	if spelled == p.nullName || spelled == hiveNullName {
		return types.Value{Null: true}, nil
	}
	return text.ParseValue(t, spelled, p.zone)
}

// checkFolderNames refuses a partition whose folders no usual file system could make.
func checkFolderNames(folder string) error {
	const longestName = 255
	for name := range strings.SplitSeq(folder, "/") {
		if len(name) > longestName {
			return fmt.Errorf(
				"the partition %s needs a folder name of more than %d bytes; partition by a shorter value",
				text.Excerpt([]byte(name)), longestName)
		}
	}
	return nil
}
