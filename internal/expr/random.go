package expr

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func init() {
	integer := random(1, matching("integer, integer?", hasTypeOfBound), randomInteger)
	integer.canFail = always
	define(map[string]function{
		"RAND":         random(0, returns(types.Double, "integer?"), randomFloat),
		"RAND_INTEGER": integer,
	})
}

// random defines a function that takes the given number of arguments, and optionally a constant seed before them.
func random(arguments int, resolve resolver, compute func(*row, *rand.Rand) error) function {
	return function{
		volatile: true,
		resolve: func(c *Call) (Expr, error) {
			if len(c.Args) > arguments && varies(c.Args[0]) {
				return nil, diag.Errorf(0, "the seed of %s must be a constant", c.Name)
			}
			return resolve(c)
		},
		kernel: func(c *Call, env Env) (kernel, error) {
			seed := rand.Uint64()
			if len(c.Args) > arguments {
				value, _ := known(c.Args[0])
				seed = uint64(value.Int)
			}
			source := rand.New(rand.NewPCG(seed, seed))
			var inUse sync.Mutex
			return func(in *input) (*vector.Vector, error) {
				inUse.Lock()
				defer inUse.Unlock()
				return computeRows(c, env, in, func(r *row) error { return compute(r, source) })
			}, nil
		},
	}
}

func hasTypeOfBound(c *Call) (Expr, error) { return typed(c, c.Args[len(c.Args)-1].Type()) }

func randomFloat(r *row, source *rand.Rand) error { return r.putFloat(source.Float64()) }

func randomInteger(r *row, source *rand.Rand) error {
	bound := r.int(len(r.args) - 1)
	if bound <= 0 {
		return diag.InvalidParameter.Wrap(fmt.Errorf("%s needs a bound above zero", r.spell()))
	}
	return r.putInt(source.Int64N(bound))
}
