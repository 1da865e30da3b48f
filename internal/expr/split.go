package expr

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/javaregex"
	"github.com/streamsql/streamsql/internal/jsonpath"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// JSONElements takes a JSON array apart, for JSON_QUERY(.. RETURNING ARRAY<STRING>).
const JSONElements = "JSON ELEMENTS"

// These functions go between a text and a collection of texts.
func init() {
	texts := types.Array(types.String)
	define(map[string]function{
		"SPLIT":              plain(texts, "text, text", split),
		"REGEXP_EXTRACT_ALL": withRegexp(texts, "text, text, integer?", regexpExtractAll),
		JSONElements:         plain(texts, "text", jsonElements),
		"STR_TO_MAP":         {resolve: resolveTextToMap, kernel: textToMap, canFail: hasVaryingDelimiter},
		"ARRAY_JOIN": {
			resolve: matching("array, text, text?", resolveArrayJoin), kernel: each(joinElements), canFail: always,
		},
	})
}

// split cuts between characters if the delimiter is empty. An empty text has no parts.
func split(r *row) error {
	if len(r.bytes(0)) > 0 {
		for part := range bytes.SplitSeq(r.bytes(0), r.bytes(1)) {
			r.out.Fields[0].AppendBytes(part)
		}
	}
	return r.putList()
}

func resolveArrayJoin(c *Call) (_ Expr, err error) {
	c.Args[0], err = NewCast(c.Args[0], types.Array(types.String), false)
	c.Of = types.String
	return c, err
}

// joinElements leaves out NULLs, unless it is given a text to stand for them.
func joinElements(r *row) error {
	e, data, between := r.entries(0), r.out.Data, ""
	for at, texts := e.from, e.elements(); at < e.to; at++ {
		switch {
		case !texts.IsNull(at):
			data, between = append(append(data, between...), texts.Bytes(at)...), r.text(1)
		case len(r.args) > 2:
			data, between = append(append(data, between...), r.bytes(2)...), r.text(1)
		}
		if len(data)-len(r.out.Data) > maxTextBytes {
			return r.tooLong()
		}
	}
	return r.putData(data)
}

// regexpExtractAll takes the first group unless told otherwise, and gives NULL if there is no such group.
func regexpExtractAll(r *row, pattern *javaregex.Regexp) error {
	group := int(min(max(r.intOr(2, 1), -1), math.MaxInt32))
	if !pattern.HasGroup(group) {
		return r.putNull()
	}
	err := pattern.EachGroup(r.bytes(0), group, func(start, end int) bool {
		if start < 0 {
			r.out.Fields[0].AppendNull()
		} else {
			r.out.Fields[0].AppendBytes(r.bytes(0)[start:end])
		}
		return true
	})
	if err != nil {
		return r.failed(err)
	}
	return r.putList()
}

func jsonElements(r *row) error {
	document, texts := r.bytes(0), r.out.Fields[0]
	if !json.Valid(document) || document[0] != '[' {
		return r.putNull()
	}
	for _, item := range jsonpath.Items(document) {
		switch item[0] {
		case 'n':
			texts.AppendNull()
		case '"':
			texts.AppendBytes([]byte(jsonpath.Unquote(item)))
		default:
			texts.AppendBytes(item)
		}
	}
	return r.putList()
}

// delimiter is a regular expression at which a text is cut.
type delimiter struct {
	source string
	// pattern is nil if the source stands for itself.
	pattern *javaregex.Regexp
}

// set changes the delimiter, unless it has that source already.
func (d *delimiter) set(c *Call, source string) (err error) {
	if source == d.source {
		return nil
	}
	*d = delimiter{source: source}
	if source == "" || regexp.QuoteMeta(source) != source {
		d.pattern, err = javaregex.Compile(source)
	}
	if err != nil {
		return badPattern(c, source, err)
	}
	return nil
}

// split appends the parts of a text, up to so many. As in Java, an empty match at the start cuts nothing.
func (d *delimiter) split(parts [][]byte, text []byte, most int) (_ [][]byte, err error) {
	done, most := 0, len(parts)+most
	cut := func(start, end int) bool {
		if end > 0 {
			parts, done = append(parts, text[done:start]), end
		}
		return len(parts)+1 < most
	}
	if d.pattern != nil {
		err = d.pattern.EachGroup(text, 0, cut)
	}
	for more := d.pattern == nil; more; {
		start := done + bytes.Index(text[done:], []byte(d.source))
		more = start >= done && cut(start, start+len(d.source))
	}
	return append(parts, text[done:]), err
}

// constantDelimiters returns the delimiters between pairs and within them, with the defaults for any that vary.
func constantDelimiters(c *Call) ([2]delimiter, error) {
	delimiters := [2]delimiter{{source: ","}, {source: "="}}
	for k, arg := range c.Args[1:] {
		if source, ok := known(arg); ok {
			if err := delimiters[k].set(c, source.Bytes); err != nil {
				return delimiters, err
			}
		}
	}
	return delimiters, nil
}

func hasVaryingDelimiter(c *Call) bool {
	return len(c.Args) > 1 && (varies(c.Args[1]) || varies(c.Args[len(c.Args)-1]))
}

func resolveTextToMap(c *Call) (Expr, error) {
	if err := match(c, "text, text?, text?"); err != nil {
		return nil, err
	}
	if _, err := constantDelimiters(c); err != nil {
		return nil, diag.StateOf(err).Errorf(0, "%v", err)
	}
	return typed(c, types.Map(types.String, types.String))
}

func textToMap(c *Call, env Env) (kernel, error) {
	constants, err := constantDelimiters(c)
	return func(in *input) (*vector.Vector, error) {
		splitter := pairSplitter{delimiters: constants}
		return computeRows(c, env, in, splitter.compute)
	}, err
}

// pairSplitter computes STR_TO_MAP for one batch.
type pairSplitter struct {
	delimiters  [2]delimiter
	pairs, pair [][]byte
}

// compute drops empty pairs at the end. A pair with no delimiter in it is a key whose value is NULL.
func (s *pairSplitter) compute(r *row) (err error) {
	for k := 1; k < len(r.args); k++ {
		if err := s.delimiters[k-1].set(r.call, r.text(k)); err != nil {
			return err
		}
	}
	s.pairs, err = s.delimiters[0].split(s.pairs[:0], r.bytes(0), math.MaxInt32)
	for len(s.pairs) > 0 && len(s.pairs[len(s.pairs)-1]) == 0 {
		s.pairs = s.pairs[:len(s.pairs)-1]
	}
	keys, values := r.out.Fields[0], r.out.Fields[1]
	for i := 0; i < len(s.pairs) && err == nil; i++ {
		s.pair, err = s.delimiters[1].split(s.pair[:0], s.pairs[i], 2)
		keys.AppendBytes(s.pair[0])
		if len(s.pair) == 1 {
			values.AppendNull()
		} else {
			values.AppendBytes(s.pair[1])
		}
	}
	if err != nil {
		return r.failed(err)
	}
	return r.putList()
}
