// Package registry picks a table's connector from its options.
package registry

import (
	"maps"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/console"
	"github.com/streamsql/streamsql/connector/datagen"
	"github.com/streamsql/streamsql/connector/filesystem"
	"github.com/streamsql/streamsql/connector/kafka"
	"github.com/streamsql/streamsql/internal/connector"
)

// connectors has the constructor of each connector. One reports faults through its options.
var connectors = map[string]func(*connector.Options) connector.Connector{
	"blackhole":    console.NewBlackhole,
	"datagen":      datagen.New,
	"filesystem":   filesystem.New,
	"kafka":        kafka.New,
	"upsert-kafka": kafka.NewUpsert,
	"stdin":        console.NewStdin,
	"print":        console.NewPrint,
}

// Connect checks a WITH clause and returns its connector. With a 'path', 'connector' may be left
// out. Errors are of type *diag.Error.
func Connect(given []connector.Option) (connector.Connector, error) {
	options := connector.NewOptions(given)
	options.Accept("sink.parallelism", "scan.parallelism", "source.parallelism", "scan.watermark.emit.strategy",
		"scan.watermark.alignment.group", "scan.watermark.alignment.max-drift", "scan.watermark.alignment.update-interval")
	names := slices.Sorted(maps.Keys(connectors))
	name := options.Choice("connector", "", names...)
	if _, named := options.Lookup("connector"); !named {
		if _, hasPath := options.Lookup("path"); hasPath {
			name = "filesystem"
		} else {
			options.Fail("connector", "the table needs a 'connector' option, or the 'path' of a file")
		}
	}
	construct, ok := connectors[name]
	if !ok {
		return nil, options.Fault()
	}
	result := withIdleTimeout{construct(options), options.Duration("scan.watermark.idle-timeout", 0)}
	if err := options.Err(); err != nil {
		return nil, err
	}
	return result, nil
}

// withIdleTimeout adds the one option with an effect that every connector has.
type withIdleTimeout struct {
	connector.Connector
	timeout time.Duration
}

func (w withIdleTimeout) Traits() connector.Traits {
	traits := w.Connector.Traits()
	traits.IdleTimeout = w.timeout
	return traits
}
