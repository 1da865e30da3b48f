package json

import (
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
)

// deepestInferred is how far objects and arrays are taken apart; those below are kept as text.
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
		surveyValue(data, m.value, shape.Member(text.View(name)), depth)
	}
}

func surveyValue(data []byte, span format.Span, shape *format.Shape, depth int) {
	switch value := span.Of(data); {
	case len(value) == 0 || value[0] == 'n' || shape.IsText():
	case value[0] == '"':
		shape.SeeString(unescaped(value[1 : len(value)-1]))
	case value[0] == 't' || value[0] == 'f':
		shape.SeeBoolean()
	case (value[0] == '{' || value[0] == '[') && depth >= deepestInferred:
		shape.SeeText()
	case value[0] == '{':
		surveyObject(data, span, shape, new([]member), depth+1)
	case value[0] == '[':
		elements := shape.SeeArray()
		for _, element := range appendElements(make([]format.Span, 0, 16), data, span) {
			surveyValue(data, element, elements, depth+1)
		}
	case !shape.SeeNumber(value):
		shape.SeeFloat()
	}
}
