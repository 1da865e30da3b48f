package planner

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// Sizes are the statistics that a plan was chosen by, as plain data that can be stored with it. The key is a
// digest of each table's name, because the name of a file in FROM may hold a password.
type Sizes map[string]*TableSize

// TableSize is what the planner was told of one table.
type TableSize struct {
	Rows, RowBytes float64
	Distinct       []float64
	// Sampled says that the table describes its fields on request, and Fields has those that were asked for.
	Sampled bool
	Fields  []FieldSize
}

// FieldSize is the connector.Values of a field. Its Bounds are as vector.AppendRow encodes them.
type FieldSize struct {
	Name     string
	Type     string
	Distinct float64
	Bounds   [][]byte
}

// sizer returns the function that sizes tables for a plan, and notes there what it has said.
func (p *Planner) sizer(planned *Plan) func(*schema.Table) connector.Statistics {
	planned.Sizes = Sizes{}
	return func(table *schema.Table) connector.Statistics {
		present := sync.OnceValue(func() (statistics connector.Statistics) {
			if p.Statistics != nil {
				statistics = p.Statistics(table)
			}
			return statistics
		})
		key := fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.ToLower(table.Name))))
		size := p.known[key]
		if size == nil {
			now := present()
			size = &TableSize{Rows: now.Rows, RowBytes: now.RowBytes, Distinct: now.Distinct}
			size.Sampled = now.Values != nil
		}
		planned.Sizes[key] = size
		statistics := connector.Statistics{Rows: size.Rows, RowBytes: size.RowBytes, Distinct: size.Distinct}
		if size.Sampled {
			statistics.Values = func(field int) connector.Values { return size.valuesOf(table, field, present) }
		}
		return statistics
	}
}

// valuesOf describes a field as it was noted, or else notes it as it is at present.
func (s *TableSize) valuesOf(table *schema.Table, place int, present func() connector.Statistics) connector.Values {
	field := table.Layout().Fields[place]
	isField := func(f FieldSize) bool { return f.Name == field.Name && f.Type == field.Type.String() }
	if i := slices.IndexFunc(s.Fields, isField); i >= 0 {
		values := connector.Values{Distinct: s.Fields[i].Distinct}
		if len(s.Fields[i].Bounds) > 0 {
			values.Bounds = vector.New(field.Type, 0)
		}
		for _, bound := range s.Fields[i].Bounds {
			vector.DecodeRow([]*vector.Vector{values.Bounds}, bound)
		}
		return values
	}
	if present().Values == nil {
		return connector.Values{}
	}
	values := present().Values(place)
	noted := FieldSize{Name: field.Name, Type: field.Type.String(), Distinct: values.Distinct}
	for row := 0; values.Bounds != nil && row < values.Bounds.Len(); row++ {
		noted.Bounds = append(noted.Bounds, vector.AppendRow(nil, []*vector.Vector{values.Bounds}, row))
	}
	s.Fields = append(s.Fields, noted)
	return values
}
