package introspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/pgsettings"
	"github.com/streamsql/streamsql/internal/pgtypes"
)

// Each method here lists the rows of the table of pg_catalog that it is named for.

func (d *Description) pgNamespace(add func(row)) {
	oids := d.namespaces()
	for _, name := range slices.Sorted(maps.Keys(oids)) {
		add(row{"oid": oids[name], "nspname": name, "nspowner": ownerOID})
	}
}

func (d *Description) pgClass(add func(row)) {
	for _, r := range d.relations() {
		values := row{
			"oid": r.oid, "relname": r.name, "relnamespace": r.namespace, "relowner": ownerOID, "relkind": r.kind,
			"relhasindex": len(r.indexes) > 0, "relpersistence": choose(r.temporary, "t", "p"),
			"relnatts": len(r.columns), "relispopulated": true, "reltuples": -1.0,
			"relreplident": choose(r.kind == tableKind || r.kind == materializedViewKind, "d", "n"),
		}
		counted := r
		switch {
		case r.kind == indexKind:
			values["relam"], counted = btreeOID, r.index.table
		case r.isStored():
			values["relam"] = heapOID
		}
		if counted.isStored() {
			rows, known := d.session.RowCount(counted.object.ID)
			values["reltuples"] = choose(known, float64(rows), -1)
		}
		add(values)
	}
}

func (d *Description) pgAttribute(add func(row)) {
	for _, r := range d.relations() {
		for i, c := range r.columns {
			t := describeType(pgtypes.Of(c.Type))
			add(row{
				"attrelid": r.oid, "attname": c.Name, "attnum": i + 1, "atttypid": t.oid, "attlen": t.size,
				"atttypmod": int(pgtypes.Modifier(c.Type)), "attndims": choose(t.element != 0, 1, 0),
				"attbyval": t.byValue(), "attalign": t.alignment(), "attstorage": t.storage(),
				"attcollation": t.collation, "attnotnull": c.notNull, "atthasdef": c.formula != "",
				"attgenerated": choose(c.computed, "s", ""), "attislocal": true, "attstattarget": -1, "attcacheoff": -1,
			})
		}
	}
}

// pgAttrdef has each expression as its text, which pg_get_expr passes on.
func (d *Description) pgAttrdef(add func(row)) {
	taken := hashedOIDs{}
	for _, r := range d.relations() {
		for i, c := range r.columns {
			if c.formula != "" {
				number := taken.next(r.qualifiedName() + "." + c.Name)
				add(row{"oid": number, "adrelid": r.oid, "adnum": i + 1, "adbin": c.formula})
			}
		}
	}
}

func (d *Description) pgIndex(add func(row)) {
	for _, r := range d.ofKind(indexKind) {
		zeros := make([]int, len(r.columns))
		add(row{
			"indexrelid": r.oid, "indrelid": r.index.table.oid, "indnatts": len(r.columns),
			"indnkeyatts": len(r.columns), "indisunique": r.index.unique,
			"indisprimary": r.index.constraint == primaryKey, "indimmediate": true, "indisvalid": true,
			"indisready": true, "indislive": true,
			"indkey": r.index.numbers, "indcollation": zeros, "indclass": zeros, "indoption": zeros,
		})
	}
}

func (d *Description) pgConstraint(add func(row)) {
	for _, r := range d.constraints() {
		add(row{
			"oid": r.oid, "conname": r.name, "connamespace": r.namespace, "conrelid": r.index.table.oid,
			"contype": choose(r.index.constraint == primaryKey, "p", "u"), "conindid": r.oid, "conkey": r.index.numbers,
			"convalidated": true, "conislocal": true, "connoinherit": true,
			"confupdtype": " ", "confdeltype": " ", "confmatchtype": " ",
		})
	}
}

func (d *Description) pgDescription(add func(row)) {
	class := d.findRelation(catalogSchema, "pg_class").oid
	for _, r := range d.relations() {
		for number, comment := range r.comments() {
			if comment != "" {
				add(row{"objoid": r.oid, "classoid": class, "objsubid": number, "description": comment})
			}
		}
	}
}

// comments returns the relation's own, and then those of its columns.
func (r *relation) comments() []string {
	comments := []string{r.comment}
	for _, c := range r.columns {
		comments = append(comments, c.comment)
	}
	return comments
}

func (d *Description) pgTables(add func(row)) {
	for _, r := range d.ofKind(tableKind) {
		add(row{
			"schemaname": r.schema, "tablename": r.name, "tableowner": Owner, "hasindexes": len(r.indexes) > 0,
			"hasrules": false, "hastriggers": false, "rowsecurity": false,
		})
	}
}

func (d *Description) pgViews(add func(row)) {
	for _, r := range d.ofKind(viewKind) {
		add(row{
			"schemaname": r.schema, "viewname": r.name, "viewowner": Owner, "definition": when(r.query != "", r.query),
		})
	}
}

func (d *Description) pgMatviews(add func(row)) {
	for _, r := range d.ofKind(materializedViewKind) {
		add(row{
			"schemaname": r.schema, "matviewname": r.name, "matviewowner": Owner, "hasindexes": len(r.indexes) > 0,
			"ispopulated": true, "definition": when(r.query != "", r.query),
		})
	}
}

func (d *Description) pgIndexes(add func(row)) {
	for _, r := range d.ofKind(indexKind) {
		add(row{
			"schemaname": r.schema, "tablename": r.index.table.name, "indexname": r.name,
			"indexdef": r.indexDefinition(r.index.table.qualifiedName()),
		})
	}
}

// utf8Encoding is PostgreSQL's number for the one encoding that we have.
const utf8Encoding = 6

func (d *Description) pgDatabase(add func(row)) {
	add(row{
		"oid": databaseOID, "datname": d.catalogName(), "datdba": ownerOID, "encoding": utf8Encoding,
		"datlocprovider": "c", "datallowconn": true, "datconnlimit": -1, "dattablespace": tablespaceOID,
		"datcollate": "C", "datctype": "C",
	})
}

// roles has the owner, and the session's user if that is another.
func (d *Description) roles() map[string]oid {
	roles := map[string]oid{d.user(): readerOID}
	roles[Owner] = ownerOID
	return roles
}

func (d *Description) pgRoles(add func(row)) {
	roles := d.roles()
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		add(row{
			"oid": roles[name], "rolname": name, "rolsuper": false, "rolinherit": true, "rolcreaterole": false,
			"rolcreatedb": false, "rolcanlogin": true, "rolreplication": false, "rolconnlimit": -1,
			"rolbypassrls": false,
		})
	}
}

func (d *Description) pgUser(add func(row)) {
	roles := d.roles()
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		add(row{
			"usename": name, "usesysid": roles[name], "usecreatedb": false, "usesuper": false, "userepl": false,
			"usebypassrls": false,
		})
	}
}

func (d *Description) pgSettings(add func(row)) {
	for _, p := range pgsettings.All {
		add(row{
			"name": p.Name, "setting": d.session.Parameters[p.Name], "boot_val": p.Default,
			"context": choose(p.Fixed, "internal", "user"), "pending_restart": false,
		})
	}
}

func (*Description) pgAm(add func(row)) {
	add(row{"oid": heapOID, "amname": "heap", "amtype": "t"})
	add(row{"oid": btreeOID, "amname": "btree", "amtype": "i"})
}

func (*Description) pgTablespace(add func(row)) {
	add(row{"oid": tablespaceOID, "spcname": "pg_default", "spcowner": ownerOID})
}

func (*Description) pgCollation(add func(row)) {
	add(row{
		"oid": defaultCollation, "collname": "default", "collnamespace": catalogSchemaOID, "collowner": ownerOID,
		"collprovider": "d", "collisdeterministic": true, "collencoding": -1,
	})
}

// arrayFunctions are those of PostgreSQL's by which drivers tell that a type is an array.
var arrayFunctions = map[string]oid{"array_in": 750, "array_out": 751, "array_recv": 2400, "array_send": 2401}

func (*Description) pgProc(add func(row)) {
	for _, name := range slices.Sorted(maps.Keys(arrayFunctions)) {
		add(row{
			"oid": arrayFunctions[name], "proname": name, "pronamespace": catalogSchemaOID, "proowner": ownerOID,
			"prokind": "f", "prosrc": name,
		})
	}
}

func (*Description) pgType(add func(row)) {
	for _, t := range allTypes() {
		values := row{
			"oid": t.oid, "typname": t.name, "typnamespace": catalogSchemaOID, "typowner": ownerOID, "typlen": t.size,
			"typbyval": t.byValue(), "typtype": choose(t.oid == pgtypes.Unknown, "p", "b"), "typcategory": t.category,
			"typisdefined": true, "typdelim": ",", "typelem": t.element, "typarray": t.array,
			"typalign": t.alignment(), "typstorage": t.storage(), "typtypmod": -1, "typcollation": t.collation,
		}
		if t.element != 0 {
			values["typinput"], values["typoutput"] = arrayFunctions["array_in"], arrayFunctions["array_out"]
			values["typreceive"], values["typsend"] = arrayFunctions["array_recv"], arrayFunctions["array_send"]
		}
		add(values)
	}
}

// describedType is one of pgtypes.All, or the array of one.
type describedType struct {
	oid, element, array, collation oid
	name, category                 string
	size                           int
}

var vectorElements = map[oid]oid{pgtypes.Int2Vector: pgtypes.Int2, pgtypes.OIDVector: pgtypes.ObjectID}

func describeType(number oid) describedType {
	t, isArray := pgtypes.Find(number)
	collation := choose(t.Category == 'S', defaultCollation, 0)
	if isArray {
		return describedType{
			oid: number, element: t.OID, collation: collation, name: "_" + t.Name, category: "A", size: -1,
		}
	}
	return describedType{
		oid: number, element: vectorElements[number], array: t.Array, collation: collation, name: t.Name,
		category: string(t.Category), size: int(t.Size),
	}
}

func allTypes() (all []describedType) {
	for _, t := range pgtypes.All {
		all = append(all, describeType(t.OID))
		if t.Array != 0 {
			all = append(all, describeType(t.Array))
		}
	}
	return all
}

func (t describedType) byValue() bool { return t.size > 0 && t.size <= 8 }

func (t describedType) alignment() string {
	switch t.size {
	case 1:
		return "c"
	case 2:
		return "s"
	case 8:
		return "d"
	default:
		return "i"
	}
}

func (t describedType) storage() string {
	return choose(t.size != -1, "p", choose(t.oid == pgtypes.Numeric, "m", "x"))
}

// findRelation ignores case, and gives nil if there is no such relation. Without a schema it finds a visible one.
func (d *Description) findRelation(schema, name string) *relation {
	// The catalog's objects come last, and hide the tables of pg_catalog.
	for _, r := range slices.Backward(d.relations()) {
		if strings.EqualFold(r.name, name) && (schema == "" && d.isVisible(r) || strings.EqualFold(r.schema, schema)) {
			return r
		}
	}
	return nil
}
