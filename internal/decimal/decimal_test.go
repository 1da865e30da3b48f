package decimal

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

const rounds = 20_000

// random returns a value of up to 38 digits, often all nines or a power of ten, and a scale.
func random(r *rand.Rand) (Int128, int) {
	digits := make([]byte, 1+r.IntN(MaxDigits))
	alphabet := []string{"0123456789", "9", "05", "0123456789"}[r.IntN(4)]
	for i := range digits {
		digits[i] = alphabet[r.IntN(len(alphabet))]
	}
	n, _ := new(big.Int).SetString("+-"[r.IntN(2):][:1]+string(digits), 10)
	value, _ := FromBig(n)
	return value, r.IntN([]int{4, MaxDigits + 1}[r.IntN(2)])
}

func tenTo(digits int) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(digits, -digits))), nil))
	if digits < 0 {
		power.Inv(power)
	}
	return power
}

func exact(a Int128, scale int) *big.Rat {
	value := new(big.Rat).SetInt(a.Big())
	return value.Mul(value, tenTo(-scale))
}

func rounded(x *big.Rat, rounding Rounding) *big.Int {
	switch rounding {
	case TowardZero:
		return new(big.Int).Quo(x.Num(), x.Denom())
	case Floor:
		return new(big.Int).Div(x.Num(), x.Denom())
	case Ceiling:
		n := rounded(new(big.Rat).Neg(x), Floor)
		return n.Neg(n)
	default:
		return rounded(new(big.Rat).Add(x, big.NewRat(int64(x.Sign()), 2)), TowardZero)
	}
}

func agrees(got Int128, ok bool, want *big.Int) bool {
	fits := want.CmpAbs(tenTo(MaxDigits).Num()) < 0
	return ok == fits && (!ok || got.Big().Cmp(want) == 0)
}

func TestArithmeticAgreesWithBigRationals(t *testing.T) {
	operations := []struct {
		name    string
		compute func(a Int128, aScale int, b Int128, bScale, scale int) (Int128, bool)
		want    func(z, x, y *big.Rat) *big.Rat
	}{
		{"Add", Add, (*big.Rat).Add},
		{"Multiply", Multiply, (*big.Rat).Mul},
		{"Divide", Divide, (*big.Rat).Quo},
		{"Remainder", Remainder, func(z, x, y *big.Rat) *big.Rat {
			z.SetInt(rounded(z.Quo(x, y), TowardZero))
			return z.Sub(x, z.Mul(z, y))
		}},
	}
	r := rand.New(rand.NewPCG(1, 1))
	for i := range rounds {
		a, aScale := random(r)
		b, bScale := random(r)
		_, scale := random(r)
		if b.Sign() == 0 {
			continue
		}
		op := operations[i%len(operations)]
		value := op.want(new(big.Rat), exact(a, aScale), exact(b, bScale))
		want := rounded(value.Mul(value, tenTo(scale)), HalfAway)
		if got, ok := op.compute(a, aScale, b, bScale, scale); !agrees(got, ok, want) {
			t.Fatalf("%s(%s, %s) at scale %d = %v, %v; want %v",
				op.name, Append(nil, a, aScale), Append(nil, b, bScale), scale, got.Big(), ok, want)
		}
	}
}

func TestShiftRoundsEachWay(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range rounds {
		a, _ := random(r)
		digits, rounding := r.IntN(90)-45, Rounding(r.IntN(4))
		want := rounded(exact(a, -digits), rounding)
		if got, ok := Shift(a, digits, rounding); !agrees(got, ok, want) {
			t.Fatalf("Shift(%v, %d, %d) = %v, %v; want %v", a.Big(), digits, rounding, got.Big(), ok, want)
		}
	}
}

func TestTextAndFloatsAgreeWithBigRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range rounds {
		a, scale := random(r)
		value, spelling := exact(a, scale), Append(nil, a, scale)
		if want := value.FloatString(scale); string(spelling) != want {
			t.Fatalf("Append gives %s, want %s", spelling, want)
		}
		if want, _ := value.Float64(); Float(a, scale) != want {
			t.Fatalf("Float(%s) = %v, want %v", spelling, Float(a, scale), want)
		}
		_, other := random(r)
		want := rounded(value.Mul(value, tenTo(other)), HalfAway)
		if got, ok := Parse(spelling, other); !agrees(got, ok, want) {
			t.Fatalf("Parse(%s, %d) = %v, %v; want %v", spelling, other, got.Big(), ok, want)
		}
	}
}

func TestParse(t *testing.T) {
	for spelling, want := range map[string]string{
		"1e3": "1000.00", "+.5": "0.50", "5.": "5.00", "-125E-3": "-0.13",
		"0e999999999999": "0.00", "1e-999999999999": "0.00",
		strings.Repeat("0", 100) + "1": "1.00",

		"": "", ".": "", "-": "", "1e": "", "1e+": "", "1x": "",
		" 1": "", "1.2.3": "", "1e36": "", "NaN": "",
	} {
		got := ""
		if value, ok := Parse([]byte(spelling), 2); ok {
			got = string(Append(nil, value, 2))
		}
		if got != want {
			t.Errorf("Parse(%q) gives %q, want %q", spelling, got, want)
		}
	}
}
