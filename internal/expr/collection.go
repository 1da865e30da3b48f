package expr

import (
	"fmt"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// The constructors of collections, and the subscript.
const (
	Array    = "ARRAY"
	Map      = "MAP" // key, value, key, value, ...
	Multiset = "MULTISET"
	Item     = "ITEM" // a collection, and a place from 1 or a key
)

// maxCollectionBytes bounds one collection that a function makes.
const maxCollectionBytes = 64 << 20

func init() {
	define(map[string]function{
		Array:    {resolve: resolveConstructor, kernel: makeArrays, seesNulls: true},
		Map:      {resolve: resolveConstructor, kernel: each(makeMap), seesNulls: true},
		Multiset: {resolve: resolveConstructor, kernel: each(makeMultiset), seesNulls: true},
		Item:     {resolve: matching("value, value", resolveItem), kernel: readItem},

		"CARDINALITY": plain(types.Int, "collection", cardinality),
		"ELEMENT":     {resolve: matching("array", ofElement), kernel: each(onlyElement), canFail: always},

		"MAP_KEYS":        mapPart(func(t types.Type) types.Type { return t.Element() }, mapKeys),
		"MAP_VALUES":      mapPart(func(t types.Type) types.Type { return t.Mapped() }, mapValues),
		"MAP_ENTRIES":     mapPart(func(t types.Type) types.Type { return types.Row(t.Fields...) }, mapEntries),
		"MAP_UNION":       {resolve: matching("map...", resolveAlternatives), kernel: each(concatenate)},
		"MAP_FROM_ARRAYS": {resolve: matching("array, array", resolveZip), kernel: each(zip), canFail: always},
	})
}

// entries is one collection: a range of its vector's children.
type entries struct {
	children []*vector.Vector
	from, to int
}

func (r *row) entries(k int) entries {
	v, i := r.at(k)
	from, to := v.Entries(i)
	return entries{children: v.Fields, from: from, to: to}
}

func (e entries) len() int { return e.to - e.from }

// elements are those of an ARRAY or a MULTISET, or the keys of a MAP.
func (e entries) elements() *vector.Vector { return e.children[0] }

// addEntries adds entries from to to-1 to the collection that is being made.
func (r *row) addEntries(e entries, from, to int) {
	for f, child := range r.out.Fields {
		child.AppendRange(e.children[f], from, to)
	}
}

// addArg adds argument k to one child of the collection that is being made.
func (r *row) addArg(child, k int) {
	v, i := r.at(k)
	r.out.Fields[child].AppendRange(v, i, i+1)
}

// putList ends the collection that is being made. The entries of a MAP may be in any order.
func (r *row) putList() error {
	r.out.EndList()
	if r.out.RangeBytes(r.i, r.i+1) > maxCollectionBytes {
		return diag.LimitExceeded.Wrap(
			fmt.Errorf("%s would be larger than the limit of %d MiB", r.spell(), maxCollectionBytes>>20))
	}
	return nil
}

func (r *row) putElement(e entries, at int) error {
	r.out.AppendRange(e.elements(), at, at+1)
	return nil
}

func ofElement(c *Call) (Expr, error) { return typed(c, c.Args[0].Type().Element()) }

// resolveConstructor gives the elements one type or, for a MAP, the keys one and the values another.
func resolveConstructor(c *Call) (Expr, error) {
	parts := make([]types.Type, 1+bit(c.Name == Map))
	if len(c.Args)%len(parts) != 0 {
		return nil, diag.Errorf(0, "the last key of this MAP has no value").WithHint("write MAP['a', 1, 'b', 2]")
	}
	for part := range parts {
		var alike []Expr
		for k := part; k < len(c.Args); k += len(parts) {
			alike = append(alike, c.Args[k])
		}
		var err error
		parts[part], err = unify(c, alike)
		if err != nil {
			return nil, err
		}
		for n, arg := range alike {
			c.Args[part+n*len(parts)] = arg
		}
	}
	switch c.Name {
	case Array:
		return typed(c, types.Array(parts[0]))
	case Map:
		return typed(c, types.Map(parts[0], parts[1]))
	default:
		return typed(c, types.Multiset(parts[0]))
	}
}

func makeArrays(c *Call, _ Env) (kernel, error) {
	return func(in *input) (*vector.Vector, error) { return interleave(vector.New(c.Of.Element(), 0), in), nil }, nil
}

// interleave lays the arguments end to end in all, and takes the elements from there in one pass.
func interleave(all *vector.Vector, in *input) *vector.Vector {
	width := len(in.args)
	offsets, places := make([]uint32, in.n+1), make([]int32, in.n*width)
	for k, arg := range in.args {
		first := all.Len()
		all.AppendRange(arg.Vector, 0, arg.Len())
		for i := range in.n {
			places[i*width+k] = int32(first + i&arg.mask)
		}
	}
	for i := range offsets {
		offsets[i] = uint32(i * width)
	}
	return vector.NewList(offsets, nil, all.Take(places))
}

func makeMap(r *row) error {
	for k := range r.args {
		r.addArg(k%2, k)
	}
	return r.putList()
}

func makeMultiset(r *row) error {
	for k := range r.args {
		r.addArg(0, k)
		r.out.Fields[1].AppendInt(1)
	}
	return r.putList()
}

func resolveItem(c *Call) (Expr, error) {
	switch t := c.Args[0].Type(); {
	case t.Kind == types.KindRow:
		return resolveRowItem(c)
	case t.IsKeyed():
		if err := matchElement(c); err != nil {
			return nil, err
		}
		return typed(c, t.Mapped())
	case t.Kind != types.KindArray && t.Kind != types.KindNull:
		return nil, diag.Errorf(0, "%s takes no [ ]: it is %s, not an ARRAY or a MAP", String(c.Args[0]), t).
			WithHint("JSON in a STRING is read with JSON_VALUE(text, '$[0]')")
	case match(c, "array, integer") != nil:
		return nil, diag.Errorf(0, "the place in an ARRAY must be an integer, not %s", c.Args[1].Type())
	}
	if FirstPlace(c.Args[0].Type()) == 0 {
		one := &Literal{Value: types.Value{Int: 1}, Of: c.Args[1].Type()}
		c.Args[1] = &Call{Name: Add, Args: []Expr{c.Args[1], one}, Of: one.Of}
	} else if place, ok := known(c.Args[1]); ok && place.Int < 1 {
		return nil, diag.Errorf(0, "an ARRAY has no element %d", place.Int).
			WithHint("the first is [1], and the last is [CARDINALITY(array)]")
	}
	return ofElement(c)
}

// matchElement converts a collection and the second argument, until that has the type of its elements or keys.
func matchElement(c *Call) error {
	collection := c.Args[0].Type()
	pair := []Expr{&Column{Of: collection.Element()}, c.Args[1]}
	readAsFloats(pair)
	element, err := unify(c, pair)
	if err != nil {
		return err
	}
	collection.Fields = slices.Clone(collection.Fields)
	collection.Fields[0].Type, c.Args[1] = element, pair[1]
	c.Args[0], err = NewCast(c.Args[0], collection, false)
	return err
}

func readItem(c *Call, _ Env) (kernel, error) {
	find := findPlace
	if c.Args[0].Type().IsKeyed() {
		find = findKey
	}
	return func(in *input) (*vector.Vector, error) {
		lists, sought, found := in.args[0], in.args[1], make([]int32, in.n)
		for i := range found {
			found[i] = vector.NullRow
			if !in.skips(i) {
				from, to := lists.Entries(i & lists.mask)
				found[i] = find(entries{children: lists.Fields, from: from, to: to}, sought.Vector, i&sought.mask)
			}
		}
		return lists.Fields[len(lists.Fields)-1].Take(found), nil
	}, nil
}

func findPlace(e entries, places *vector.Vector, i int) int32 {
	if place := places.Ints[i]; place >= 1 && place <= int64(e.len()) {
		return int32(e.from) + int32(place-1)
	}
	return vector.NullRow
}

func findKey(e entries, keys *vector.Vector, i int) int32 {
	n, found := sort.Find(e.len(), func(n int) int { return vector.Compare(keys, i, e.elements(), e.from+n) })
	if !found {
		return vector.NullRow
	}
	return int32(e.from + n)
}

// cardinality counts an element of a MULTISET as often as it occurs.
func cardinality(r *row) error {
	e := r.entries(0)
	if r.call.Args[0].Type().Kind != types.KindMultiset {
		return r.putInt(int64(e.len()))
	}
	var total int64
	for _, count := range e.children[1].Ints[e.from:e.to] {
		total += count
	}
	return r.putChecked(total, true)
}

func onlyElement(r *row) error {
	switch e := r.entries(0); e.len() {
	case 0:
		return r.putNull()
	case 1:
		return r.putElement(e, e.from)
	default:
		return diag.CardinalityViolation.Wrap(
			fmt.Errorf("%s has more than one element to choose from; array[1] gives the first", r.spell()))
	}
}

// mapPart defines a function that gives an ARRAY with an element for each entry of a MAP. It copies nothing.
func mapPart(element func(types.Type) types.Type, elements func(maps *vector.Vector) *vector.Vector) function {
	return function{
		resolve: matching("map", func(c *Call) (Expr, error) {
			return typed(c, types.Array(element(c.Args[0].Type())))
		}),
		kernel: fixed(func(in *input) (*vector.Vector, error) {
			maps := in.args[0].expand(in.n)
			return vector.NewList(maps.Offsets, maps.Nulls, elements(maps)), nil
		}),
	}
}

func mapKeys(maps *vector.Vector) *vector.Vector   { return maps.Fields[0] }
func mapValues(maps *vector.Vector) *vector.Vector { return maps.Fields[1] }

func mapEntries(maps *vector.Vector) *vector.Vector {
	return &vector.Vector{Storage: types.StoreRow, Nulls: make([]bool, maps.Fields[0].Len()), Fields: maps.Fields}
}

// concatenate gives the entries of all the arguments, in order.
func concatenate(r *row) error {
	for k := range r.args {
		e := r.entries(k)
		r.addEntries(e, e.from, e.to)
	}
	return r.putList()
}

func resolveZip(c *Call) (Expr, error) {
	return typed(c, types.Map(c.Args[0].Type().Element(), c.Args[1].Type().Element()))
}

func zip(r *row) error {
	keys, values := r.entries(0), r.entries(1)
	if keys.len() != values.len() {
		return diag.InvalidParameter.Wrap(
			fmt.Errorf("%s has %d keys but %d values", r.spell(), keys.len(), values.len()))
	}
	r.out.Fields[0].AppendRange(keys.elements(), keys.from, keys.to)
	r.out.Fields[1].AppendRange(values.elements(), values.from, values.to)
	return r.putList()
}

// Constructor returns the call that makes a literal collection, which is not NULL.
func (l *Literal) Constructor() *Call {
	c := &Call{Name: l.Of.Kind.String(), Of: l.Of}
	for at, part := range l.Value.Fields {
		if f := at % len(l.Of.Fields); c.Name == Multiset && f == 1 {
			c.Args = append(c.Args, slices.Repeat(c.Args[len(c.Args)-1:], int(part.Int)-1)...)
		} else {
			c.Args = append(c.Args, &Literal{Value: part, Of: l.Of.Fields[f].Type})
		}
	}
	return c
}
