package expr

import (
	"fmt"
	"math"

	"github.com/streamsql/streamsql/internal/javaregex"
	"github.com/streamsql/streamsql/internal/types"
)

func init() {
	define(map[string]function{
		"REGEXP":         withRegexp(types.Boolean, "text, text", regexpMatch),
		"REGEXP_EXTRACT": withRegexp(types.String, "text, text, integer?", regexpExtract),
		"REGEXP_SUBSTR":  withRegexp(types.String, "text, text", regexpExtract),
		"REGEXP_REPLACE": withRegexp(types.String, "text, text, text", regexpReplace),
		"REGEXP_COUNT":   withRegexp(types.Int, "text, text", regexpCount),
		"REGEXP_INSTR":   withRegexp(types.Int, "text, text", regexpPosition),
	})
}

// withRegexp defines a function whose first argument is a text, and whose second is a regular expression.
func withRegexp(result types.Type, signature string, compute func(*row, *javaregex.Regexp) error) function {
	return withPattern(returns(result, signature), 1, func(c *Call, pattern string) (*javaregex.Regexp, error) {
		compiled, err := javaregex.Compile(pattern)
		if err != nil {
			return nil, badPattern(c, pattern, err)
		}
		return compiled, nil
	}, compute)
}

func (r *row) failed(err error) error { return fmt.Errorf("%s: %w", r.spell(), err) }

func regexpMatch(r *row, pattern *javaregex.Regexp) error {
	matches, err := pattern.Match(r.bytes(0))
	if err != nil {
		return r.failed(err)
	}
	return r.putBool(matches)
}

func regexpExtract(r *row, pattern *javaregex.Regexp) error {
	start, end, err := pattern.Find(r.bytes(0), int(min(max(r.intOr(2, 0), -1), math.MaxInt32)))
	switch {
	case err != nil:
		return r.failed(err)
	case start < 0:
		return r.putNull()
	default:
		return r.putText(r.text(0)[start:end])
	}
}

func regexpPosition(r *row, pattern *javaregex.Regexp) error {
	start, _, err := pattern.Find(r.bytes(0), 0)
	switch {
	case err != nil:
		return r.failed(err)
	case start < 0:
		return r.putInt(0)
	default:
		return r.putInt(length(r.text(0)[:start]) + 1)
	}
}

func regexpCount(r *row, pattern *javaregex.Regexp) error {
	count, err := pattern.Count(r.bytes(0))
	if err != nil {
		return r.failed(err)
	}
	return r.putInt(int64(count))
}

func regexpReplace(r *row, pattern *javaregex.Regexp) error {
	limit := len(r.bytes(0)) + maxTextBytes
	data, err := pattern.Replace(r.out.Data, r.bytes(0), r.bytes(2), limit)
	switch {
	case err != nil:
		return r.failed(err)
	case len(data)-len(r.out.Data) > limit:
		return r.tooLong()
	default:
		return r.putData(data)
	}
}
