package flow

import (
	"encoding/binary"
	"errors"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// TTL expires the entries of a map that have not been written for the time to live. Each value
// starts with a stamp of its last write. The zero TTL expires nothing.
type TTL struct {
	scope *state.Scope
	// swept is the stamp of the last sweep, or nil.
	swept []byte
	// These are in milliseconds.
	span, now int64
}

const sweptName = "swept"

// NewTTL returns the settings' time to live, for state with a key of so many columns. State without
// a key is one entry, which is kept.
func NewTTL(env *Env, keyColumns int) TTL {
	if keyColumns == 0 || env.Settings.StateTTL <= 0 {
		return TTL{}
	}
	return TTL{scope: env.Scope, swept: env.Scope.Value(sweptName), span: max(env.Settings.StateTTL.Milliseconds(), 1)}
}

// On reports whether anything ever expires.
func (t *TTL) On() bool { return t.span > 0 }

// Begin sets the time to a step's.
func (t *TTL) Begin(step *Step) { t.now = step.Now.UnixMilli() }

// AppendStamp starts a value that is written now.
func (t *TTL) AppendStamp(dst []byte) []byte { return binary.AppendVarint(dst, t.now) }

// CutStamp returns what follows a value's stamp, and whether the value has expired.
func (t *TTL) CutStamp(value []byte) (rest []byte, expired bool) {
	written, width := binary.Varint(value)
	return value[width:], t.On() && t.now-written >= t.span
}

// Sweep deletes the expired entries, and calls drop with the key of each. It does so once in each
// TTL, so an entry is looked at twice at most after each write. Until then its reader must take an
// expired entry for absent.
func (t *TTL) Sweep(store *state.Map, drop func(key []byte) error) error {
	if !t.On() {
		return nil
	}
	if t.swept != nil {
		if _, due := t.CutStamp(t.swept); !due {
			return nil
		}
	}
	t.swept = t.AppendStamp(nil)
	t.scope.SetValue(sweptName, t.swept)
	return DeleteWhere(t.scope, store, func(value []byte) bool {
		_, expired := t.CutStamp(value)
		return expired
	}, drop)
}

// DeleteWhere deletes the entries of a map whose values pass a test, and calls drop with the key of each.
func DeleteWhere(scope *state.Scope, store *state.Map, test func([]byte) bool, drop func(key []byte) error) error {
	spool := scope.NewSpool(state.SpoolOptions{})
	defer spool.Close()
	keys := NewOutput([]types.Type{types.Bytes}, spool.Append)
	err := store.Each(func(key, value []byte) error {
		if test(value) {
			keys.Columns[0].AppendBytes(key)
			keys.EndRow(vector.Insert)
		}
		return keys.FlushIfFull()
	})
	err = errors.Join(err, keys.Flush())
	if err != nil {
		return err
	}
	return spool.Each(func(keys *vector.Batch) error {
		for row := range keys.Len {
			store.Delete(keys.Columns[0].Bytes(row))
			if err := drop(keys.Columns[0].Bytes(row)); err != nil {
				return err
			}
		}
		return store.Trim()
	})
}
