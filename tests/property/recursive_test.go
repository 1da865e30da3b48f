package property

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/plan"
)

// The pairs that a recursion finds in a random graph are those that a search from each node does.
func TestRecursionAgreesWithASearch(t *testing.T) {
	t.Parallel()
	const nodes, edges = 30, 40
	for seed, algorithm := range plan.BoundedAlgorithms {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		next := map[int][]int{}
		var given, reached []string
		for range edges {
			from, to := random.IntN(nodes), random.IntN(nodes)
			next[from], given = append(next[from], to), append(given, fmt.Sprintf("(%d, %d)", from, to))
		}
		for start := range nodes {
			seen := map[int]bool{}
			for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
				for _, to := range next[queue[0]] {
					if !seen[to] {
						seen[to], queue = true, append(queue, to)
						reached = append(reached, fmt.Sprintf("(%d, %d)", start, to))
					}
				}
			}
		}
		s := newSession(t, tinyMemory)
		got := s.run(fmt.Sprintf(`CREATE TABLE e (a INT, b INT); CREATE INDEX by_a ON e (a); INSERT INTO e VALUES %s;
			SET 'join.algorithm' = '%s';
			WITH RECURSIVE r (a, b) AS (TABLE e UNION SELECT r.a, e.b FROM r JOIN e ON r.b = e.a) TABLE r`,
			strings.Join(given, ", "), algorithm))
		s.expect("the pairs", s.apply(table{}, s.run("VALUES "+strings.Join(reached, ", "))), s.apply(table{}, got))
	}
}

func TestRecursionSpills(t *testing.T) {
	t.Parallel()
	script := declareLarge(t) + `SET 'execution.runtime-mode' = 'batch';
		WITH RECURSIVE r (k, s, depth) AS (
			SELECT k, s, 0 FROM a
			UNION SELECT b.k, b.s, depth + 1 FROM r JOIN b ON r.k = b.id WHERE depth < 3)
		TABLE r`
	roomy, cramped := newSession(t, oneWorker), newSession(t, tinyMemory)
	cramped.expect("the result", roomy.apply(table{}, roomy.run(script)), cramped.apply(table{}, cramped.run(script)))
}
