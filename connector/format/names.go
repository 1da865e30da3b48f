package format

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// OpColumn names the column that shows a row's kind.
const OpColumn = "op"

// Names returns the fields' names, after OpColumn if that is asked for.
func Names(fields []types.Field, withOp bool) []string {
	var names []string
	if withOp {
		names = append(names, OpColumn)
	}
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

// UniqueNames gives each repeat of a name, ignoring case, a suffix that no other name has.
func UniqueNames(names []string) []string {
	taken, repeats := map[string]bool{}, map[string]int{}
	for _, name := range names {
		taken[strings.ToLower(name)] = true
	}
	unique := make([]string, len(names))
	for i, name := range names {
		key := strings.ToLower(name)
		unique[i] = name
		if suffix, repeated := repeats[key]; repeated {
			for taken[strings.ToLower(unique[i])] {
				suffix++
				unique[i] = name + "_" + strconv.Itoa(suffix)
			}
			taken[strings.ToLower(unique[i])], repeats[key] = true, suffix
		} else {
			repeats[key] = 0
		}
	}
	return unique
}

// Match finds each field among a file's column names: as spelt, else in another letter case, else
// with other word separators, as "Order ID" for order_id. A field that is not there gets -1.
func Match(fields []types.Field, names []string) []int {
	found, used := make([]int, len(fields)), make([]bool, len(names))
	for f := range found {
		found[f] = -1
	}
	for _, fold := range []func(string) string{strings.Clone, strings.ToLower, withoutSeparators} {
		free := map[string]int{}
		for n := len(names) - 1; n >= 0; n-- {
			if !used[n] {
				free[fold(names[n])] = n
			}
		}
		for f, field := range fields {
			if n, ok := free[fold(field.Name)]; ok && found[f] < 0 && !used[n] {
				found[f], used[n] = n, true
			}
		}
	}
	return found
}

// NameSet tells whether Match would take a value for the name of one of some fields.
type NameSet struct {
	folded  map[string]bool
	longest int
	// starts and ends mark the bytes that such a value can start and end with.
	starts, ends [256]bool
}

// NewNameSet returns the set of the fields' names.
func NewNameSet(fields []types.Field) *NameSet {
	s := &NameSet{folded: map[string]bool{}}
	for c := range s.starts {
		s.starts[c] = c >= utf8.RuneSelf || isSeparator(rune(c))
	}
	s.ends = s.starts
	for _, field := range fields {
		name := withoutSeparators(field.Name)
		s.folded[name], s.longest = true, max(s.longest, len(name))
		for _, spelling := range []string{name, strings.ToUpper(name)} {
			if spelling != "" {
				s.starts[spelling[0]], s.ends[spelling[len(spelling)-1]] = true, true
			}
		}
	}
	return s
}

// Has reports whether value is one of the names. Most values are ruled out by their first or last byte.
func (s *NameSet) Has(value []byte) bool {
	return len(value) > 0 && s.starts[value[0]] && s.ends[value[len(value)-1]] && s.hasFolded(value)
}

func (s *NameSet) hasFolded(value []byte) bool {
	folded := make([]byte, 0, 128)
	for _, r := range text.View(value) {
		if !isSeparator(r) {
			folded = utf8.AppendRune(folded, unicode.ToLower(r))
		}
		if len(folded) > s.longest {
			return false
		}
	}
	return s.folded[string(folded)]
}

func isSeparator(r rune) bool { return r == '_' || r == '-' || unicode.IsSpace(r) }

func withoutSeparators(name string) string {
	return strings.Map(func(r rune) rune {
		if isSeparator(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Spelling says how an encoder writes values.
type Spelling struct {
	Zone *time.Location
	// Portable is for files and messages, which must read back anywhere, as Flink's do: BYTES are
	// in base64, and a TIMESTAMP_LTZ is in UTC with a Z.
	Portable bool
	// AsFlink spells floats and times just as Flink's formats do, and ShortDecimals decimals too.
	AsFlink, ShortDecimals bool
}

// Append spells a value that is not NULL.
func (s Spelling) Append(dst []byte, t *types.Type, v *vector.Vector, row int) []byte {
	switch {
	case t.Kind >= types.KindTinyInt && t.Kind <= types.KindBigInt:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	case s.Portable && t.Kind == types.KindBytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes(row))
	case s.AsFlink && v.Storage == types.StoreFloat:
		return text.AppendFloatAsFlink(dst, v.Floats[row], t.Bits())
	case s.ShortDecimals && t.Kind == types.KindDecimal:
		return shortenDecimal(text.Append(dst, *t, v, row, s.Zone), len(dst))
	case s.AsFlink && t.Kind == types.KindTimestampLTZ:
		return append(trimFraction(text.AppendTimestamp(dst, v.Ints[row], t.Precision), len(dst)), 'Z')
	case s.AsFlink && (t.Kind == types.KindTimestamp || t.Kind == types.KindTime):
		return trimFraction(text.Append(dst, *t, v, row, s.Zone), len(dst))
	case s.Portable && t.Kind == types.KindTimestampLTZ:
		return append(text.AppendTimestamp(dst, v.Ints[row], t.Precision), 'Z')
	default:
		return text.Append(dst, *t, v, row, s.Zone)
	}
}
