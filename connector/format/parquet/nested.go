package parquet

import (
	"fmt"
	"time"

	pq "github.com/parquet-go/parquet-go"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// nested is a group, a list or a map that is declared STRING, and so read as JSON text, or anything inside one.
type nested struct {
	column   *pq.Column
	children []*nested
	// cursors are those of the leaves below, of which the first tells this part's levels.
	cursors []*cursor
	// bare is set for a group that only wraps its one child, as lists do.
	bare bool
	// pairs is set for a map's repeated key and value.
	pairs bool
}

// cursor is the next of the entries that a leaf has taken.
type cursor struct {
	*leaf
	at int
}

func (p *projection) nested(column *pq.Column) (*nested, error) {
	n := &nested{column: column}
	if column.Leaf() {
		n.cursors = []*cursor{{leaf: p.leaf(column)}}
		return n, nil
	}
	for _, inner := range column.Columns() {
		child, err := p.nested(inner)
		if err != nil {
			return nil, err
		}
		n.children, n.cursors = append(n.children, child), append(n.cursors, child.cursors...)
	}
	if len(n.cursors) == 0 {
		return nil, fmt.Errorf("column %s is a group of no fields", column.Name())
	}
	if only := n.children[0]; len(n.children) == 1 && only.column.Repeated() {
		switch annotation(column).(type) {
		case *pqformat.ListType:
			// Old writers repeat the element itself, under one of these names.
			isElement := only.column.Name() == "array" || only.column.Name() == column.Name()+"_tuple"
			n.bare, only.bare = true, only.bare || len(only.children) == 1 && !isElement
		case *pqformat.MapType:
			n.bare, only.pairs = true, len(only.children) == 2
		}
	}
	return n, nil
}

func (n *nested) texts(of part, rows int, zone *time.Location) *vector.Vector {
	for _, c := range n.cursors {
		c.at = 0
	}
	v := vector.New(types.String, rows)
	_, least := of.slots()
	for range rows {
		// An empty or NULL collection above the part has one entry in each leaf.
		for _, c := range n.cursors {
			for least > 0 && c.takenDefinitions[c.at] < least {
				c.at++
			}
		}
		start := len(v.Data)
		if of.within == of.Column {
			v.Data = n.appendValue(v.Data, zone)
		} else {
			v.Data = n.appendField(v.Data, zone)
		}
		if string(v.Data[start:]) == "null" {
			v.Data = v.Data[:start]
			v.AppendNull()
		} else {
			v.EndBytes()
		}
	}
	return v
}

// appendField spells the part, whether it is absent, there once or repeated.
func (n *nested) appendField(dst []byte, zone *time.Location) []byte {
	first, brackets := n.cursors[0], "[]"
	if n.pairs {
		brackets = "{}"
	}
	if level := n.column.MaxDefinitionLevel(); level > 0 && int(first.takenDefinitions[first.at]) < level {
		for _, c := range n.cursors {
			c.at++
		}
		if n.column.Repeated() {
			return append(dst, brackets...)
		}
		return append(dst, "null"...)
	}
	if !n.column.Repeated() {
		return n.appendValue(dst, zone)
	}
	dst = n.appendValue(append(dst, brackets[0]), zone)
	repeats := byte(n.column.MaxRepetitionLevel())
	for first.at < len(first.takenRepetitions) && first.takenRepetitions[first.at] == repeats {
		dst = n.appendValue(append(dst, ','), zone)
	}
	return append(dst, brackets[1])
}

func (n *nested) appendValue(dst []byte, zone *time.Location) []byte {
	switch {
	case n.column.Leaf():
		c := n.cursors[0]
		c.at++
		return json.AppendScalar(dst, format.Spelling{Zone: zone, Portable: true}, &c.t, c.taken, c.at-1)
	case n.bare:
		return n.children[0].appendField(dst, zone)
	case n.pairs:
		key := n.children[0].appendField(nil, zone)
		if key[0] != '"' {
			key = text.AppendJSONString(nil, key)
		}
		return n.children[1].appendField(append(append(dst, key...), ':'), zone)
	}
	separator := byte('{')
	for _, child := range n.children {
		dst = text.AppendJSONString(append(dst, separator), []byte(child.column.Name()))
		dst, separator = child.appendField(append(dst, ':'), zone), ','
	}
	return append(dst, '}')
}
