package protobuf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/streamsql/streamsql/connector/format/internal/confluent"
	"github.com/streamsql/streamsql/internal/diag"
)

// schema is the files that a table's message may be in.
type schema struct {
	files []protoreflect.FileDescriptor
	// sources has the text of each file by its path. It is empty for a descriptor set.
	sources map[string]string
}

const mostSchemaBytes = 64 << 20

func readAll(open func(string) (*os.File, error), name string) ([]byte, error) {
	file, err := open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, mostSchemaBytes+1))
	if len(data) > mostSchemaBytes {
		return nil, fmt.Errorf("%s has more than %d bytes, which is the limit of a schema", name, mostSchemaBytes)
	}
	return data, err
}

// loadSchema reads a .proto file, or else a descriptor set. Imports are looked for under one folder, and nowhere
// else: the one that is given, or the file's own.
func loadSchema(ctx context.Context, file, importFolder string) (*schema, error) {
	data, err := readAll(os.Open, file)
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(filepath.Ext(file), ".proto") {
		return loadDescriptorSet(file, data)
	}
	if importFolder == "" {
		importFolder = filepath.Dir(file)
	}
	return compile(ctx, filepath.Base(file), string(data), func(name string) (string, error) {
		text, err := readAll(func(name string) (*os.File, error) { return os.OpenInRoot(importFolder, name) }, name)
		return string(text), err
	})
}

func loadDescriptorSet(file string, data []byte) (*schema, error) {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &set); err != nil {
		return nil, fmt.Errorf("%s is not a descriptor set, and its name does not end in .proto", file)
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole descriptor set, as protoc --include_imports writes: %w", file, err)
	}
	s := &schema{}
	for _, entry := range set.GetFile() {
		found, _ := files.FindFileByPath(entry.GetName()) // it has just been added
		s.files = append(s.files, found)
	}
	return s, nil
}

func compile(ctx context.Context, name, text string, imported func(name string) (string, error)) (*schema, error) {
	s := &schema{sources: map[string]string{}}
	var mu sync.Mutex // guards the sources
	open := func(path string) (io.ReadCloser, error) {
		source, err := text, error(nil)
		if path != name {
			source, err = imported(path)
		}
		mu.Lock()
		defer mu.Unlock()
		s.sources[path] = source
		return io.NopCloser(strings.NewReader(source)), err
	}
	compiler := protocompile.Compiler{
		Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: open}),
	}
	files, err := compiler.Compile(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("the Protobuf schema is not valid: %w", err)
	}
	s.files = append(s.files, files[0])
	return s, nil
}

func compileRegistered(registered confluent.Schema) (*schema, error) {
	if err := registered.Check(confluent.Protobuf); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("schema-%d.proto", registered.ID)
	return compile(context.Background(), name, registered.Text, func(name string) (string, error) {
		for _, other := range registered.Imports {
			if other.Name == name {
				return other.Text, nil
			}
		}
		return "", fmt.Errorf("the registry has no reference to %s", name)
	})
}

// forRegistry returns a compiled file's text, and the imports that it names itself. A registry has Google's own.
func (s *schema) forRegistry() (registered confluent.Schema, needs []string) {
	var visit func(protoreflect.FileDescriptor) []string
	visit = func(file protoreflect.FileDescriptor) (needs []string) {
		for i := range file.Imports().Len() {
			other := file.Imports().Get(i)
			if strings.HasPrefix(other.Path(), "google/protobuf/") {
				continue
			}
			needs = append(needs, other.Path())
			isOther := func(known confluent.Import) bool { return known.Name == other.Path() }
			if !slices.ContainsFunc(registered.Imports, isOther) {
				entry := confluent.Import{Name: other.Path(), Text: s.sources[other.Path()], Needs: visit(other)}
				registered.Imports = append(registered.Imports, entry)
			}
		}
		return needs
	}
	needs = visit(s.files[0])
	registered.Language, registered.Text = confluent.Protobuf, s.sources[s.files[0].Path()]
	return registered, needs
}

func appendMessages(
	all []protoreflect.MessageDescriptor, messages protoreflect.MessageDescriptors,
) []protoreflect.MessageDescriptor {
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			all = appendMessages(append(all, message), message.Messages())
		}
	}
	return all
}

// find returns a message by its full name, its Java class or its own name. Without a name, it is the first of
// the last file, which imports the others.
func (s *schema) find(name string) (protoreflect.MessageDescriptor, error) {
	var all []protoreflect.MessageDescriptor
	for _, file := range slices.Backward(s.files) {
		all = appendMessages(all, file.Messages())
	}
	if len(all) == 0 {
		return nil, errors.New("the Protobuf schema has no message")
	}
	dotted := strings.ReplaceAll(name, "$", ".")
	var names []string
	for _, nameOf := range []func(protoreflect.MessageDescriptor) string{javaClass, fullName, ownName} {
		for _, message := range all {
			if name == "" || strings.ReplaceAll(nameOf(message), "$", ".") == dotted {
				return message, nil
			}
			names = append(names, nameOf(message))
		}
	}
	if nearest, ok := diag.Nearest(name, names); ok {
		return nil, fmt.Errorf("the Protobuf schema has no message %q; did you mean %q?", name, nearest)
	}
	return nil, fmt.Errorf("the Protobuf schema has no message %q; it has %.400q", name,
		strings.Join(names[len(all):2*len(all)], ", "))
}

func fullName(message protoreflect.MessageDescriptor) string { return string(message.FullName()) }
func ownName(message protoreflect.MessageDescriptor) string  { return string(message.Name()) }

// javaClass returns the name of the class that protoc generates for a message.
func javaClass(message protoreflect.MessageDescriptor) string {
	file := message.ParentFile()
	options, _ := file.Options().(*descriptorpb.FileOptions)
	class := strings.ReplaceAll(strings.TrimPrefix(fullName(message), string(file.Package())+"."), ".", "$")
	if !options.GetJavaMultipleFiles() {
		class = outerClass(file, options) + "$" + class
	}
	javaPackage := string(file.Package())
	if options != nil && options.JavaPackage != nil {
		javaPackage = options.GetJavaPackage()
	}
	return strings.TrimPrefix(javaPackage+"."+class, ".")
}

// outerClass is the file's name in camel case, unless an option gives another or one of its types has that name.
func outerClass(file protoreflect.FileDescriptor, options *descriptorpb.FileOptions) string {
	if name := options.GetJavaOuterClassname(); name != "" {
		return name
	}
	var class strings.Builder
	startsWord := true
	for _, r := range strings.TrimSuffix(path.Base(file.Path()), ".proto") {
		isLetter, isDigit := r|0x20 >= 'a' && r|0x20 <= 'z', r >= '0' && r <= '9'
		if isLetter && startsWord {
			r &^= 0x20
		}
		if isLetter || isDigit {
			class.WriteRune(r)
		}
		startsWord = !isLetter
	}
	name := protoreflect.Name(class.String())
	isTaken := func(m protoreflect.MessageDescriptor) bool { return m.Name() == name || m.Enums().ByName(name) != nil }
	if file.Enums().ByName(name) != nil || file.Services().ByName(name) != nil ||
		slices.ContainsFunc(appendMessages(nil, file.Messages()), isTaken) {
		name += "OuterClass"
	}
	return string(name)
}
