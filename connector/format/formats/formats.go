// Package formats picks a text format by its name.
package formats

import (
	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/csv"
	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/connector/format/raw"
	"github.com/streamsql/streamsql/internal/connector"
)

// Names lists the text formats.
var Names = []string{"csv", "json", "debezium-json", "raw"}

// New returns one of the formats in Names. Its options start with scope, such as "value." or
// nothing, and then its name; faults are reported through options.
func New(name string, options *connector.Options, scope string) format.Format {
	prefix := scope + name + "."
	switch name {
	case "json":
		return json.New(options, prefix)
	case "debezium-json":
		return json.NewDebezium(options, prefix)
	case "raw":
		return raw.New(options, prefix)
	default:
		return csv.New(options, prefix, ',')
	}
}
