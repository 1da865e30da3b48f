package types

import "slices"

// Array returns ARRAY<element>.
func Array(element Type) Type {
	return Type{Kind: KindArray, Fields: []Field{{Name: "element", Type: element}}}
}

// Map returns MAP<key, value>.
func Map(key, value Type) Type {
	return Type{Kind: KindMap, Fields: []Field{{Name: "key", Type: key}, {Name: "value", Type: value}}}
}

// Multiset returns MULTISET<element>, which is held as a map from each element to how often it occurs.
func Multiset(element Type) Type {
	return Type{Kind: KindMultiset, Fields: []Field{{Name: "element", Type: element}, {Name: "count", Type: Int}}}
}

// IsCollection reports whether t is an ARRAY, a MAP or a MULTISET.
func (t Type) IsCollection() bool { return t.Kind == KindArray || t.IsKeyed() }

// IsKeyed reports whether t is a MAP or a MULTISET.
func (t Type) IsKeyed() bool { return t.Kind == KindMap || t.Kind == KindMultiset }

// IsNested reports whether t is a ROW or a collection.
func (t Type) IsNested() bool { return t.Kind == KindRow || t.IsCollection() }

// Element returns the type of the elements of an ARRAY or a MULTISET, or of the keys of a MAP.
func (t Type) Element() Type { return t.Fields[0].Type }

// Mapped returns the type of the values of a MAP, or of the counts of a MULTISET.
func (t Type) Mapped() Type { return t.Fields[1].Type }

// Holds reports whether t, or any type within it, passes a test.
func (t Type) Holds(test func(Type) bool) bool {
	return test(t) || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Holds(test) })
}
