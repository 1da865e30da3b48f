package confluent

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamsql/streamsql/connector/format"
)

// Language is that of a schema.
type Language = sr.SchemaType

// The languages that are read.
const (
	Avro     = sr.TypeAvro
	Protobuf = sr.TypeProtobuf
)

// Schema is a schema's text, with those that it refers to.
type Schema struct {
	ID       int
	Language Language
	Text     string
	// Imports has each schema that is needed, after those that it needs itself.
	Imports []Import
}

// Import is a schema under the name by which another refers to it.
type Import struct {
	Name, Text string
	// Needs names the imports that it refers to itself. It is used only by Register.
	Needs []string
}

// mostImports bounds the requests that one schema can cause.
const mostImports = 1000

// Subject returns the subject of a topic's keys or values.
func (r *Registry) Subject(in format.Topic) (string, error) {
	switch {
	case r.subject != "":
		return r.subject, nil
	case in.Name == "":
		return "", fmt.Errorf("a table of several topics needs '%ssubject' to find its schema by", r.prefix)
	case in.InKey:
		return in.Name + "-key", nil
	default:
		return in.Name + "-value", nil
	}
}

// Latest returns the newest schema of a topic's subject.
func (r *Registry) Latest(ctx context.Context, in format.Topic) (Schema, error) {
	const latest = -1
	subject, err := r.Subject(in)
	if err != nil {
		return Schema{}, err
	}
	found, err := r.version(ctx, in, subject, latest)
	if err != nil {
		return Schema{}, err
	}
	return r.complete(ctx, in, found.ID, found.Schema)
}

func (r *Registry) version(
	ctx context.Context, in format.Topic, subject string, version int,
) (found sr.SubjectSchema, err error) {
	err = r.ask(ctx, in, fmt.Sprintf("looking for the subject %q", subject), func(client *sr.Client) (err error) {
		found, err = client.SchemaByVersion(ctx, subject, version)
		return err
	})
	return found, err
}

func (r *Registry) byID(ctx context.Context, in format.Topic, id int) (Schema, error) {
	var found sr.Schema
	err := r.ask(ctx, in, fmt.Sprintf("looking for schema %d", id), func(client *sr.Client) (err error) {
		found, err = client.SchemaByID(ctx, id)
		return err
	})
	if err != nil {
		return Schema{}, err
	}
	return r.complete(ctx, in, id, found)
}

// complete fetches what a schema refers to.
func (r *Registry) complete(ctx context.Context, in format.Topic, id int, found sr.Schema) (Schema, error) {
	schema, seen := Schema{ID: id, Language: found.Type, Text: found.Schema}, map[string]bool{}
	var fetch func([]sr.SchemaReference) error
	fetch = func(references []sr.SchemaReference) error {
		for _, reference := range references {
			if seen[reference.Name] {
				continue
			}
			seen[reference.Name] = true
			if len(seen) > mostImports {
				return fmt.Errorf("schema %d refers to more than %d others, which is the limit", id, mostImports)
			}
			other, err := r.version(ctx, in, reference.Subject, reference.Version)
			if err == nil {
				err = fetch(other.References)
			}
			if err != nil {
				return err
			}
			schema.Imports = append(schema.Imports, Import{Name: reference.Name, Text: other.Schema.Schema})
		}
		return nil
	}
	err := fetch(found.References)
	return schema, err
}

// Register returns the id of a schema in a topic's subject, adding it if it is new. needs names the imports
// that it refers to itself. Each import has the subject of its own name, as with Confluent's writers.
func (r *Registry) Register(ctx context.Context, in format.Topic, schema Schema, needs []string) (id int, err error) {
	subject, err := r.Subject(in)
	if err != nil {
		return 0, err
	}
	versions := map[string]int{}
	entry := func(text string, needs []string) sr.Schema {
		entry := sr.Schema{Schema: text, Type: schema.Language}
		for _, name := range needs {
			reference := sr.SchemaReference{Name: name, Subject: name, Version: versions[name]}
			entry.References = append(entry.References, reference)
		}
		return entry
	}
	for _, other := range schema.Imports {
		found, err := r.register(ctx, in, other.Name, entry(other.Text, other.Needs), true)
		if err != nil {
			return 0, err
		}
		versions[other.Name] = found.Version
	}
	found, err := r.register(ctx, in, subject, entry(schema.Text, needs), false)
	return found.ID, err
}

func (r *Registry) register(
	ctx context.Context, in format.Topic, subject string, schema sr.Schema, needsVersion bool,
) (found sr.SubjectSchema, err error) {
	const anyID, anyVersion = -1, -1
	if r.registers {
		doing := fmt.Sprintf("adding the table's schema to the subject %q", subject)
		err = r.ask(ctx, in, doing, func(client *sr.Client) (err error) {
			found.ID, err = client.RegisterSchema(ctx, subject, schema, anyID, anyVersion)
			return err
		})
	}
	if err == nil && (needsVersion || !r.registers) {
		doing := fmt.Sprintf("looking for the table's schema under the subject %q", subject)
		err = r.ask(ctx, in, doing, func(client *sr.Client) (err error) {
			found, err = client.LookupSchema(ctx, subject, schema)
			return err
		})
	}
	return found, err
}

// Check refuses a schema in another language.
func (s Schema) Check(wanted Language) error {
	if s.Language != wanted {
		return fmt.Errorf("schema %d is %s, not %s; choose another 'format'", s.ID, s.Language, wanted)
	}
	return nil
}
