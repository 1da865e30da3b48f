package connector

import (
	"context"
	"errors"
	"io"
)

// Unsupported is embedded by a connector that does not do everything.
type Unsupported struct{}

// Infer refuses.
func (Unsupported) Infer(context.Context, int64) (Layout, error) {
	return Layout{}, errors.New("this table has no files or schema to infer its columns from: declare them")
}

// Estimate cannot tell.
func (Unsupported) Estimate(context.Context, Layout) Statistics { return Statistics{} }

// OpenSource refuses.
func (Unsupported) OpenSource(context.Context, ReadRequest) (Source, error) {
	return nil, errors.New("this table's connector cannot be read")
}

// OpenSink refuses.
func (Unsupported) OpenSink(context.Context, WriteRequest) (Sink, error) {
	return nil, errors.New("this table's connector cannot be written")
}

// FixedSource returns a source whose partitions are all known and which holds nothing open.
func FixedSource(partitions ...Partition) Source { return &fixedSource{partitions: partitions} }

type fixedSource struct {
	partitions []Partition
	listed     bool
}

func (s *fixedSource) Partitions(context.Context) ([]Partition, error) {
	if s.listed {
		return nil, io.EOF
	}
	s.listed = true
	return s.partitions, nil
}

func (s *fixedSource) Close() error { return nil }
