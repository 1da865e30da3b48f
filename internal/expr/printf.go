package expr

import (
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

func init() {
	f := withPattern(resolvePrintf, 0, parsePrintf, printf)
	f.seesNulls, f.canFail = true, always
	define(map[string]function{"PRINTF": f})
}

// resolvePrintf makes text of all but numbers and booleans.
func resolvePrintf(c *Call) (_ Expr, err error) {
	if len(c.Args) == 0 {
		return nil, mismatch(c, "text, value...")
	}
	c.Args[0], err = Coerce(c.Args[0], types.String)
	for k := 1; k < len(c.Args) && err == nil; k++ {
		if t := c.Args[k].Type(); !t.IsNumeric() && t.Kind != types.KindBoolean {
			c.Args[k], err = NewCast(c.Args[k], types.String, false)
		}
	}
	c.Of = types.String
	return c, err
}

// printfFormat is not valid if Java would refuse it. As in Flink, the call then gives NULL.
type printfFormat struct {
	parts []text.Specifier
	valid bool
}

func parsePrintf(_ *Call, format string) (printfFormat, error) {
	parts, valid := text.ParsePrintf(format)
	return printfFormat{parts: parts, valid: valid}, nil
}

func printf(r *row, format printfFormat) error {
	data, ok := r.out.Data, format.valid
	for _, part := range format.parts {
		var piece string
		switch k := part.Argument + 1; {
		case !ok || k >= len(r.args):
			return r.putNull()
		case len(data)-len(r.out.Data)+part.LeastLength() > maxTextBytes:
			return r.tooLong()
		case k == 0:
			piece = part.Text()
		default:
			v, i := r.at(k)
			piece, ok = part.Format(r.call.Args[k].Type(), v, i)
		}
		data = append(data, piece...)
	}
	if !ok {
		return r.putNull()
	}
	return r.putData(data)
}
