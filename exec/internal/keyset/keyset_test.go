package keyset

import (
	"math"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/vector"
)

func TestSetsHaveTheirValuesAndExactOnesNoOthers(t *testing.T) {
	probes := []int64{math.MinInt64, math.MinInt64 + 1, -65, -1, 0, 1, 62, 63, 64, 65, 1 << 40, math.MaxInt64}
	for subset := range 1 << len(probes) {
		var members []int64
		for i, value := range probes {
			if subset>>i&1 == 1 {
				members = append(members, value)
			}
		}
		values := vector.FromInts(slices.Clone(members))
		values.AppendNull()
		set := New(values, 1<<20)
		selected := set.Select(vector.FromInts(probes))
		for row, value := range probes {
			rank, isMember := slices.BinarySearch(members, value)
			passes := slices.Contains(selected, int32(row))
			admits := set.Admits(vector.FromInts([]int64{value, value}))
			if isMember && !passes || passes && !admits || set.exact && admits != isMember {
				t.Fatalf("in %v, %d passes: %t, is admitted: %t", members, value, passes, admits)
			}
			if !set.exact {
				continue
			}
			if from, to := set.Ranks(value); isMember && int(from) != rank || (to > from) != isMember {
				t.Fatalf("in %v, %d has the ranks %d and %d", members, value, from, to)
			}
		}
	}
}
