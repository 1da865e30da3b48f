// Package registry picks a table's connector from its options.
package registry

import (
	"maps"
	"slices"
	"time"

	"github.com/streamsql/streamsql/connector/console"
	"github.com/streamsql/streamsql/connector/datagen"
	"github.com/streamsql/streamsql/connector/filesystem"
	"github.com/streamsql/streamsql/connector/jdbc"
	"github.com/streamsql/streamsql/connector/kafka"
	"github.com/streamsql/streamsql/connector/postgres"
	"github.com/streamsql/streamsql/internal/connector"
)

// connectors has the constructor of each connector. One reports faults through its options.
var connectors = map[string]func(*connector.Options) connector.Connector{
	"blackhole":    console.NewBlackhole,
	"datagen":      datagen.New,
	"faker":        datagen.NewFaker,
	"filesystem":   filesystem.New,
	"jdbc":         jdbc.New,
	"kafka":        kafka.New,
	"upsert-kafka": kafka.NewUpsert,
	"postgres-cdc": postgres.New,
	"stdin":        console.NewStdin,
	"print":        console.NewPrint,
}

// Connect checks a WITH clause and returns its connector. With a 'path', 'connector' may be left
// out. Errors are of type *diag.Error.
// FilesIn is that of connector.Options.
func Connect(given []connector.Option, filesIn string) (connector.Connector, error) {
	given, err := connector.ExpandSecrets(given)
	if err != nil {
		return nil, err
	}
	options := connector.NewOptions(given)
	options.FilesIn = filesIn
	return connect(options)
}

// Try reads the start of a WITH clause, for the keys and values that may follow. It ignores faults.
func Try(given []connector.Option) *connector.Options {
	options := connector.NewOptions(given)
	_, _ = connect(options)
	return options
}

func connect(options *connector.Options) (connector.Connector, error) {
	options.Accept("sink.parallelism", "scan.parallelism", "source.parallelism", "scan.watermark.emit.strategy",
		"scan.watermark.alignment.group", "scan.watermark.alignment.max-drift",
		"scan.watermark.alignment.update-interval")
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
	result := withWatermarkOptions{
		Connector:   construct(options),
		idleTimeout: options.Duration("scan.watermark.idle-timeout", 0),
		maxJump:     options.Duration("scan.watermark.max-jump", 0),
	}
	if result.maxJump > 0 && options.Fault() == nil && result.Traits().Gives != connector.AppendOnly {
		options.Fail("scan.watermark.max-jump", "'scan.watermark.max-jump' needs a table that only gains rows").
			WithHint("remove it: leaving out one change would make this table's later changes wrong")
	}
	if err := options.Err(); err != nil {
		return nil, err
	}
	return result, nil
}

// withWatermarkOptions adds the options that every connector has.
type withWatermarkOptions struct {
	connector.Connector
	idleTimeout, maxJump time.Duration
}

func (w withWatermarkOptions) Traits() connector.Traits {
	traits := w.Connector.Traits()
	traits.IdleTimeout, traits.MaxJump = w.idleTimeout, w.maxJump
	return traits
}
