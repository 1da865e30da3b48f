package aggregate

import (
	"math"
	"math/big"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// moments is the count, mean and spread of the finite values, and the count of the others.
type moments struct {
	count, notFinite int64
	mean, squares    float64 // squares sums the squared distances from the mean
}

// add combines two sets of values, by Welford's method.
func (m *moments) add(other moments) {
	m.notFinite += other.notFinite
	if m.count == 0 {
		m.count, m.mean, m.squares = other.count, other.mean, other.squares
		return
	}
	if other.count == 0 {
		return
	}
	count := m.count + other.count
	distance, share := other.mean-m.mean, float64(other.count)/float64(count)
	m.squares = m.squares + other.squares + distance*distance*float64(m.count)*share
	m.count, m.mean = count, m.mean+distance*share
}

func (m moments) appendResult(out *vector.Vector, function plan.AggregateFunc) {
	divisor := m.count + m.notFinite
	if function == plan.VarSamp || function == plan.StddevSamp {
		divisor--
	}
	switch {
	case divisor <= 0:
		out.AppendNull()
	case m.notFinite > 0:
		out.AppendFloat(math.NaN())
	case function == plan.VarPop, function == plan.VarSamp:
		out.AppendFloat(m.squares / float64(divisor))
	default:
		out.AppendFloat(math.Sqrt(m.squares / float64(divisor)))
	}
}

func (m moments) append(dst []byte) []byte {
	return appendInts(dst, m.count, m.notFinite, floatBits(m.mean), floatBits(m.squares))
}

// readMoments reads saved moments, whose first number has been read already.
func readMoments(count int64, saved *wire.Reader) moments {
	return moments{
		count: count, notFinite: saved.Signed(), mean: floatOfBits(saved.Signed()),
		squares: floatOfBits(saved.Signed()),
	}
}

// variance is a variance or a standard deviation of values that are never retracted.
type variance struct {
	cells[moments]
	function plan.AggregateFunc
}

func (v *variance) add(group int32, values *vector.Vector, row int, _ int64) error {
	if x := values.Floats[row]; isFinite(x) {
		v.of[group].add(moments{count: 1, mean: x})
	} else {
		v.of[group].notFinite++
	}
	return nil
}

func (v *variance) appendResult(out *vector.Vector, group int32) error {
	v.of[group].appendResult(out, v.function)
	return nil
}

func (v *variance) save(dst []byte, group int32) []byte { return v.of[group].append(dst) }

func (v *variance) merge(group int32, saved *wire.Reader) {
	v.of[group].add(readMoments(saved.Signed(), saved))
}

// exactVariance is a variance or a standard deviation of values that can be retracted. It sums the values and their
// squares without rounding, so its result depends only on the values that are left.
type exactVariance struct {
	cells[powerSums]
	function plan.AggregateFunc
	bytes    int64 // held by the sums

	a, b, c   dyadic
	remainder big.Int
}

// powerSums describes the finite values, and counts the others.
type powerSums struct {
	count, notFinite int64
	values, squares  dyadic
	// overflow is infinite or NaN if storage format 1 saved that in place of the spread, and is otherwise 0.
	// The sums are then unknown until the group has no finite value.
	overflow float64
}

func (p *powerSums) bytes() int64 { return p.values.bytes() + p.squares.bytes() }

func (v *exactVariance) add(group int32, values *vector.Vector, row int, weight int64) error {
	sums, x := &v.of[group], values.Floats[row]
	if !isFinite(x) {
		sums.notFinite += weight
		return nil
	}
	v.bytes -= sums.bytes()
	sums.count += weight
	if sums.count == 0 {
		*sums = powerSums{notFinite: sums.notFinite}
		return nil
	}
	v.a.setFloat(x)
	sums.squares.add(v.b.setProduct(&v.a, &v.a), weight)
	sums.values.add(&v.a, weight)
	v.bytes += sums.bytes()
	return nil
}

// spread returns the sum of the squared distances from the mean, which is (n Σx² - (Σx)²) / n.
func (v *exactVariance) spread(sums *powerSums) float64 {
	switch {
	case sums.count <= 1:
		return 0
	case sums.overflow != 0:
		return sums.overflow
	}
	v.a.setProduct(v.c.setInt(sums.count), &sums.squares)
	v.a.add(v.b.setProduct(&sums.values, &sums.values), -1)
	// The difference is negative only if the sums began as rounded moments, or an expired value was retracted.
	if v.a.n.Sign() <= 0 {
		return 0
	}
	// With this many bits, the quotient has more than a float has, and its last one can stand for the remainder.
	const dividendBits = 128
	v.a.lowerTo(v.a.exp - max(dividendBits-v.a.n.BitLen(), 0))
	v.b.n.QuoRem(&v.a.n, &v.c.n, &v.remainder)
	if v.remainder.Sign() != 0 {
		v.b.n.SetBit(&v.b.n, 0, 1)
	}
	v.b.exp = v.a.exp
	return v.b.float(&v.remainder)
}

func (v *exactVariance) appendResult(out *vector.Vector, group int32) error {
	sums := &v.of[group]
	moments{count: sums.count, notFinite: sums.notFinite, squares: v.spread(sums)}.appendResult(out, v.function)
	return nil
}

func (v *exactVariance) resize(n int) {
	for group := n; group < len(v.of); group++ {
		v.bytes -= v.of[group].bytes()
	}
	v.cells.resize(n)
}

func (v *exactVariance) size() int64 { return v.cells.size() + v.bytes }

func (v *exactVariance) save(dst []byte, group int32) []byte {
	sums := &v.of[group]
	if sums.overflow != 0 {
		return moments{count: sums.count, notFinite: sums.notFinite, squares: sums.overflow}.append(dst)
	}
	return sums.squares.append(sums.values.append(appendInts(dst, exactTag, sums.count, sums.notFinite)))
}

// merge relies on the group being empty.
func (v *exactVariance) merge(group int32, saved *wire.Reader) {
	sums := &v.of[group]
	if first := saved.Signed(); first == exactTag {
		sums.count, sums.notFinite = saved.Signed(), saved.Signed()
		sums.values.read(saved)
		sums.squares.read(saved)
	} else {
		v.setMoments(sums, readMoments(first, saved))
	}
	v.bytes += sums.bytes()
}

// setMoments converts what storage format 1 saved. The result stays the same to the last bit, as it must, because
// the next change retracts it.
func (v *exactVariance) setMoments(sums *powerSums, m moments) {
	sums.count, sums.notFinite = m.count, m.notFinite
	switch {
	case !isFinite(m.squares):
		sums.overflow = m.squares
	case !isFinite(m.mean):
		sums.overflow = math.NaN()
	default:
		sums.values.setProduct(v.c.setInt(m.count), v.a.setFloat(m.mean))
		sums.squares.setProduct(&sums.values, &v.a)
		sums.squares.add(v.b.setFloat(m.squares), 1)
	}
}
