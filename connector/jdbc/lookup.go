package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// keysPerQuery is how many keys are looked up together, unless their rows would not fit in memory.
const keysPerQuery = 512

type lookup struct {
	*selection
	client *client
	cache  *cache
	// key has the places of the key's columns among the selection's.
	key []int
}

// OpenLookup implements connector.Finder.
func (t *table) OpenLookup(ctx context.Context, request connector.ReadRequest, key []int) (connector.Lookup, error) {
	l := &lookup{client: &client{server: t.server, warn: request.Warn}}
	for _, field := range key {
		l.key = append(l.key, slices.Index(request.Wanted, field))
	}
	var err error
	l.cache, err = newCache(t.cache, request.MemoryLimit)
	if err != nil {
		return nil, err
	}
	return l, l.client.retry(ctx, func(s session) (err error) {
		l.selection, err = t.newSelection(ctx, s, request)
		return err
	})
}

func (l *lookup) Close() { l.client.close() }

func (l *lookup) Find(ctx context.Context, keys *vector.Batch, emit connector.EmitMatches) error {
	for from := 0; from < keys.Len; from += keysPerQuery {
		if err := l.findSome(ctx, keys, from, min(from+keysPerQuery, keys.Len), emit); err != nil {
			return err
		}
	}
	return nil
}

var errTooManyRows = errors.New("the rows of one key take more than an eighth of --memory")

func (l *lookup) findSome(ctx context.Context, keys *vector.Batch, from, to int, emit connector.EmitMatches) error {
	now, found := time.Now(), make([]*matches, to-from)
	// asked has the keys that the cache lacks, and askedRows the first row with each.
	asked, askedRows := map[string]*matches{}, []int32(nil)
	for row := from; row < to; row++ {
		if !l.mayMatch(keys, row) {
			continue
		}
		key := string(vector.AppendKey(nil, keys.Columns, row))
		m := asked[key]
		if m == nil {
			m = l.cache.get(key, now)
		}
		if m == nil {
			m = &matches{}
			asked[key], askedRows = m, append(askedRows, int32(row))
		}
		found[row-from] = m
	}
	err := l.fetch(ctx, keys, askedRows, asked)
	if middle := (from + to) / 2; errors.Is(err, errTooManyRows) && len(asked) > 1 {
		if err := l.findSome(ctx, keys, from, middle, emit); err != nil {
			return err
		}
		return l.findSome(ctx, keys, middle, to, emit)
	}
	if err != nil {
		return err
	}
	for key, m := range asked {
		l.cache.put(key, m, now)
	}
	return l.emitAll(found, from, emit)
}

func (l *lookup) mayMatch(keys *vector.Batch, row int) bool {
	for i, place := range l.key {
		values, c := keys.Columns[i], l.columns[place]
		if values.IsNull(row) || c.declared.Kind == types.KindString && !c.mayEqual(string(values.Bytes(row))) {
			return false
		}
	}
	return true
}

// fetch fills in the matches of some keys. A row that only the database takes to have one of them, as it may
// if it ignores letter case, is left out.
func (l *lookup) fetch(ctx context.Context, keys *vector.Batch, rows []int32, asked map[string]*matches) error {
	if len(rows) == 0 {
		return nil
	}
	query, columns := l.statement(), pick(l.columns, l.key)
	names := quotedNames(l.dialect, columns)
	for i, c := range columns {
		if c.declared.Kind == types.KindString && c.family == otherType {
			names[i] = l.dialect.asText(names[i])
		}
	}
	query.add(" WHERE (", strings.Join(names, ", "), ") IN (")
	query.bindRows(columns, keys.Columns, rows)
	query.add(")")
	return l.client.retry(ctx, func(s session) error {
		for _, m := range asked {
			*m = matches{}
		}
		one, size, key := l.newBatch(), int64(0), []byte(nil)
		return s.query(ctx, query, func(row [][]byte) error {
			if one.Full() {
				one = one.Successor()
			}
			if err := l.appendRow(one, row); err != nil {
				return err
			}
			key = vector.AppendKey(key[:0], one.Pick(l.key), one.Len-1)
			if m := asked[string(key)]; m != nil {
				size -= int64(len(m.encoded))
				m.encoded, m.rows = vector.AppendRow(m.encoded, one.Columns, one.Len-1), m.rows+1
				size += int64(len(m.encoded))
			}
			if size > l.request.MemoryLimit/8 {
				return lasting(fmt.Errorf("looking up %s: %w", l.remote.name, errTooManyRows))
			}
			return nil
		})
	})
}

// emitAll gives the matches of consecutive rows of keys, of which some may be nil.
func (l *lookup) emitAll(found []*matches, first int, emit connector.EmitMatches) error {
	rows, sources := l.newBatch(), []int32(nil)
	for i, m := range found {
		if m == nil {
			continue
		}
		encoded := m.encoded
		for range m.rows {
			encoded = vector.DecodeRow(rows.Columns, encoded)
			rows.EndRow(vector.Insert)
			sources = append(sources, int32(first+i))
			if !rows.Full() {
				continue
			}
			if err := emit(sources, rows); err != nil {
				return err
			}
			rows, sources = rows.Successor(), nil
		}
	}
	if rows.Len == 0 {
		return nil
	}
	return emit(sources, rows)
}
