package expr

import (
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// binding says how tightly each operator holds its arguments. Whatever is not listed is tightest.
var binding = map[string]int{
	Or: 1, And: 2, Not: 3,
	Equal: 4, NotEqual: 4, Less: 4, LessOrEqual: 4, Greater: 4, GreaterOrEqual: 4, NotDistinct: 4,
	IsNull: 4, IsNotNull: 4, IsTrue: 4, IsFalse: 4, IsNotTrue: 4, IsNotFalse: 4, In: 4, Like: 4, ILike: 4,
	BitAnd: 4, Add: 5, Subtract: 5, Concat: 6, Multiply: 7, Divide: 7, Modulo: 7, Negate: 8,
}

// String spells e as SQL, for people.
func String(e Expr) string {
	var s speller
	s.spell(e, 0)
	return s.String()
}

type speller struct{ strings.Builder }

// spell puts e in parentheses unless it binds more tightly than its surroundings.
func (s *speller) spell(e Expr, surroundings int) {
	switch e := e.(type) {
	case *Column:
		if e.Table != "" {
			s.WriteString(e.Table + ".")
		}
		s.WriteString(e.Name)
	case *Literal:
		s.WriteString(spellLiteral(e))
	case *Call:
		level, isOperator := binding[e.Name]
		switch {
		case !isOperator:
			s.function(e)
		case level > surroundings:
			s.operator(e, level)
		default:
			s.WriteString("(")
			s.operator(e, level)
			s.WriteString(")")
		}
	}
}

func (s *speller) operator(c *Call, level int) {
	switch c.Name {
	case Not:
		s.WriteString("NOT ")
		s.spell(c.Args[0], binding[Equal])
	case Negate:
		s.WriteString("-")
		s.spell(c.Args[0], level)
	case In:
		s.spell(c.Args[0], level)
		s.WriteString(" IN ")
		s.list(c.Args[1:])
	default:
		if level == binding[Equal] {
			s.spell(c.Args[0], level)
		} else {
			s.spell(c.Args[0], level-1)
		}
		word := " " + c.Name
		if len(c.Args) == 1 {
			s.WriteString(word)
		}
		for _, arg := range c.Args[1:] {
			s.WriteString(word + " ")
			s.spell(arg, level)
			if c.Name == Like || c.Name == ILike {
				word = " ESCAPE"
			}
		}
	}
}

func (s *speller) function(c *Call) {
	switch c.Name {
	case Cast, TryCast, Clamp:
		s.WriteString(c.Name + "(")
		s.spell(c.Args[0], 0)
		s.WriteString(" AS " + c.Of.String() + ")")
	case Field:
		s.spell(c.Args[0], 0)
		s.WriteString("." + c.Args[0].Type().Fields[fieldIndex(c)].Name)
	case sortKey:
		s.sortKey(c)
	case Item:
		s.spell(c.Args[0], binding[Negate])
		s.enclosed("[", c.Args[1:], "]")
	case Array, Map, Multiset:
		s.enclosed(c.Name+"[", c.Args, "]")
	case Case:
		s.WriteString("CASE")
		for i, arg := range c.Args {
			switch {
			case i == len(c.Args)-1:
				s.WriteString(" ELSE ")
			case i%2 == 0:
				s.WriteString(" WHEN ")
			default:
				s.WriteString(" THEN ")
			}
			s.spell(arg, 0)
		}
		s.WriteString(" END")
	default:
		s.WriteString(c.Name)
		s.list(c.Args)
	}
}

func (s *speller) list(args []Expr) { s.enclosed("(", args, ")") }

func (s *speller) enclosed(opener string, args []Expr, closer string) {
	s.WriteString(opener)
	for i, arg := range args {
		if i > 0 {
			s.WriteString(", ")
		}
		s.spell(arg, 0)
	}
	s.WriteString(closer)
}

func spellLiteral(l *Literal) string {
	spelling := text.Format(l.Of, l.Value, nil)
	switch kind := l.Of.Kind; {
	case l.Value.Null, kind == types.KindBoolean:
		return strings.ToUpper(spelling)
	case kind == types.KindString:
		return types.QuoteText(spelling)
	case l.Of.IsCollection():
		return String(l.Constructor())
	case kind == types.KindInterval, kind == types.KindMonthInterval:
		return spellInterval(l)
	case isTemporal(l.Of):
		name, _, _ := strings.Cut(l.Of.String(), "(")
		return name + " " + types.QuoteText(strings.TrimSuffix(spelling, ".000000"))
	default:
		return spelling
	}
}

// spellInterval uses the largest unit that the interval is a whole number of.
func spellInterval(l *Literal) string {
	names := []string{"DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"}
	if l.Of.Kind == types.KindMonthInterval {
		names = []string{"YEAR", "MONTH"}
	}
	for l.Value.Int%units[names[0]].length != 0 {
		names = names[1:]
	}
	return fmt.Sprintf("INTERVAL '%d' %s", l.Value.Int/units[names[0]].length, names[0])
}
