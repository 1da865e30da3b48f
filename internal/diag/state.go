package diag

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
)

// State is a SQLSTATE: five characters that tell a program what kind of error it has met. The codes
// are PostgreSQL's.
type State string

// The states of a statement that is wrong as written.
const (
	InvalidStatement       State = "42000" // any such fault that has no narrower state
	SyntaxError            State = "42601"
	UndefinedTable         State = "42P01"
	UndefinedColumn        State = "42703"
	UndefinedFunction      State = "42883"
	UndefinedObject        State = "42704"
	UndefinedDatabase      State = "3F000"
	DuplicateDatabase      State = "42P06"
	InvalidColumnReference State = "42P10"
	DuplicateTable         State = "42P07"
	DuplicateColumn        State = "42701"
	DuplicateFunction      State = "42723"
	DuplicateCursor        State = "42P03"
	AmbiguousColumn        State = "42702"
	GroupingError          State = "42803"
	DatatypeMismatch       State = "42804"
	WrongObjectType        State = "42809"
	InvalidCursorName      State = "34000"
	NotSupported           State = "0A000"
	LimitExceeded          State = "54000"
)

// The states of a statement that fails on its data.
const (
	DataException        State = "22000" // any such fault that has no narrower state
	OutOfRange           State = "22003"
	InvalidDatetime      State = "22007"
	DivisionByZero       State = "22012"
	InvalidParameter     State = "22023"
	InvalidText          State = "22P02"
	CardinalityViolation State = "21000"
	ExternalRoutine      State = "38000" // the error or panic of a function in Go
	NotNullViolation     State = "23502"
	UniqueViolation      State = "23505"
)

// The states of a statement that is run at the wrong moment.
const (
	ActiveTransaction    State = "25001"
	ReadOnlyTransaction  State = "25006"
	NoActiveTransaction  State = "25P01"
	InFailedTransaction  State = "25P02"
	InvalidSavepoint     State = "3B001"
	SerializationFailure State = "40001"
	DependentObjects     State = "2BP01"
	ObjectInUse          State = "55006"
	WrongObjectState     State = "55000"
	QueryCanceled        State = "57014"
	Shutdown             State = "57P01"
)

// The states of a fault outside the statement.
const (
	InsufficientPrivilege State = "42501"
	DiskFull              State = "53100"
	IOError               State = "58030"
	UndefinedFile         State = "58P01"
	InternalError         State = "XX000"
	DataCorrupted         State = "XX001"
)

// The states that only a client of the server meets.
const (
	ProtocolViolation    State = "08P01"
	InvalidBinary        State = "22P03"
	BadCopyFormat        State = "22P04"
	IdleInTransaction    State = "25P03"
	InvalidStatementName State = "26000"
	InvalidAuthorization State = "28000"
	InvalidPassword      State = "28P01"
	DuplicateStatement   State = "42P05"
	OutOfMemory          State = "53200"
	TooManyConnections   State = "53300"
)

// stateful is the method by which Go's PostgreSQL drivers give an error's state.
type stateful interface {
	error
	SQLState() string
}

// Errorf returns an error of this state at pos.
func (s State) Errorf(pos Pos, format string, args ...any) *Error {
	return Errorf(pos, format, args...).WithState(s)
}

// WithState sets the error's SQLSTATE.
func (e *Error) WithState(state State) *Error {
	e.State = state
	return e
}

// SQLState returns the error's SQLSTATE.
func (e *Error) SQLState() string {
	if e.State == "" {
		return string(InvalidStatement)
	}
	return string(e.State)
}

// SQLState returns the state of an internal error.
func (*Bug) SQLState() string { return string(InternalError) }

// Wrap gives err a state and leaves its text as it is. It returns nil for nil.
func (s State) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &stateError{error: err, state: s}
}

type stateError struct {
	error
	state State
}

func (e *stateError) SQLState() string { return string(e.state) }
func (e *stateError) Unwrap() error    { return e.error }

// StateOf returns the state of any error. One that was given none is classed by its cause, and
// otherwise as a DataException, since a statement that has been planned can only fail on what it reads.
func StateOf(err error) State {
	if known, ok := errors.AsType[stateful](err); ok {
		return State(known.SQLState())
	}
	_, isFileError := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return QueryCanceled
	case errors.Is(err, fs.ErrNotExist):
		return UndefinedFile
	case errors.Is(err, fs.ErrPermission):
		return InsufficientPrivilege
	case errors.Is(err, syscall.ENOSPC):
		return DiskFull
	case isFileError:
		return IOError
	default:
		return DataException
	}
}
