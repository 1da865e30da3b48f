package vector

import "github.com/streamsql/streamsql/internal/types"

// Strand is some values of a vector, and where they go: value Rows[i] of From is to be value Places[i].
type Strand struct {
	From         *Vector
	Rows, Places []int32
}

// Interleave returns the n values of the strands, whose places are 0 to n-1, each once.
func Interleave(strands []Strand, n int) *Vector {
	result := &Vector{Storage: strands[0].From.Storage}
	switch result.Storage {
	case types.StoreInt:
		result.Ints = make([]int64, n)
		for _, s := range strands {
			scatter(result.Ints, s.From.Ints, s)
		}
	case types.StoreFloat:
		result.Floats = make([]float64, n)
		for _, s := range strands {
			scatter(result.Floats, s.From.Floats, s)
		}
	case types.StoreBytes:
		result.interleaveBytes(strands, n)
	default:
		return interleaveByCopy(strands, n)
	}
	for _, s := range strands {
		if s.From.Nulls == nil {
			continue
		}
		if result.Nulls == nil {
			result.Nulls = make([]bool, n)
		}
		scatter(result.Nulls, s.From.Nulls, s)
	}
	return result
}

func scatter[T any](dst, src []T, s Strand) {
	places := s.Places[:len(s.Rows)]
	for i, row := range s.Rows {
		dst[places[i]] = src[row]
	}
}

func (v *Vector) interleaveBytes(strands []Strand, n int) {
	offsets := make([]uint32, n+1)
	for _, s := range strands {
		from := s.From.Offsets
		for i, row := range s.Rows {
			offsets[s.Places[i]+1] = from[row+1] - from[row]
		}
	}
	var end uint32
	for i, length := range offsets {
		end += length
		offsets[i] = end
	}
	data := make([]byte, end)
	for _, s := range strands {
		for i, row := range s.Rows {
			copy(data[offsets[s.Places[i]]:], s.From.Bytes(int(row)))
		}
	}
	v.Offsets, v.Data = offsets, data
}

// interleaveByCopy works for any storage, and copies each value twice.
func interleaveByCopy(strands []Strand, n int) *Vector {
	all, order := strands[0].From.Empty(n), make([]int32, n)
	for _, s := range strands {
		first := all.Len()
		for i, place := range s.Places {
			order[place] = int32(first + i)
		}
		all.AppendRows(s.From, s.Rows)
	}
	return all.Take(order)
}
