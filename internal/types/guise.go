package types

// Guise tells apart those of PostgreSQL's types that are held as an INT, or as an ARRAY of integers. Equal and String
// ignore it, and it is not stored.
type Guise uint8

// The guises.
const (
	Undisguised Guise = iota
	// ObjectID is oid, the number of something in pg_catalog. It compares with a text literal.
	ObjectID
	// The next five are an ObjectID that is cast from, and shown as, the name of what it numbers.
	RegClass
	RegType
	RegNamespace
	RegRole
	RegProc
	// Vector is int2vector or oidvector: an array whose places start at 0, and which is shown as 1 2 3.
	Vector
)

// OID is PostgreSQL's oid.
var OID = Int.As(ObjectID)

// As returns the type in a guise.
func (t Type) As(guise Guise) Type {
	t.Guise = guise
	return t
}

// IsOID reports whether t numbers something in pg_catalog.
func (t Type) IsOID() bool { return t.Guise == ObjectID || t.IsShownByName() }

// IsShownByName reports whether t is regclass or the like.
func (t Type) IsShownByName() bool { return t.Guise >= RegClass && t.Guise <= RegProc }
