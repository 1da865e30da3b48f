package json

import (
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
)

// deepestInferred is how far objects are taken apart; those below are kept as text.
const deepestInferred = 16

// surveyObject notes in shape the members of the object in span, if it is one.
func surveyObject(data []byte, span format.Span, shape *format.Shape, members *[]member, depth int) {
	if err := readObject(data, span, members); err != nil {
		shape.SeeFault(err)
		return
	}
	shape.SeeObject()
	for _, m := range *members {
		name := unescaped(m.key.Of(data))
		if len(name) == 0 || !utf8.Valid(name) {
			continue
		}
		field := shape.Member(text.View(name))
		switch value := m.value.Of(data); {
		case value[0] == 'n' || field.IsText():
		case value[0] == '"':
			field.SeeString(unescaped(value[1 : len(value)-1]))
		case value[0] == 't' || value[0] == 'f':
			field.SeeBoolean()
		case value[0] == '{' && depth < deepestInferred:
			surveyObject(data, m.value, field, new([]member), depth+1)
		case value[0] == '{' || value[0] == '[':
			field.SeeText()
		case !field.SeeNumber(value):
			field.SeeFloat()
		}
	}
}
