package ast

import "github.com/streamsql/streamsql/internal/types"

// Alter is ALTER TABLE, ALTER STREAM or ALTER VIEW. It has exactly one of NewName, Changes and As.
type Alter struct {
	Source
	Kind     ObjectKind
	Name     Ident
	IfExists bool
	NewName  Ident
	// Changes apply in order.
	Changes []Alteration
	// As has the Query and the QueryText of ALTER VIEW .. AS.
	As *CreateView
}

// Alteration is one change to a table's declaration: one of the structs below.
type Alteration interface{ isAlteration() }

// PutColumn is ADD or, with Modify, MODIFY. Without First or After, a new column comes last.
type PutColumn struct {
	Column      ColumnDef
	Modify      bool
	IfNotExists bool
	First       bool
	After       Ident
}

// DropColumn is DROP [COLUMN].
type DropColumn struct {
	Column   Ident
	IfExists bool
}

// RenameColumn is RENAME [COLUMN] .. TO.
type RenameColumn struct{ Column, To Ident }

// SetType is ALTER COLUMN .. TYPE. Using, unless nil, computes the new value from the old row.
type SetType struct {
	Column Ident
	Type   types.Type
	Using  Expr
}

// SetDefault is ALTER COLUMN .. SET DEFAULT, or with no Formula DROP DEFAULT.
type SetDefault struct {
	Column  Ident
	Default Expr
	Formula string
}

// SetNotNull is ALTER COLUMN .. SET NOT NULL or DROP NOT NULL.
type SetNotNull struct {
	Column  Ident
	NotNull bool
}

// PutKey is ADD, MODIFY or, with a nil Key, DROP PRIMARY KEY.
type PutKey struct {
	Key    *PrimaryKey
	Modify bool
}

// PutWatermark is ADD, MODIFY or, with a nil Watermark, DROP WATERMARK.
type PutWatermark struct {
	Watermark *Watermark
	Modify    bool
}

// AddUnique is ADD [CONSTRAINT Name] UNIQUE.
type AddUnique struct {
	Name    Ident
	Columns []Ident
}

// DropConstraint names the primary key or a unique index.
type DropConstraint struct {
	Name     Ident
	IfExists bool
}

// PutOptions is SET (..) or RESET (..).
type PutOptions struct {
	Set   []Option
	Reset []string
}

func (PutColumn) isAlteration()      {}
func (DropColumn) isAlteration()     {}
func (RenameColumn) isAlteration()   {}
func (SetType) isAlteration()        {}
func (SetDefault) isAlteration()     {}
func (SetNotNull) isAlteration()     {}
func (PutKey) isAlteration()         {}
func (PutWatermark) isAlteration()   {}
func (AddUnique) isAlteration()      {}
func (DropConstraint) isAlteration() {}
func (PutOptions) isAlteration()     {}
