package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/jsonpath"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	jsonObject   = "JSON_OBJECT"
	jsonArray    = "JSON_ARRAY"
	jsonString   = "JSON_STRING"
	jsonDocument = "JSON"
	// These name the calls whose ON NULL clause is not the default.
	jsonObjectWithoutNulls = jsonObject + " ABSENT ON NULL"
	jsonArrayWithNulls     = jsonArray + " NULL ON NULL"
)

func init() {
	object := function{resolve: resolveJSONObject, kernel: each(makeJSONObject), seesNulls: true, canFail: always}
	array := function{resolve: resolveJSONArray, kernel: each(makeJSONArray), seesNulls: true}
	define(map[string]function{
		"JSON_QUOTE": plain(types.String, "text", func(r *row) error {
			return r.putData(text.AppendJSONString(r.out.Data, r.bytes(0)))
		}),
		"JSON_UNQUOTE": plain(types.String, "text", func(r *row) error {
			if s := r.bytes(0); json.Valid(s) && s[0] == '"' && s[len(s)-1] == '"' {
				return r.putText(jsonpath.Unquote(s))
			}
			return r.putArg(0)
		}),
		jsonString: plain(types.String, "value", func(r *row) error {
			v, i := r.at(0)
			return r.putData(AppendJSON(r.out.Data, r.call.Args[0].Type(), v, i, r.env.TimeZone))
		}),
		jsonDocument: fallible(types.String, "text", asJSONDocument),
		jsonObject:   object, jsonObjectWithoutNulls: object,
		jsonArray: array, jsonArrayWithNulls: array,
	})
}

// AppendJSON appends a value as JSON_STRING writes it.
func AppendJSON(dst []byte, t types.Type, v *vector.Vector, i int, zone *time.Location) []byte {
	switch {
	case v.IsNull(i):
		return append(dst, "null"...)
	case t.Kind == types.KindRow:
		dst = append(dst, '{')
		for f, field := range t.Fields {
			dst = append(text.AppendJSONString(appendComma(dst, f), []byte(field.Name)), ':')
			dst = AppendJSON(dst, field.Type, v.Fields[f], i, zone)
		}
		return append(dst, '}')
	case t.Kind == types.KindArray:
		dst = append(dst, '[')
		from, to := v.Entries(i)
		for at := from; at < to; at++ {
			dst = AppendJSON(appendComma(dst, at-from), t.Element(), v.Fields[0], at, zone)
		}
		return append(dst, ']')
	case t.IsKeyed():
		dst = append(dst, '{')
		from, to := v.Entries(i)
		for at := from; at < to; at++ {
			dst = text.AppendJSONString(appendComma(dst, at-from), text.Append(nil, t.Element(), v.Fields[0], at, zone))
			dst = AppendJSON(append(dst, ':'), t.Mapped(), v.Fields[1], at, zone)
		}
		return append(dst, '}')
	case t.Kind == types.KindBytes:
		return strconv.AppendQuote(dst, base64.StdEncoding.EncodeToString(v.Bytes(i)))
	case t.Kind == types.KindTimestamp:
		return strconv.AppendQuote(dst, civil(v.Ints[i]).Format("2006-01-02T15:04:05.999999"))
	case t.Kind == types.KindTimestampLTZ:
		return strconv.AppendQuote(dst, civil(v.Ints[i]).Format(time.RFC3339Nano))
	case v.Storage == types.StoreFloat && !math.IsNaN(v.Floats[i]) && !math.IsInf(v.Floats[i], 0):
		return text.AppendFloatAsFlink(dst, v.Floats[i], t.Bits())
	case t.Kind == types.KindBoolean, t.Kind == types.KindDecimal, t.IsInteger():
		return text.Append(dst, t, v, i, zone)
	default:
		return text.AppendJSONString(dst, text.Append(nil, t, v, i, zone))
	}
}

// appendComma goes before every item but the first.
func appendComma(dst []byte, itemsBefore int) []byte {
	return append(dst, ","[:min(itemsBefore, 1)]...)
}

func resolveJSONArray(c *Call) (Expr, error) { return encodeValues(c, 1) }

func resolveJSONObject(c *Call) (Expr, error) {
	if len(c.Args)%2 != 0 {
		return nil, cannotApply(c).WithHint("write JSON_OBJECT('key' VALUE value, ...)")
	}
	for k := 0; k < len(c.Args); k += 2 {
		var err error
		c.Args[k], err = Coerce(c.Args[k], types.String)
		if err != nil {
			return nil, err
		}
	}
	return encodeValues(c, 2)
}

// asJSONDocument takes a blank text for NULL.
func asJSONDocument(r *row) error {
	switch document := bytes.TrimSpace(r.bytes(0)); {
	case len(document) == 0:
		return r.putNull()
	case !json.Valid(document):
		return diag.InvalidText.Wrap(fmt.Errorf("%s has been given a text that is not JSON", r.spell()))
	default:
		return r.putData(jsonpath.AppendSorted(r.out.Data, document))
	}
}

var makeJSON = []string{jsonObject, jsonObjectWithoutNulls, jsonArray, jsonArrayWithNulls, jsonString, jsonDocument}

// MakesJSON reports whether e is a call whose text goes into other JSON as it is.
func MakesJSON(e Expr) bool {
	call, ok := e.(*Call)
	return ok && slices.Contains(makeJSON, call.Name)
}

// encodeValues converts every stride-th argument to JSON text, unless it is the result of a JSON function already.
func encodeValues(c *Call, stride int) (Expr, error) {
	for k := stride - 1; k < len(c.Args); k += stride {
		if !MakesJSON(c.Args[k]) {
			c.Args[k] = &Call{Name: jsonString, Args: []Expr{c.Args[k]}, Of: types.String}
		}
	}
	return typed(c, types.String)
}

// makeJSONObject sorts the members by name, and keeps the last of those with the same.
func makeJSONObject(r *row) error {
	var keys []int
	for k := len(r.args) - 2; k >= 0; k -= 2 {
		if r.isNull(k) {
			return fmt.Errorf("a key of %s is NULL", jsonObject)
		}
		if !r.isNull(k+1) || r.call.Name == jsonObject {
			keys = append(keys, k)
		}
	}
	slices.SortStableFunc(keys, func(j, k int) int { return strings.Compare(r.text(j), r.text(k)) })
	data := append(r.out.Data, '{')
	for n, k := range slices.CompactFunc(keys, func(j, k int) bool { return r.text(j) == r.text(k) }) {
		data = append(text.AppendJSONString(appendComma(data, n), r.bytes(k)), ':')
		data = append(data, r.jsonText(k+1)...)
	}
	return r.putData(append(data, '}'))
}

func (r *row) jsonText(k int) string {
	if r.isNull(k) {
		return "null"
	}
	return r.text(k)
}

func makeJSONArray(r *row) error {
	data, count := append(r.out.Data, '['), 0
	for k := range r.args {
		if !r.isNull(k) || r.call.Name == jsonArrayWithNulls {
			data = append(appendComma(data, count), r.jsonText(k)...)
			count++
		}
	}
	return r.putData(append(data, ']'))
}
