package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/engine"
)

// The charts have a sample each sampleGap, for historyLength.
const sampleGap, historyLength = time.Second, 5 * time.Minute

// history samples the running activities, so that a page that has just been opened has something to chart.
type history struct {
	mu     sync.Mutex
	series map[string][]sample // by keyOf
}

// sample has its times in milliseconds since 1970.
type sample struct {
	At                          int64
	RowsIn, RowsOut, StateBytes int64
	Sources                     []sourceSample
}

type sourceSample struct {
	Lag       int64
	Watermark *int64
}

// keyOf tells an activity from all others. Queries and cursors of one name differ in when they began.
func keyOf(a engine.Activity) string {
	if a.Kind.IsNamedUniquely() {
		return string(a.Kind) + "/" + a.Name
	}
	return string(a.Kind) + "/" + a.Name + "/" + a.Started.UTC().Format(time.RFC3339Nano)
}

func (h *history) record(ctx context.Context, activities func() []engine.Activity) {
	for ticks := time.Tick(sampleGap); ; {
		select {
		case now := <-ticks:
			h.add(now, activities())
		case <-ctx.Done():
			return
		}
	}
}

func (h *history) add(now time.Time, activities []engine.Activity) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, activity := range activities {
		key := keyOf(activity)
		if series := h.series[key]; len(series) == 0 || series[len(series)-1].At < now.UnixMilli() {
			h.series[key] = append(series, sampleOf(now, activity))
		}
	}
	for key, series := range h.series {
		if series[0].At < now.Add(-historyLength).UnixMilli() {
			h.series[key] = series[1:]
		}
		if len(h.series[key]) == 0 {
			delete(h.series, key)
		}
	}
}

func sampleOf(now time.Time, activity engine.Activity) sample {
	taken := sample{At: now.UnixMilli(), RowsOut: activity.RowsOut, StateBytes: activity.StateBytes}
	for _, source := range activity.Sources {
		ofSource := sourceSample{Lag: source.Lag()}
		if !source.Watermark.IsZero() {
			ofSource.Watermark = new(source.Watermark.UnixMilli())
		}
		taken.RowsIn += source.Rows
		taken.Sources = append(taken.Sources, ofSource)
	}
	return taken
}

// latest returns at most so many of an activity's samples.
func (h *history) latest(key string, most int) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	series := h.series[key]
	return slices.Clone(series[max(0, len(series)-most):])
}
