package notify

import (
	"slices"
	"testing"
	"time"
)

func TestAWarningRepeatsOnceAMinute(t *testing.T) {
	var warnings Throttle
	start := time.Now()
	var got []bool
	for _, at := range []time.Duration{0, 59 * time.Second, 60 * time.Second, 61 * time.Second} {
		got = append(got, warnings.Allows("late", start.Add(at)))
	}
	got = append(got, warnings.Allows("other", start))
	if !slices.Equal(got, []bool{true, false, true, false, true}) {
		t.Error(got)
	}
}
