// Package formats picks a format by its name.
package formats

import (
	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/avro"
	"github.com/streamsql/streamsql/connector/format/csv"
	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/connector/format/protobuf"
	"github.com/streamsql/streamsql/connector/format/raw"
	"github.com/streamsql/streamsql/internal/connector"
)

// Names lists the text formats.
var Names = []string{"csv", "json", "debezium-json", "canal-json", "maxwell-json", "raw"}

// New returns one of the formats in Names. Its options start with scope, such as "value." or
// nothing, and then its name; faults are reported through options.
func New(name string, options *connector.Options, scope string) format.Format {
	prefix := scope + name + "."
	switch name {
	case "json":
		return json.New(options, prefix)
	case "debezium-json":
		return json.NewDebezium(options, prefix)
	case "canal-json":
		return json.NewCanal(options, prefix)
	case "maxwell-json":
		return json.NewMaxwell(options, prefix)
	case "raw":
		return raw.New(options, prefix)
	default:
		return csv.New(options, prefix, ',')
	}
}

// CodecNames lists the formats of messages.
var CodecNames = append([]string{"avro", "avro-confluent", "debezium-avro-confluent", "protobuf"}, Names...)

// NewCodec is New for one of CodecNames.
func NewCodec(name string, options *connector.Options, scope string) format.Codec {
	prefix := scope + name + "."
	switch name {
	case "avro":
		return avro.New(options, prefix)
	case "avro-confluent":
		return avro.NewConfluent(options, prefix)
	case "debezium-avro-confluent":
		return avro.NewDebezium(options, prefix)
	case "protobuf":
		return protobuf.New(options, prefix)
	default:
		return format.TextCodec(New(name, options, scope))
	}
}
