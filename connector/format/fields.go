package format

import (
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/types"
)

// rowShape holds the shapes of a ROW's fields.
type rowShape struct {
	// names has each spelling of each field's name, in the order first seen.
	names  []string
	fields map[string]*fieldShape
	// groups finds, by the name in lower case, what the spellings of one name share.
	groups map[string]*spellings
	// objects counts the calls of SeeObject.
	objects int
}

type fieldShape struct {
	Shape
	group *spellings
}

// spellings stands for the names that differ only in letter case. They are one field, unless distinct is set
// because one object has held two of them.
type spellings struct {
	distinct bool
	// last is the spelling that Member gave last, and object is the number of the object that held it.
	last   *fieldShape
	object int
}

// Field returns the shape of a ROW's field, adding it if it is new.
func (s *Shape) Field(name string) *Shape { return &s.field(name).Shape }

// Member is Field for a key of the object that SeeObject noted last.
func (s *Shape) Member(name string) *Shape {
	field := s.field(name)
	group := field.group
	if group.object == s.objects && group.last != field {
		group.distinct = true
	}
	group.last, group.object = field, s.objects
	return &field.Shape
}

func (s *rowShape) field(name string) *fieldShape {
	if field, ok := s.fields[name]; ok {
		return field
	}
	if len(s.names) > MaxColumns {
		return &fieldShape{group: &spellings{}}
	}
	if s.fields == nil {
		s.fields, s.groups = map[string]*fieldShape{}, map[string]*spellings{}
	}
	name = strings.Clone(name)
	lower := strings.ToLower(name)
	if s.groups[lower] == nil {
		s.groups[lower] = &spellings{}
	}
	s.names = append(s.names, name)
	s.fields[name] = &fieldShape{group: s.groups[lower]}
	return s.fields[name]
}

// Merge notes all that another shape has seen.
func (s *Shape) Merge(other *Shape) {
	s.seen |= other.seen
	s.SeeFault(other.fault)
	s.whole, s.scale = max(s.whole, other.whole), max(s.scale, other.scale)
	if other.elements != nil {
		s.SeeArray().Merge(other.elements)
	}
	for _, name := range other.names {
		to, from := s.field(name), other.fields[name]
		to.Merge(&from.Shape)
		to.group.distinct = to.group.distinct || from.group.distinct
	}
}

// Fields returns a ROW's fields in the order first seen: at most one more than MaxColumns. Names ignore
// case, so of the keys t and T of one object the second becomes T_1. Its number is higher than any other
// that follows that name, which is how a reader finds it.
func (s *Shape) Fields() []types.Field {
	highest := map[string]int{}
	for _, name := range s.names {
		base, number := CutNumber(strings.ToLower(name))
		highest[base] = max(highest[base], number)
	}
	var names []string
	var shapes []*Shape
	first := map[*spellings]*Shape{}
	for _, name := range s.names {
		field := s.fields[name]
		shape := &Shape{}
		switch {
		case first[field.group] == nil:
			first[field.group] = shape
		case field.group.distinct:
			lower := strings.ToLower(name)
			highest[lower]++
			name += "_" + strconv.Itoa(highest[lower])
		default:
			first[field.group].Merge(&field.Shape)
			continue
		}
		shape.Merge(&field.Shape)
		names, shapes = append(names, name), append(shapes, shape)
	}
	fields := make([]types.Field, len(names))
	for i, name := range names {
		fields[i] = types.Field{Name: name, Type: shapes[i].Type()}
	}
	return fields
}

// CutNumber splits a name such as T_1 into T and 1. Any other name has the number 0.
func CutNumber(name string) (base string, number int) {
	at := strings.LastIndexByte(name, '_')
	suffix, err := strconv.ParseUint(name[at+1:], 10, 31)
	if at < 0 || err != nil {
		return name, 0
	}
	return name[:at], int(suffix)
}
