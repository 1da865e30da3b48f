package expr

import (
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// sortKey takes three arguments for each key: its value, whether it descends, and whether NULL is highest.
const sortKey = "SORT KEY"

func init() {
	define(map[string]function{sortKey: {seesNulls: true, kernel: each(func(r *row) error {
		data := r.out.Data
		for k := 0; k < len(r.args); k += 3 {
			v, i := r.at(k)
			order := vector.Order{Descending: r.int(k+1) != 0, NullsHigh: r.int(k+2) != 0}
			data = vector.AppendOrderedKey(data, []*vector.Vector{v}, []vector.Order{order}, i)
		}
		return r.putData(data)
	})}})
}

// SortKey returns BYTES that sort as some values do, each in its direction.
func SortKey(values []Expr, orders []vector.Order) Expr {
	c := &Call{Name: sortKey, Of: types.Bytes}
	for i, value := range values {
		c.Args = append(c.Args, value, Bool(orders[i].Descending), Bool(orders[i].NullsHigh))
	}
	return c
}

func (s *speller) sortKey(c *Call) {
	s.WriteString("ORDER BY ")
	for k := 0; k < len(c.Args); k += 3 {
		if k > 0 {
			s.WriteString(", ")
		}
		s.spell(c.Args[k], 0)
		descending, _ := known(c.Args[k+1])
		nullsHigh, _ := known(c.Args[k+2])
		s.WriteString([2][2]string{{"", " NULLS LAST"}, {" DESC", " DESC NULLS FIRST"}}[descending.Int][nullsHigh.Int])
	}
}
