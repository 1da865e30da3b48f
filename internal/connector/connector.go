// Package connector defines how tables outside the database are read and written. The connectors
// themselves are in the top-level connector folder.
package connector

import (
	"context"
	"io"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Option is one entry of a WITH clause.
type Option struct {
	Key, Value string
	Pos        diag.Pos
}

// Connector is one table's connector with its options checked. It holds nothing open, and all its
// methods may be called any number of times.
type Connector interface {
	Traits() Traits
	// Infer finds the columns of a table that declared none, and its key if it has one of its own.
	Infer(ctx context.Context, memoryLimit int64) (Layout, error)
	// Estimate sizes the table from a sample. It gives the zero value when it cannot tell.
	Estimate(ctx context.Context, layout Layout) Statistics
	OpenSource(ctx context.Context, request ReadRequest) (Source, error)
	OpenSink(ctx context.Context, request WriteRequest) (Sink, error)
}

// Changes says which row kinds a source gives or a sink takes.
type Changes uint8

const (
	// AppendOnly is +I alone.
	AppendOnly Changes = iota
	// Retractions is every kind. From a source with a primary key, changes may come twice, a -U may
	// be missing and a -D may hold only the key; the engine applies them by key.
	Retractions
	// Upserts is +I, +U and -D by primary key, with no -U.
	Upserts
	// UpsertsIfKeyed is for a sink that takes Upserts if its table declares a key, and is otherwise AppendOnly.
	UpsertsIfKeyed
)

// Traits is what the planner and the engine need to know of a connector.
type Traits struct {
	Name               string // such as "filesystem"
	Readable, Writable bool
	// Endless sources go on until interrupted, or until their writer closes them.
	Endless bool
	// Volatile sources, such as pipes, cannot be read again after a restart.
	Volatile bool
	// RateLimited sources give their rows at a set pace. They return ErrCaughtUp while they wait.
	RateLimited bool
	// ClockTimes is set if the source's date and time columns come from the clock, so that reading it
	// again gives other values.
	ClockTimes bool
	// Files is set if the partitions are files. Progress is then in bytes, and otherwise in records.
	Files bool
	// Partitionable is set if the table may be PARTITIONED BY.
	Partitionable bool
	// Filters is set if the source applies ReadRequest.Filters. It must cost little to read such a source again,
	// since each scan of it does so, with its own filters.
	Filters bool
	// Transactional sources mark the end of each transaction in Chunk.Commits. In any other source,
	// each change is a transaction by itself.
	Transactional bool
	// Reloads is set if the source's one partition gives the table's whole content again whenever that
	// changes. Each version starts with Chunk.Restart and ends with a commit; the engine finds the differences.
	Reloads bool
	// Log is nil unless the table is read from a log that other tables may share, and then not by OpenSource.
	Log Log
	// Finder is nil unless rows can be fetched by key.
	Finder Finder
	// Gives and Takes are the changes of the table as a source and as a sink.
	Gives, Takes Changes
	// SkipUnreadable is set by an 'ignore-parse-errors' option.
	SkipUnreadable bool
	// IdleTimeout, if not zero, is the table's own 'table.exec.source.idle-timeout'.
	IdleTimeout time.Duration
	// MaxJump, if not zero, is the table's 'scan.watermark.max-jump'.
	MaxJump time.Duration
	// Metadata lists the keys that a METADATA column may name.
	Metadata []types.Field
}

// Layout describes a table's records to its connector.
type Layout struct {
	Table string
	// Fields are the columns that a record holds, in declared order: neither computed nor metadata.
	Fields []types.Field
	// Inferred is set when Fields came from Infer.
	Inferred bool
	// Key indexes the Fields of the primary key, if there is one.
	Key []int
	// NotNull indexes the Fields that are declared NOT NULL, as those of a declared key are.
	NotNull []int
	// PartitionBy indexes the Fields of PARTITIONED BY, in that clause's order.
	PartitionBy []int
}

// Statistics are a table's estimated or counted sizes. Zero means unknown.
type Statistics struct {
	Rows     float64
	RowBytes float64
	Distinct []float64 // for each of Layout.Fields, or nil
	// Values, unless nil, describes a field in the place of Distinct. It may read part of the table.
	Values func(field int) Values
}

// Values describes the values of a field.
type Values struct {
	// Distinct is 0 if it is not known.
	Distinct float64
	// Bounds, unless nil, has about the least and the greatest value.
	Bounds *vector.Vector
}

// Host is what the process lends to connectors.
type Host struct {
	Stdin  io.Reader
	Stdout io.Writer
	// Warn reports a passing trouble. It may be called from any goroutine. Warnings with the same
	// topic are limited to one a minute.
	Warn     func(topic, message string)
	TimeZone *time.Location
	Workers  int
	// MemoryLimit sizes buffers. A record longer than an eighth of it is refused.
	MemoryLimit int64
	// Holds is nil unless the query can resume in another process.
	Holds Holds
}
