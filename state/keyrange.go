package state

import "bytes"

// Range is the keys that start with Prefix, are at least From and are below To. Nil sets no bound.
// From and To are whole keys.
type Range struct{ Prefix, From, To []byte }

func (r Range) lowest() []byte {
	if bytes.Compare(r.From, r.Prefix) > 0 {
		return r.From
	}
	return r.Prefix
}

// end returns the least key above the range, built in buffer, or nil if there is none.
func (r Range) end(buffer []byte) []byte {
	length := len(r.Prefix)
	for length > 0 && r.Prefix[length-1] == 0xff {
		length--
	}
	if length == 0 {
		return r.To
	}
	end := append(buffer, r.Prefix[:length]...)
	if end[length-1]++; r.To != nil && bytes.Compare(r.To, end) < 0 {
		return r.To
	}
	return end
}

func (r Range) contains(key []byte) bool {
	return bytes.HasPrefix(key, r.Prefix) &&
		(r.From == nil || bytes.Compare(key, r.From) >= 0) && (r.To == nil || bytes.Compare(key, r.To) < 0)
}

// clone lets a scan keep a range whose bounds are on its caller's stack.
func (r Range) clone() Range {
	return Range{Prefix: bytes.Clone(r.Prefix), From: bytes.Clone(r.From), To: bytes.Clone(r.To)}
}
