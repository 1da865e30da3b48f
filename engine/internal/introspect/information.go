package introspect

import (
	"maps"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/types"
)

// Each method here that takes add lists the rows of the table of information_schema that it is named for. Unlike
// PostgreSQL's, they have the materialized views.

func yesOrNo(truth bool) string { return choose(truth, "YES", "NO") }

func (d *Description) schemata(add func(row)) {
	for _, name := range slices.Sorted(maps.Keys(d.namespaces())) {
		add(row{"catalog_name": d.catalogName(), "schema_name": name, "schema_owner": Owner})
	}
}

// ofTable adds the columns that name a table to a row.
func (d *Description) ofTable(r *relation, values row) row {
	values["table_catalog"], values["table_schema"], values["table_name"] = d.catalogName(), r.schema, r.name
	return values
}

// ofConstraint adds the columns that name a constraint and its table to a row.
func (d *Description) ofConstraint(r *relation, values row) row {
	values["constraint_catalog"], values["constraint_schema"] = d.catalogName(), r.schema
	values["constraint_name"] = r.name
	return d.ofTable(r.index.table, values)
}

var tableTypes = map[string]string{tableKind: "BASE TABLE", viewKind: "VIEW", materializedViewKind: "MATERIALIZED VIEW"}

func (d *Description) tables(add func(row)) {
	for _, r := range d.relations() {
		if r.kind != indexKind {
			add(d.ofTable(r, row{
				"table_type":         choose(r.temporary && r.kind == tableKind, "LOCAL TEMPORARY", tableTypes[r.kind]),
				"is_insertable_into": yesOrNo(r.isWritable()), "is_typed": "NO",
			}))
		}
	}
}

func (d *Description) views(add func(row)) {
	for _, r := range slices.Concat(d.ofKind(viewKind), d.ofKind(materializedViewKind)) {
		add(d.ofTable(r, row{
			"view_definition": when(r.query != "", r.query), "check_option": "NONE", "is_updatable": "NO",
			"is_insertable_into": "NO", "is_trigger_updatable": "NO", "is_trigger_deletable": "NO",
			"is_trigger_insertable_into": "NO",
		}))
	}
}

func (d *Description) columns(add func(row)) {
	for _, r := range d.relations() {
		if r.kind == indexKind {
			continue
		}
		for i, c := range r.columns {
			t := describeType(pgtypes.Of(c.Type))
			values := d.ofTable(r, row{
				"column_name": c.Name, "ordinal_position": i + 1, "dtd_identifier": strconv.Itoa(i + 1),
				"data_type":   choose(t.element != 0, "ARRAY", pgtypes.Format(t.oid, -1)),
				"udt_catalog": d.catalogName(), "udt_schema": catalogSchema, "udt_name": t.name,
				"is_nullable": yesOrNo(!c.notNull), "column_default": when(c.formula != "" && !c.computed, c.formula),
				"is_generated":          choose(c.computed, "ALWAYS", "NEVER"),
				"generation_expression": when(c.computed, c.formula),
				"is_updatable":          yesOrNo(r.isWritable()), "is_self_referencing": "NO", "is_identity": "NO",
				"identity_cycle": "NO",
			})
			maps.Copy(values, sizesOf(t, c.Type))
			add(values)
		}
	}
}

// sizesOf gives the columns of information_schema.columns that hold a type's precision and the like.
func sizesOf(sent describedType, t types.Type) row {
	switch sent.oid {
	case pgtypes.Int2, pgtypes.Int4, pgtypes.Int8:
		return row{"numeric_precision": 8 * sent.size, "numeric_precision_radix": 2, "numeric_scale": 0}
	case pgtypes.Float4, pgtypes.Float8:
		return row{"numeric_precision": choose(sent.oid == pgtypes.Float4, 24, 53), "numeric_precision_radix": 2}
	case pgtypes.Numeric:
		return row{"numeric_precision": t.Precision, "numeric_precision_radix": 10, "numeric_scale": t.Scale}
	case pgtypes.Date, pgtypes.Time, pgtypes.Timestamp, pgtypes.Timestamptz:
		return row{"datetime_precision": t.Precision}
	case pgtypes.Interval:
		return row{"datetime_precision": types.MaxTimePrecision}
	case pgtypes.Text:
		return row{"character_octet_length": 1 << 30}
	default:
		return nil
	}
}

func (d *Description) tableConstraints(add func(row)) {
	for _, r := range d.constraints() {
		add(d.ofConstraint(r, row{
			"constraint_type": r.index.constraint, "is_deferrable": "NO", "initially_deferred": "NO",
			"enforced": yesOrNo(r.index.enforced), "nulls_distinct": when(r.index.constraint == uniqueKey, "YES"),
		}))
	}
}

func (d *Description) keyColumnUsage(add func(row)) {
	for _, r := range d.constraints() {
		for i, c := range r.columns {
			add(d.ofConstraint(r, row{"column_name": c.Name, "ordinal_position": i + 1}))
		}
	}
}

func (d *Description) constraintColumnUsage(add func(row)) {
	for _, r := range d.constraints() {
		for _, c := range r.columns {
			add(d.ofConstraint(r, row{"column_name": c.Name}))
		}
	}
}
