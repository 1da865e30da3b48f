package parquet

import (
	"maps"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/streamsql/streamsql/internal/connector"
)

var codecs = map[string]compress.Codec{
	"snappy": &pq.Snappy, "gzip": &pq.Gzip, "zstd": &pq.Zstd, "lz4": &pq.Lz4Raw, "uncompressed": &pq.Uncompressed,
}

// clock is the value of 'parquet.utc-timezone', which picks the zone that relates a stored instant to a
// TIMESTAMP. Without the option that is UTC for INT96, and the session's zone for the other times.
type clock string

const (
	utcClock   clock = "true"
	localClock clock = "false"
)

// Style holds a table's 'parquet.' options.
type Style struct {
	codec compress.Codec
	clock clock
}

// ReadStyle reads the 'parquet.' options.
func ReadStyle(options *connector.Options) Style {
	options.Accept("parquet.timestamp.time.unit", "parquet.write.int64.timestamp", "parquet.batch-size",
		"parquet.block.size", "parquet.page.size", "parquet.enable.dictionary")
	return Style{
		codec: codecs[options.Choice("parquet.compression", "snappy", slices.Sorted(maps.Keys(codecs))...)],
		clock: clock(options.Choice("parquet.utc-timezone", "", string(utcClock), string(localClock))),
	}
}
