package why

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

func TestAJoinThatMatchesLittleSaysSo(t *testing.T) {
	const rows, interval = 1000, "SELECT o.id FROM o JOIN s" + within + "ON o.k = s.k"
	key := func(id int) string { return fmt.Sprint("k", id) }
	inStep := func(id int) [3]any { return [3]any{id, key(id), id} }
	anHourLater := func(id int) [3]any { return [3]any{id, key(id), id + 3605} }
	onlyEvery := func(n int) func(int) [3]any {
		return func(id int) [3]any {
			if id%n == n-1 {
				return inStep(id)
			}
			return [3]any{id, key(id + rows), id}
		}
	}
	for name, c := range map[string]struct {
		shipment      func(id int) [3]any
		query, notice string
	}{
		"time zone": {anHourLater, interval,
			"the join of o and s matched 0 of 1,000 rows: the keys meet, but about 3,600 s apart: " +
				"is one side in another time zone?"},
		"batch":       {anHourLater, "SET 'execution.runtime-mode' = 'batch';" + interval, "about 3,600 s apart"},
		"outer":       {anHourLater, strings.Replace(interval, "JOIN", "LEFT JOIN", 1), "about 3,600 s apart"},
		"tight bound": {func(id int) [3]any { return [3]any{id, key(id), id + 90} }, interval, "90 s apart, which is"},
		"case":        {func(id int) [3]any { return [3]any{id, fmt.Sprint("K", id), id} }, interval, "differ in case"},
		"residual":    {inStep, interval + " AND o.id <> s.id", "o.id <> s.id is not true"},
		"few keys":    {onlyEvery(200), interval, "matched 5 of 1,000 rows: the keys do not meet"},
		"multi-way": {anHourLater, "SELECT /*+ MULTI_JOIN(o, s, p) */ o.id FROM o JOIN o p" + within +
			"ON o.id = p.id JOIN s" + within + "ON o.k = s.k", "about 3,600 s apart"},
		"enough keys": {onlyEvery(50), interval, ""},
		"all":         {inStep, interval, ""},
		"anti":        {onlyEvery(2000), "SELECT id FROM o WHERE NOT EXISTS (SELECT 1 FROM s WHERE s.k = o.k)", ""},
		"selective":   {inStep, interval + " WHERE s.id = 500", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var orders, shipments [][3]any
			for id := range rows {
				orders, shipments = append(orders, inStep(id)), append(shipments, c.shipment(id))
			}
			folder := t.TempDir()
			db := harness.Open(t, "", declare(t, folder, "o", "", orders...)+declare(t, folder, "s", "", shipments...))
			db.Run(c.query)
			said := db.Warnings()
			if !strings.Contains(said, c.notice) || strings.Count(said, "\n") != min(len(c.notice), 1) {
				t.Errorf("got %q, want %q", said, c.notice)
			}
		})
	}
}
