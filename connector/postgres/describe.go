package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/connector/internal/pgtext"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// description is what PostgreSQL's catalog says of a table.
type description struct {
	OID uint32
	// Name is qualified and quoted.
	Name        string
	Partitioned bool
	Columns     []column
	PrimaryKey  []string
	// Leaves are the tables that hold the rows: the partitions, or else the table itself.
	Leaves []leaf
}

type column struct {
	Name   string
	Number int
	// TypeOID and Modifier are as the log gives them, so they may be a domain's.
	TypeOID   uint32
	Modifier  int32
	TypeName  string
	Base      pgtext.Type
	Generated bool
	Readable  bool
}

type leaf struct {
	OID    uint32
	Name   string
	Logged bool
	Rows   float64
	// Attached is set if the leaf was a table of its own first, and so may have brought rows with it.
	Attached bool
	// FullIdentity is set if the log has each old row whole. Otherwise it has the columns in Identity.
	FullIdentity bool
	Identity     []string
}

// describeQuery takes the name as it is written if there is such a table, and else in any letter case.
// Its step resolves one domain, or one array, so a column's last row has the type of its values.
const describeQuery = `
WITH RECURSIVE target AS (
  SELECT c.oid, format('%I.%I', nspname, relname) AS name, relkind
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE lower(nspname) = lower($1) AND lower(relname) = lower($2) AND relkind IN ('r', 'p')
  ORDER BY nspname = $1 DESC, relname = $2 DESC LIMIT 1
), step(attnum, depth, type, modifier, dimensions) AS (
  SELECT attnum, 0, atttypid, atttypmod, 0 FROM pg_attribute, target WHERE attrelid = target.oid
  UNION ALL
  SELECT s.attnum, depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
         CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END,
         dimensions + CASE typtype WHEN 'd' THEN 0 ELSE greatest(attndims, 1) END
  FROM step s JOIN pg_type t ON t.oid = s.type, target, pg_attribute a
  WHERE attrelid = target.oid AND a.attnum = s.attnum
    AND (typtype = 'd' OR typoutput = 'array_out'::regproc AND typdelim = ',')
), keys AS (
  SELECT indrelid, indisprimary, indisreplident, indimmediate,
         (SELECT json_agg(attname ORDER BY n) FROM unnest(indkey) WITH ORDINALITY k(attnum, n)
          JOIN pg_attribute a USING (attnum) WHERE attrelid = indrelid AND n <= indnkeyatts) AS names
  FROM pg_index
)
SELECT json_build_object(
  'OID', target.oid::int8, 'Name', name, 'Partitioned', target.relkind = 'p',
  'PrimaryKey', (SELECT names FROM keys WHERE indrelid = target.oid AND indisprimary),
  'Columns', (
    SELECT json_agg(json_build_object(
      'Name', attname, 'Number', a.attnum, 'TypeOID', atttypid::int8, 'Modifier', atttypmod,
      'TypeName', format_type(atttypid, atttypmod), 'Generated', attgenerated <> '',
      'Readable', has_column_privilege(attrelid, a.attnum, 'SELECT'),
      'Base', (SELECT json_build_object('OID', type::int8, 'Modifier', modifier, 'Dimensions', dimensions)
               FROM step WHERE step.attnum = a.attnum ORDER BY depth DESC LIMIT 1)) ORDER BY a.attnum)
    FROM pg_attribute a WHERE attrelid = target.oid AND a.attnum > 0 AND NOT attisdropped),
  'Leaves', (
    SELECT json_agg(json_build_object(
      'OID', c.oid::int8, 'Name', c.oid::regclass::text, 'Logged', relpersistence = 'p' AND c.relkind = 'r',
      'Rows', greatest(reltuples, 0), 'FullIdentity', relreplident = 'f',
      'Attached', EXISTS (SELECT FROM pg_inherits i, pg_type t
                          WHERE inhrelid = c.oid AND t.oid = reltype AND NOT i.xmin = t.xmin),
      'Identity', (SELECT names FROM keys WHERE indrelid = c.oid AND indimmediate AND
                   CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)) ORDER BY c.oid)
    FROM pg_class c
    WHERE c.relkind <> 'p' AND c.oid IN (SELECT target.oid UNION SELECT relid FROM pg_partition_tree(target.oid))))
FROM target`

func describe(ctx context.Context, admin session, t *table) (*description, error) {
	rows, err := admin.query(ctx, describeQuery, t.schema, t.name)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, missingTable(ctx, admin, t)
	}
	d := &description{}
	return d, json.Unmarshal([]byte(rows[0][0]), d)
}

func missingTable(ctx context.Context, admin session, t *table) error {
	rows, err := admin.query(ctx, `SELECT tablename FROM pg_tables WHERE schemaname = $1`, t.schema)
	if err != nil {
		return err
	}
	if nearest, ok := diag.Nearest(t.name, slices.Concat(rows...)); ok {
		return lasting("there is no table %s; did you mean '%s'?", t, nearest)
	}
	return lasting("there is no table %s; 'schema-name' and 'table-name' name one table, and take no pattern", t)
}

// column finds a column by its name as it is written, or else in any letter case.
func (d *description) column(name string) (column, bool) {
	at := slices.IndexFunc(d.Columns, func(c column) bool { return c.Name == name })
	if at < 0 {
		at = slices.IndexFunc(d.Columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
	}
	if at < 0 {
		return column{}, false
	}
	return d.Columns[at], true
}

// layout returns the columns that the log has, and the key by which it names a deleted row.
func (d *description) layout() (layout connector.Layout) {
	for _, c := range d.Columns {
		if !c.Generated {
			layout.Fields = append(layout.Fields, types.Field{Name: c.Name, Type: c.Base.Nearest()})
		}
	}
	key := d.PrimaryKey
	if len(d.Leaves) > 0 && len(d.Leaves[0].Identity) > 0 {
		key = d.Leaves[0].Identity
	}
	for _, name := range key {
		at := slices.IndexFunc(layout.Fields, func(f types.Field) bool { return f.Name == name })
		if at < 0 {
			return connector.Layout{Fields: layout.Fields}
		}
		layout.Key = append(layout.Key, at)
	}
	return layout
}

func (d *description) estimatedRows() (rows int64) {
	for _, l := range d.Leaves {
		rows += int64(l.Rows)
	}
	return rows
}

// wanted returns the columns that a request reads, once it is sure that all their changes can be followed.
func (d *description) wanted(request connector.ReadRequest, user string) ([]column, error) {
	var columns []column
	var key []string
	for _, i := range request.Wanted {
		field := request.Fields[i]
		c, found := d.column(field.Name)
		switch {
		case !found:
			return nil, lasting("%s has no column %s; if it was dropped, declare %s without it",
				d.Name, field.Name, request.Table)
		case c.Generated:
			return nil, lasting("column %s of %s is generated, so the log lacks it; declare it as %[1]s AS ...",
				c.Name, d.Name)
		case !c.Readable:
			return nil, lasting("the user may not read %s; run GRANT SELECT ON %[1]s TO %s", d.Name,
				pgtext.QuoteName(user))
		case field.Type.Kind != types.KindString && field.Type.IsNested() != (c.Base.Dimensions > 0):
			return nil, lasting("column %s of %s is %s, which cannot be read as %s; declare it as %s",
				c.Name, d.Name, c.TypeName, field.Type, c.Base.Nearest())
		}
		columns = append(columns, c)
		if slices.Contains(request.Key, i) {
			key = append(key, c.Name)
		}
	}
	for _, l := range d.Leaves {
		if err := l.check(request.Table, key); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// check makes sure that the log has a leaf's changes, and says which row each of them replaces.
func (l leaf) check(declared string, key []string) error {
	isIdentity := func(name string) bool { return slices.Contains(l.Identity, name) }
	switch {
	case !l.Logged:
		return lasting("the changes to %s are not in the log; run ALTER TABLE %[1]s SET LOGGED", l.Name)
	case l.FullIdentity || len(key) > 0 && all(key, isIdentity):
		return nil
	case len(l.Identity) == 0:
		// Publishing such a table would make PostgreSQL refuse its updates and deletes.
		return lasting("the log does not say which row of %s is updated or deleted; "+
			"run ALTER TABLE %[1]s REPLICA IDENTITY FULL, or give it a primary key", l.Name)
	default:
		return lasting("the log names a changed row of %s by (%s) alone; declare PRIMARY KEY (%[2]s) NOT ENFORCED "+
			"on %s, or run ALTER TABLE %[1]s REPLICA IDENTITY FULL", l.Name, strings.Join(l.Identity, ", "), declared)
	}
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// hasSameValues reports whether a column that now has some type still holds the values that it had. Changing
// a type may rewrite every value, and none of that is in the log. A text's greatest length may change.
func hasSameValues(was storedColumn, typeOID uint32, modifier int32) bool {
	isText := func(oid uint32) bool { return oid == pgtype.TextOID || oid == pgtype.VarcharOID }
	return was.Type == typeOID && was.Modifier == modifier || isText(was.Type) && isText(typeOID)
}
