package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// The new query is planned by the sizes that the job began with, so it finds its joins as they are.
func TestAChangeAboveJoinsKeepsTheirOrderWhenInputsHaveGrown(t *testing.T) {
	const query = "SELECT %s, a.n FROM b JOIN c ON b.k = c.k JOIN a ON a.k = b.k AND a.n = c.n"
	u := newUser(t)
	ids := u.writeEditedInputs(rand.New(rand.NewPCG(1, 2)), 600)
	u.run(editedTables + continuing + "SET 'late-rows' = 'allow'")
	u.runUntil("job", fmt.Sprintf(query, "b.n + 1"), ids[len(ids)/8], 7)
	planned := func() string {
		explained := u.run("EXPLAIN " + fmt.Sprintf(query, "b.n + 1"))
		u.expectMentions(strings.Join(explained, "\n"), "MultiJoin")
		var paths []string
		for _, line := range explained {
			if strings.Contains(line, "probe order") {
				paths = append(paths, line)
			}
		}
		return strings.Join(paths, "\n")
	}
	before := planned()
	u.appendTo("c.csv", strings.Repeat("9999,1,1,2024-01-01 01:00:00\n", 20_000))
	if planned() == before {
		t.Fatalf("the growth does not change the plan of a new job:\n%s", before)
	}
	for _, column := range []string{"b.n * 2", "b.n + c.k"} {
		u.expectMentions(u.explainChange(fmt.Sprintf(query, column)),
			"keeps the state of MultiJoin", "reads no stream again")
	}
}
