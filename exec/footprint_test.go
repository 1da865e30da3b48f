package exec

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
)

func TestTooManyStreamingJoinsAreRefused(t *testing.T) {
	chain := func(joins int, streaming bool) []plan.Node {
		var root plan.Node = &plan.Scan{}
		for range joins {
			join := &plan.Join{Sides: [2]plan.Node{root, &plan.Scan{}}}
			join.Streaming, root = streaming, join
		}
		return []plan.Node{root}
	}
	err := checkFootprint(chain(255, true), 64<<20)
	if err == nil || diag.StateOf(err) != diag.LimitExceeded || !strings.Contains(err.Error(), "to 510MiB") {
		t.Fatalf("got %v", err)
	}
	for _, err := range []error{
		checkFootprint(chain(255, true), 510<<20), checkFootprint(chain(32, true), 64<<20),
		checkFootprint(chain(255, false), 64<<20),
	} {
		if err != nil {
			t.Error(err)
		}
	}
}
