package window

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/flow/flowtest"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Times are BIGINTs of a few microseconds here, which keeps failures readable.
var (
	ids              plan.IDs
	key, value, when = ids.Column("k", types.BigInt), ids.Column("v", types.BigInt), ids.Column("t", types.BigInt)
	start, end       = ids.Column("start", types.BigInt), ids.Column("end", types.BigInt)
	lastTime         = ids.Column("last", types.BigInt)
	source           = &schema.Table{}
	stream           = plan.Unary{Properties: plan.Properties{Streaming: true}, Input: &plan.Values{Leaf: plan.Leaf{
		Properties: plan.Properties{Clock: plan.Clock{{Source: source}}}, Output: []*expr.Column{key, value, when},
	}}}
)

func result() *expr.Column { return ids.Column("result", types.BigInt) }

type event struct {
	key, value, time int64
	at               vector.Position
	watermark        int64 // after it
}

// randomEvents are out of order, some by more than the watermark allows, and start before 1970.
func randomEvents(r *rand.Rand, n int, keys, pace int64) (events []event) {
	now, watermark := int64(-50), flow.BeforeTime
	for i := range n {
		if r.Int64N(pace) == 0 {
			now += []int64{0, 1, 1, 2, 2, 3, 3, 40}[r.IntN(8)]
		}
		t := now - r.Int64N(1+r.Int64N(20))
		watermark = max(watermark, t-3)
		events = append(events, event{
			key: r.Int64N(keys), value: r.Int64N(5), time: t, at: vector.Position(2 + 2*i), watermark: watermark,
		})
	}
	return events
}

// run feeds events in steps of random length, with a resumption halfway, and then ends the input.
func run(t *testing.T, r *rand.Rand, rig *flowtest.Rig, events []event) (output []string, late []vector.Position) {
	watermark, stepRows := flow.BeforeTime, []int{1, len(events) / 20, len(events)}[r.IntN(3)]
	for rest, resumed := events, false; len(rest) > 0; {
		input, w := vector.NewBatch(plan.Types(stream.Columns()), 0), flow.Watermark{Start: watermark}
		for n := 1 + r.IntN(stepRows); n > 0 && len(rest) > 0; n, rest = n-1, rest[1:] {
			row := []types.Value{{Int: rest[0].key}, {Int: rest[0].value}, {Int: rest[0].time}}
			input.AppendValues(vector.Insert, row)
			input.Positions = append(input.Positions, rest[0].at)
			w.Raise(rest[0].at, rest[0].watermark)
		}
		if len(rest) == 0 {
			w.Raise(endOf(events), flow.AfterTime)
		}
		watermarks := map[*schema.Table]flow.Watermark{source: w}
		step := &flow.Step{Watermarks: watermarks, LeaveOut: func(at vector.Position) error {
			late = append(late, at)
			return nil
		}}
		output, watermark = append(output, rig.Run(step, input)...), w.End()
		if !resumed && len(rest) < len(events)/2 {
			rig.Resume()
			resumed = true
		}
	}
	if rows := rig.Entries(); rows != 0 && !rig.Spilled() {
		t.Errorf("%d entries are left after the last window", rows)
	}
	return output, slices.Compact(late)
}

func endOf(events []event) vector.Position { return events[len(events)-1].at + 2 }

type window struct {
	start, end, key int64
	values          []int64
}

// windowsOf tries every start.
func windowsOf(w plan.Windowing, e event) (found []window) {
	size, slide := w.Size.Microseconds(), cmp.Or(w.Slide, w.Size).Microseconds()
	period, shortest := slide, size
	if w.Kind == plan.Cumulate {
		period, shortest = size, slide
	}
	for start := e.time - size; start <= e.time; start++ {
		for length := shortest; length <= size && (start-w.Offset.Microseconds())%period == 0; length += slide {
			if start+length > e.time {
				found = append(found, window{start: start, end: start + length, key: e.key})
			}
		}
	}
	return found
}

// expected takes one event at a time, and keeps the values of each open window.
func expected(w plan.Windowing, events []event, spell func(window) string) (output []string, late []vector.Position) {
	var open []window
	watermark, grace := flow.BeforeTime, int64(0)
	if w.Kind == plan.Session {
		grace = 1
	}
	advance := func(at vector.Position, to int64) {
		slices.SortFunc(open, func(a, b window) int {
			return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.key, b.key))
		})
		for watermark = to; len(open) > 0 && open[0].end+grace <= to; open = open[1:] {
			output = append(output, fmt.Sprint(at, " +I ", open[0].key, " ", spell(open[0]), " ",
				open[0].start, open[0].end, open[0].end-1000))
		}
	}
	for _, e := range events {
		own := []window{{start: e.time, end: e.time + w.Size.Microseconds(), key: e.key}}
		if w.Kind != plan.Session {
			own = windowsOf(w, e)
		}
		for _, seed := range own {
			merged := seed
			open = slices.DeleteFunc(open, func(o window) bool {
				touches := w.Kind == plan.Session && o.start <= seed.end && seed.start <= o.end
				joins := o.key == e.key && (o.end == seed.end || touches)
				if joins {
					values := append(merged.values, o.values...)
					merged = window{min(o.start, merged.start), max(o.end, merged.end), e.key, values}
				}
				return joins
			})
			merged.values = append(merged.values, e.value)
			if merged.end+grace > watermark {
				open = append(open, merged)
			} else {
				late = append(late, e.at)
			}
		}
		advance(e.at, e.watermark)
	}
	advance(endOf(events), flow.AfterTime)
	return output, slices.Compact(late)
}

func TestAggregatesAgreeWithOneRowAtATime(t *testing.T) {
	const us = time.Microsecond
	for seed, w := range slices.Repeat([]plan.Windowing{
		{Kind: plan.Tumble, Size: 10 * us, Offset: 3 * us},
		{Kind: plan.Hop, Size: 12 * us, Slide: 3 * us, Offset: -us},
		{Kind: plan.Hop, Size: 10 * us, Slide: 4 * us},
		{Kind: plan.Hop, Size: 3 * us, Slide: 5 * us},
		{Kind: plan.Hop, Size: 70 * us, Slide: us},
		{Kind: plan.Session, Size: 45 * us, Partition: []*expr.Column{key}},
		{Kind: plan.Cumulate, Size: 20 * us, Slide: 4 * us, Offset: 7 * us},
		{Kind: plan.Session, Size: 4 * us, Partition: []*expr.Column{key}},
	}, 8) {
		w.Time, w.Start, w.End, w.LastInstant = when, start, end, lastTime
		node := &plan.WindowAggregate{Unary: stream, Windowing: &w, Groups: []*expr.Column{key}}
		node.Calls = []plan.AggregateCall{
			{Func: plan.Count, Output: result()}, {Func: plan.Count, Arg: value, Distinct: true, Output: result()},
			{Func: plan.Max, Arg: value, Output: result()},
		}
		r := rand.New(rand.NewPCG(1, uint64(seed)))
		byArrival := r.IntN(4) == 0 && w.Kind != plan.Session
		if byArrival {
			node.Calls[2].Func = plan.LastValue
		}
		events := randomEvents(r, 400, 3, 1)
		want, wantLate := expected(w, events, func(w window) string {
			chosen := slices.Max(w.values)
			if byArrival {
				chosen = w.values[len(w.values)-1]
			}
			return fmt.Sprint(len(w.values), len(slices.Compact(slices.Sorted(slices.Values(w.values)))), chosen)
		})
		got, late := run(t, r, flowtest.New(t, node, NewAggregate, flowtest.Ample), events)
		flowtest.Compare(t, fmt.Sprint(w.Kind, " seed ", seed), got, want)
		flowtest.Compare(t, fmt.Sprint(w.Kind, " late rows, seed ", seed), late, wantLate)
	}
}

func TestSpillingChangesNothing(t *testing.T) {
	events := randomEvents(rand.New(rand.NewPCG(2, 2)), 20_000, 10_000, 2000)
	for _, kind := range []plan.WindowKind{plan.Hop, plan.Cumulate, plan.Session} {
		w := plan.Windowing{
			Kind: kind, Size: 8 * time.Microsecond, Slide: 4 * time.Microsecond,
			Time: when, Start: start, End: end, LastInstant: lastTime,
		}
		node := &plan.WindowAggregate{Unary: stream, Windowing: &w, Groups: []*expr.Column{key}}
		node.Calls = []plan.AggregateCall{
			{Func: plan.Sum, Arg: value, Output: result()},
			{Func: plan.Count, Arg: value, Distinct: true, Output: result()},
		}
		want, _ := run(t, rand.New(rand.NewPCG(3, 3)), flowtest.New(t, node, NewAggregate, flowtest.Ample), events)
		rig := flowtest.New(t, node, NewAggregate, flowtest.Scarce)
		got, _ := run(t, rand.New(rand.NewPCG(4, 4)), rig, events)
		if !rig.Spilled() {
			t.Errorf("%s: nothing spilled", kind)
		}
		flowtest.Compare(t, kind.String(), got, want)
	}
}

func TestSessionsOfFormat1GoOn(t *testing.T) {
	w := plan.Windowing{
		Kind: plan.Session, Size: 4 * time.Microsecond, Partition: []*expr.Column{key},
		Time: when, Start: start, End: end, LastInstant: lastTime,
	}
	// The key 7 has rows at 10 and 20, each in a session of its own.
	writeSessions := func(env *flow.Env) error {
		rows, rowsErr := env.Scope.SortedMap("rows")
		open, openErr := env.Scope.SortedMap("open")
		due, dueErr := flow.NewTimers(env, "due")
		arrivals := flow.Counter(env.Scope, "arrivals")
		for _, at := range []int64{10, 20} {
			row := vector.NewBatch(plan.Types(stream.Columns()), 1)
			row.AppendValues(vector.Insert, []types.Value{{Int: 7}, {Int: 0}, {Int: at}})
			partition := slices.Clip(vector.AppendKey(nil, row.Columns[:1], 0))
			rowKey := vector.AppendIntKey(vector.AppendIntKey(partition, at), *arrivals)
			rows.Put(rowKey, vector.AppendRow(nil, row.Columns, 0))
			open.Put(vector.AppendIntKey(partition, at+4), vector.AppendIntKey(nil, at))
			due.Set(at+4, partition, vector.AppendIntKey(nil, at))
			*arrivals++
		}
		return cmp.Or(rowsErr, openErr, dueErr)
	}
	node := &plan.Window{Unary: stream, Windowing: w}
	rig := flowtest.New(t, node, flowtest.AfterWriting(New, writeSessions), flowtest.Ample)
	rig.Resume()
	got, _ := run(t, rand.New(rand.NewPCG(1, 1)), rig, slices.Repeat([]event{{key: 7, value: 1, time: 20, at: 2}}, 20))
	want := append([]string{"4 +I 7 0 10 10 14 -986", "4 +I 7 0 20 20 24 -976"},
		slices.Repeat([]string{"4 +I 7 1 20 20 24 -976"}, 20)...)
	flowtest.Compare(t, "rows", got, want)
}

func TestAwaitedRowsComeByEndAndArrival(t *testing.T) {
	for seed := range uint64(6) {
		r := rand.New(rand.NewPCG(5, seed))
		events := randomEvents(r, 300, 3, 1)
		var want []string
		var wantLate []vector.Position
		byTime := func(a, b event) int { return cmp.Compare(a.time, b.time) }
		for _, e := range slices.SortedStableFunc(slices.Values(events), byTime) {
			due := endOf(events)
			if i := slices.IndexFunc(events, func(other event) bool { return other.watermark >= e.time }); i >= 0 {
				due = events[i].at
			}
			if due < e.at {
				wantLate = append(wantLate, e.at)
			} else {
				want = append(want, fmt.Sprint(due, " +I ", e.key, e.value, e.time))
			}
		}
		rig := flowtest.New(t, &plan.AwaitWindow{Unary: stream, End: when}, NewAwait, flowtest.Ample)
		got, late := run(t, r, rig, events)
		flowtest.Compare(t, fmt.Sprint("seed ", seed), got, want)
		flowtest.Compare(t, fmt.Sprint("late rows, seed ", seed), late, slices.Sorted(slices.Values(wantLate)))
	}
}

func TestWindowsTileTimeWhenClocksChange(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/New_York", "Asia/Kathmandu"} {
		zone, err := text.Zone(name)
		if err != nil {
			t.Fatal(err)
		}
		sizes := []time.Duration{30 * time.Minute, time.Hour, 90 * time.Minute, 2 * time.Hour, 24 * time.Hour}
		for _, size := range sizes {
			g := newGrid(&plan.Windowing{Size: size, Time: &expr.Column{Of: types.TimestampLTZ(3)}}, zone)
			march := time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)
			for at := march; at.Month() < time.December; at = at.Add(25 * time.Minute) {
				cell := g.cell(at.UnixMicro())
				from, to := g.start(cell), g.start(cell+1)
				isAligned := size == 90*time.Minute || size == 2*time.Hour ||
					types.WallClock(from, zone)%size.Microseconds() == 0
				if from > at.UnixMicro() || to <= at.UnixMicro() || !isAligned {
					t.Fatalf("%s: the window of %v for %v is %v to %v",
						name, size, at, time.UnixMicro(from).In(zone), time.UnixMicro(to).In(zone))
				}
			}
		}
	}
}
