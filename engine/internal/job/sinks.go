package job

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/streamsql/streamsql/engine/internal/constraint"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/vector"
)

// sinks are the open outputs of a job. Inserts into one table share its sink.
type sinks struct {
	opened []*sink
	// of has the sink of each insert.
	of []*sink
	// ready is set once all of them are open.
	ready bool
}

type sink struct {
	connector.Sink
	first     Insert
	notNull   constraint.NotNull
	unflushed bool
}

// open resumes the sinks at positions, unless that is nil.
func (s *sinks) open(
	ctx context.Context, inserts []Insert, host connector.Host, positions [][]byte, transient bool,
) error {
	for _, one := range inserts {
		if at := slices.IndexFunc(s.opened, func(k *sink) bool { return k.first.Target == one.Target }); at >= 0 {
			first := s.opened[at].first
			if first.Overwrite != one.Overwrite || !slices.Equal(first.Metadata, one.Metadata) {
				return diag.Errorf(one.Source.Pos,
					"the inserts into %s must agree on OVERWRITE and on their METADATA columns",
					one.Target.Name)
			}
			s.of = append(s.of, s.opened[at])
			continue
		}
		request := connector.WriteRequest{
			Host: host, Layout: one.Target.Layout(), Metadata: one.Metadata,
			Overwrite: one.Overwrite, Transient: transient,
		}
		if len(s.opened) < len(positions) {
			request.Resume = positions[len(s.opened)]
		}
		k := &sink{first: one, notNull: constraint.NotNullOf(one.Target)}
		var err error
		k.Sink, err = one.Target.Connector.OpenSink(ctx, request)
		if err != nil {
			return k.named(err)
		}
		s.opened, s.of = append(s.opened, k), append(s.of, k)
	}
	s.ready = true
	return nil
}

func (k *sink) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing %s: %w", k.first.Target.Name, err)
}

// emits returns where each insert's rows go.
func (s *sinks) emits(ctx context.Context) []vector.Emit {
	emits := make([]vector.Emit, len(s.of))
	for i, k := range s.of {
		emits[i] = func(rows *vector.Batch) error {
			if err := k.notNull.Check(rows); err != nil {
				return err
			}
			k.unflushed = true
			return k.named(k.Write(ctx, rows))
		}
	}
	return emits
}

// each stops at the first error.
func (s *sinks) each(do func(*sink) error) error {
	for _, k := range s.opened {
		if err := do(k); err != nil {
			return k.named(err)
		}
	}
	return nil
}

func (s *sinks) flush(ctx context.Context) error {
	return s.each(func(k *sink) error {
		if !k.unflushed {
			return nil
		}
		k.unflushed = false
		return k.Flush(ctx)
	})
}

// advance tells each sink that wants to know the least watermark of the inserts into it.
func (s *sinks) advance(ctx context.Context, watermarkOf func(insert int) int64) error {
	return s.each(func(k *sink) error {
		timed, ok := k.Sink.(connector.TimedSink)
		if !ok {
			return nil
		}
		least := int64(math.MaxInt64)
		for insert, target := range s.of {
			if target == k {
				least = min(least, watermarkOf(insert))
			}
		}
		return timed.Advance(ctx, least)
	})
}

func (s *sinks) prepare(ctx context.Context, last bool) (positions [][]byte, err error) {
	err = s.each(func(k *sink) error {
		position, err := k.Prepare(ctx, last)
		positions = append(positions, position)
		return err
	})
	return positions, err
}

func (s *sinks) commit(ctx context.Context) error {
	return s.each(func(k *sink) error { return k.Commit(ctx) })
}

func (s *sinks) close(resumable bool) (err error) {
	for _, k := range s.opened {
		err = errors.Join(err, k.named(k.Close(resumable)))
	}
	return err
}
