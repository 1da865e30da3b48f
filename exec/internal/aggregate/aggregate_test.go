package aggregate

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/flow/flowtest"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

var (
	ids       plan.IDs
	keyColumn = ids.Column("k", types.Int)
	number    = ids.Column("n", types.BigInt)
	word      = ids.Column("w", types.String)
	float     = ids.Column("f", types.Double)
	flag      = ids.Column("b", types.Boolean)
	layout    = []*expr.Column{keyColumn, number, word, float, flag}
)

type row = []types.Value

// query is the aggregate that expected computes.
func query(grouped, streaming bool) *plan.Aggregate {
	input := &plan.Values{Leaf: plan.Leaf{Properties: plan.Properties{Updating: streaming}, Output: layout}}
	unary := plan.Unary{Properties: plan.Properties{Streaming: streaming}, Input: input}
	node := &plan.Aggregate{Unary: unary, Calls: []plan.AggregateCall{
		{Func: plan.Count, Filter: flag, Output: number},
		{Func: plan.Avg, Arg: number, Output: number},
		{Func: plan.Sum, Arg: number, Distinct: true, Output: number},
		{Func: plan.Min, Arg: number, Output: number},
		{Func: plan.Max, Arg: word, Output: word},
		{Func: plan.Sum, Arg: float, Output: float},
	}}
	if grouped {
		node.Groups = []*expr.Column{keyColumn}
	}
	return node
}

// expected spells the result for one group's rows.
func expected(rows []row, grouped bool) string {
	null := types.Value{Null: true}
	var flagged, count, sum int64
	average, distinctSum, least, greatest, floatSum := null, null, null, null, null
	seen := map[int64]bool{}
	for _, r := range rows {
		flagged += r[4].Int
		if n := r[1]; !n.Null {
			count, sum = count+1, sum+n.Int
			average = types.Value{Int: sum / count}
			if !seen[n.Int] {
				distinctSum, seen[n.Int] = types.Value{Int: distinctSum.Int + n.Int}, true
			}
			if least.Null || n.Int < least.Int {
				least = n
			}
		}
		if w := r[2]; !w.Null && w.Bytes >= greatest.Bytes {
			greatest = w
		}
		if f := r[3]; !f.Null {
			floatSum = types.Value{Float: floatSum.Float + f.Float}
		}
	}
	result := row{{Int: flagged}, average, distinctSum, least, greatest, floatSum}
	if grouped {
		result = append(row{rows[0][0]}, result...)
	}
	return flowtest.Spell(plan.Types(query(grouped, false).Columns()), result)
}

func randomRow(r *rand.Rand, keys, values int64) row {
	floats := []float64{0.5, -2, 1, 8, 0.25, 3, math.Inf(1), math.Inf(-1), math.NaN()}
	result := row{
		{Int: r.Int64N(keys)}, {Int: r.Int64N(values) - 2}, {Bytes: strings.Repeat("\x00x", r.IntN(4))},
		{Float: floats[r.IntN(1+r.IntN(len(floats)))]}, {Int: r.Int64N(2)},
	}
	if c := r.IntN(3 * len(result)); c < len(result) {
		result[c] = types.Value{Null: true}
	}
	return result
}

func groupOf(r row, grouped bool) string {
	if !grouped {
		return ""
	}
	return fmt.Sprint(r[0].Null, r[0].Int)
}

func TestBoundedAgreesWithANaiveAggregate(t *testing.T) {
	for _, c := range []struct {
		grouped      bool
		rows         int
		keys, memory int64
	}{
		{true, 0, 1, flowtest.Ample}, {false, 0, 1, flowtest.Ample}, {true, 5000, 50, flowtest.Ample},
		{true, 30_000, 20_000, flowtest.Scarce}, {false, 30_000, 1, flowtest.Scarce},
	} {
		r := rand.New(rand.NewPCG(1, 1))
		input, groups := vector.NewBatch(plan.Types(layout), 0), map[string][]row{}
		if !c.grouped {
			groups[""] = nil
		}
		for range c.rows {
			next := randomRow(r, c.keys, int64(c.rows))
			input.AppendValues(vector.Insert, next)
			groups[groupOf(next, c.grouped)] = append(groups[groupOf(next, c.grouped)], next)
		}
		var want []string
		for _, rows := range groups {
			want = append(want, "+I "+expected(rows, c.grouped))
		}
		rig := flowtest.New(t, query(c.grouped, false), New, c.memory)
		got := rig.Run(&flow.Step{}, input)
		slices.Sort(got)
		if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%+v: the %d rows differ from the %d expected", c, len(got), len(want))
		}
		if spilled := rig.Spilled(); spilled != (c.memory == flowtest.Scarce) {
			t.Errorf("%+v: spilled is %v", c, spilled)
		}
	}
}

// randomChanges returns inserts and deletes, and the changelog that they should cause.
func randomChanges(r *rand.Rand, n int, keys int64, grouped bool) (input *vector.Batch, want []string) {
	input = vector.NewBatch(plan.Types(layout), 0)
	groups := map[string][]row{}
	if !grouped {
		want = append(want, "0 +I "+expected(nil, false))
	}
	for at := 2; at <= 2*n; at += 2 {
		next, kind := randomRow(r, keys, 6), vector.Insert
		name := groupOf(next, grouped)
		before := groups[name]
		groups[name] = append(slices.Clone(before), next)
		if len(before) > 0 && r.IntN(2) == 0 {
			i := r.IntN(len(before))
			next, kind, groups[name] = before[i], vector.Delete, slices.Delete(slices.Clone(before), i, i+1)
		}
		input.AppendValues(kind, next)
		input.Positions = append(input.Positions, vector.Position(at))
		spell := func(kind string, rows []row) string { return fmt.Sprint(at, " ", kind, " ", expected(rows, grouped)) }
		switch after := groups[name]; {
		case grouped && len(before) == 0:
			want = append(want, spell("+I", after))
		case grouped && len(after) == 0:
			want = append(want, spell("-D", before))
		case expected(before, grouped) != expected(after, grouped):
			want = append(want, spell("-U", before), spell("+U", after))
		}
	}
	return input, want
}

func TestChangelogAgreesWithRecomputingEachGroup(t *testing.T) {
	for seed := range 9 {
		r := rand.New(rand.NewPCG(2, uint64(seed)))
		grouped, changes, keys := seed%2 == 0, 600, int64(5)
		stepRows, memory := []int{3, 40, 600}[seed%3], flowtest.Ample
		if seed == 8 {
			changes, keys, stepRows, memory = 30_000, 15_000, 5000, flowtest.Scarce
		}
		input, want := randomChanges(r, changes, keys, grouped)
		rig := flowtest.New(t, query(grouped, true), New, memory)
		got := rig.Run(&flow.Step{First: true}, input.Slice(0, 0))
		for from := 0; from < input.Len; {
			to := min(from+1+r.IntN(stepRows), input.Len)
			got, from = append(got, rig.Run(&flow.Step{}, input.Slice(from, to))...), to
			if r.IntN(changes) < 2*stepRows {
				rig.Resume()
			}
		}
		flowtest.Compare(t, fmt.Sprint("seed ", seed), got, want)
		if memory == flowtest.Scarce && !rig.Spilled() {
			t.Error("nothing spilled")
		}
	}
}

func TestIdleGroupsExpire(t *testing.T) {
	t.Run("by the setting", func(t *testing.T) { expireAfterTenSeconds(t, 10*time.Second, 0) })
	t.Run("by a hint", func(t *testing.T) { expireAfterTenSeconds(t, time.Hour, 10*time.Second) })
}

func expireAfterTenSeconds(t *testing.T, setting, hint time.Duration) {
	node := query(true, true)
	node.Calls, node.TTL = node.Calls[2:3], hint
	rig := flowtest.New(t, node, func(env *flow.Env, node *plan.Aggregate, input flow.Operator) (flow.Operator, error) {
		env.Settings.StateTTL = setting
		return New(env, node, input)
	}, flowtest.Ample)
	script := map[int64]struct {
		kind   vector.Kind
		key, n int64
		want   []string
	}{
		0:  {vector.Insert, 1, 5, []string{"2 +I 1 5"}},
		1:  {vector.Insert, 2, 7, []string{"2 +I 2 7"}},
		9:  {vector.Insert, 1, 5, []string{"2 -U 1 5", "2 +U 1 5"}},
		10: {vector.Insert, 1, 6, []string{"2 -U 1 5", "2 +U 1 11"}},
		11: {vector.Insert, 2, 7, []string{"2 +I 2 7"}},
		20: {vector.Delete, 1, 6, nil},
		40: {vector.Delete, 3, 1, nil},
	}
	for _, second := range slices.Sorted(maps.Keys(script)) {
		c, input := script[second], vector.NewBatch(plan.Types(layout), 1)
		input.AppendValues(c.kind, row{{Int: c.key}, {Int: c.n}, {}, {}, {}})
		input.Positions = []vector.Position{2}
		got := rig.Run(&flow.Step{Now: time.Unix(second, 0)}, input)
		flowtest.Compare(t, fmt.Sprint("second ", second), got, c.want)
	}
	if rows := rig.Entries(); rows != 0 {
		t.Errorf("%d entries are left after every group has expired", rows)
	}
}

func BenchmarkCountAndSum(b *testing.B) {
	for _, keys := range []int64{0, 50, 1 << 20} {
		for _, streaming := range []bool{false, true} {
			b.Run(fmt.Sprintf("keys=%d/streaming=%v", keys, streaming), func(b *testing.B) {
				node := query(keys > 0, streaming)
				node.Calls = []plan.AggregateCall{
					{Func: plan.Count, Output: number}, {Func: plan.Sum, Arg: number, Output: number},
				}
				r, input := rand.New(rand.NewPCG(3, 3)), vector.NewBatch(plan.Types(layout), 0)
				for range 1 << 20 {
					input.AppendValues(vector.Insert, randomRow(r, max(keys, 1), 1000))
				}
				input.Positions = make([]vector.Position, input.Len)
				for b.Loop() {
					flowtest.New(b, node, New, flowtest.Ample).
						Emit(&flow.Step{First: true}, input, func(*vector.Batch) error { return nil })
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*input.Len), "ns/row")
			})
		}
	}
}
