package property

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/oracle"
)

// Whatever the order of FROM, and whether or not the joins run as one, an input loses its late rows just if a
// time bound mentions it, and the event times stay usable if every join has bounds.
func TestTheOrderOfJoinsCannotBeSeen(t *testing.T) {
	eachSeed(t, 25, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, slices.Repeat([]oracle.TableKind{oracle.Stream}, 3+int(seed%5)/4)...)
		g.Timed = true
		s, folder := newSession(t, varied(g)), t.TempDir()
		var inputs []oracle.Query
		for _, stored := range g.Tables {
			for range 14 {
				stored.Insert(g.Rand)
			}
			stored.Delay(g.Rand)
			s.run(declareFile(t, folder, stored))
			inputs = append(inputs, g.Scan(stored))
		}
		chain := g.Chain(inputs, false)
		rowsOf := func(input int) []oracle.Row {
			if chain.Bounded(input) {
				return g.Tables[input].OnTime()
			}
			return g.Tables[input].Rows
		}
		for _, order := range permutations(len(inputs)) {
			for _, way := range []string{"by cost", "two-way", "multi-way"} {
				chain.Hinted = way == "multi-way"
				query := chain.InOrder(order, rowsOf)
				s.run("RESET 'table.exec.disabled-operators'")
				if way == "two-way" {
					s.run("SET 'table.exec.disabled-operators' = 'MultiJoin'")
				}
				s.expect("the result "+way, answer(query), s.result(query.SQL))
				if chain.Timed() {
					s.checkEventTime(query, len(oracle.TableColumns)*(1+g.IntN(len(inputs)))-1)
				}
			}
		}
	})
}

// checkEventTime puts a window on a column. It would lose any row that came behind the join's watermark.
func (s *session) checkEventTime(query oracle.Query, column int) {
	counts := s.run(fmt.Sprintf(`WITH joined AS (%s) SELECT COUNT(*)
		FROM TUMBLE(TABLE joined, DESCRIPTOR(c%d), INTERVAL '1' SECOND) GROUP BY window_start, window_end`,
		query.SQL, column))
	want := table{}
	for _, count := range tableOf(columnOf(oracle.Lines(query.Columns, query.Answer()), column)) {
		want[fmt.Sprint(count)]++
	}
	s.expect("the rows in each window", want, s.apply(table{}, counts))
}

func columnOf(lines []string, column int) (values []string) {
	for _, line := range lines {
		values = append(values, strings.Split(line, ",")[column])
	}
	return values
}

func permutations(n int) (all [][]int) {
	if n == 0 {
		return [][]int{nil}
	}
	for _, shorter := range permutations(n - 1) {
		for place := range n {
			all = append(all, slices.Insert(slices.Clone(shorter), place, n-1))
		}
	}
	return all
}
