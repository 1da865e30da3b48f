package pgtypes

import (
	"fmt"
	"slices"
	"strings"
)

// Format spells a type with a Modifier, as format_type does.
func Format(oid OID, modifier int32) string {
	t, isArray := Find(oid)
	switch {
	case oid == 0:
		return "-"
	case t == nil:
		return "???"
	case isArray:
		return Format(t.OID, modifier) + "[]"
	case modifier < 0:
		return t.SQLName
	}
	switch size := modifier - modifierHeader; oid {
	case Numeric:
		return fmt.Sprintf("%s(%d,%d)", t.SQLName, size>>16, size&0xffff)
	case Bpchar, Varchar:
		return fmt.Sprintf("%s(%d)", t.SQLName, size)
	case Time, Timestamp, Timestamptz:
		return strings.Replace(t.SQLName, " ", fmt.Sprintf("(%d) ", modifier), 1)
	default:
		return t.SQLName
	}
}

// Keywords are the words that PostgreSQL reserves in some places, in order.
var Keywords = strings.Fields(`all analyse analyze and any array as asc asymmetric authorization between bigint
	binary bit boolean both case cast char character check coalesce collate collation column concurrently
	constraint create cross current_catalog current_date current_role current_schema current_time
	current_timestamp current_user dec decimal default deferrable desc distinct do else end except exists extract
	false fetch float for foreign freeze from full grant greatest group grouping having ilike in initially inner
	inout int integer intersect interval into is isnull join lateral leading least left like limit localtime
	localtimestamp national natural nchar none normalize not notnull null nullif numeric offset on only or order
	out outer overlaps overlay placing position precision primary real references returning right row select
	session_user setof similar smallint some substring symmetric table tablesample then time timestamp to trailing
	treat trim true union unique user using values varchar variadic verbose when where window with xmlattributes
	xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable`)

// QuoteName puts a name in double quotes unless PostgreSQL would read it as it is.
func QuoteName(name string) string {
	_, isKeyword := slices.BinarySearch(Keywords, name)
	isPlain := name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz_0123456789") == "" && name[0] > '9'
	if isPlain && !isKeyword {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
