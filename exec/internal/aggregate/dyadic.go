package aggregate

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/streamsql/streamsql/internal/wire"
)

// dyadic is the number n × 2^exp. Every finite float is one, and so are their sums and products, which are
// therefore exact. A sum of floats has at most about 2,200 bits, and a sum of their squares twice as many.
// The zero value is 0. The methods reuse n's memory.
type dyadic struct {
	n   big.Int
	exp int
}

const floatDigits = 53 // the bits of a float64's significand

// setFloat takes a finite float.
func (d *dyadic) setFloat(x float64) *dyadic {
	fraction, exp := math.Frexp(x)
	n := int64(fraction * (1 << floatDigits))
	zeros := bits.TrailingZeros64(uint64(n))
	d.n.SetInt64(n >> zeros)
	d.exp = exp - floatDigits + zeros
	return d
}

func (d *dyadic) setInt(n int64) *dyadic {
	d.n.SetInt64(n)
	d.exp = 0
	return d
}

func (d *dyadic) set(x *dyadic) *dyadic {
	d.n.Set(&x.n)
	d.exp = x.exp
	return d
}

// setProduct allocates if d is one of the factors.
func (d *dyadic) setProduct(x, y *dyadic) *dyadic {
	d.n.Mul(&x.n, &y.n)
	d.exp = x.exp + y.exp
	return d
}

// add adds x, or subtracts it if sign is negative. It may change how x is represented, but not its value.
func (d *dyadic) add(x *dyadic, sign int64) {
	switch {
	case x.n.Sign() == 0:
		return
	case d.n.Sign() == 0:
		d.exp = x.exp
	case d.exp > x.exp:
		d.lowerTo(x.exp)
	case d.exp < x.exp:
		x.lowerTo(d.exp)
	}
	if sign < 0 {
		d.n.Sub(&d.n, &x.n)
	} else {
		d.n.Add(&d.n, &x.n)
	}
}

func (d *dyadic) lowerTo(exp int) {
	d.n.Lsh(&d.n, uint(d.exp-exp))
	d.exp = exp
}

// float returns the nearest float, which is infinite if d is too large. It overwrites scratch.
func (d *dyadic) float(scratch *big.Int) float64 {
	const keptBits = 63
	dropped := max(d.n.BitLen()-keptBits, 0)
	top := scratch.Rsh(scratch.Abs(&d.n), uint(dropped)).Int64()
	if top != 0 && int(d.n.TrailingZeroBits()) < dropped {
		top |= 1 // so that a number just above a tie is not rounded as the tie
	}
	return math.Ldexp(float64(top*int64(d.n.Sign())), d.exp+dropped)
}

// bytes is the memory that d holds outside itself.
func (d *dyadic) bytes() int64 { return int64(cap(d.n.Bits())) * bits.UintSize / 8 }

// append saves the sign, the exponent and the big-endian magnitude.
func (d *dyadic) append(dst []byte) []byte {
	length := (d.n.BitLen() + 7) / 8
	dst = append(appendInts(dst, int64(d.n.Sign()), int64(d.exp), int64(length)), make([]byte, length)...)
	d.n.FillBytes(dst[len(dst)-length:])
	return dst
}

func (d *dyadic) read(saved *wire.Reader) *dyadic {
	sign := saved.Signed()
	d.exp = int(saved.Signed())
	d.n.SetBytes(readBytes(saved))
	if sign < 0 {
		d.n.Neg(&d.n)
	}
	return d
}
