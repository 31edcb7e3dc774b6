package store

import "io/fs"

// Access says who may read a file, or enter and list a directory. Whatever is
// made from a node must be no more readable than its Access allows.
//
// The zero Access restricts nobody. It is that of a source without local
// permissions, such as a server.
type Access struct {
	Readers Readers
	// Group is the ID of the group, if Readers is [OwnerAndGroup].
	Group uint32
}

// Readers is a class of users. Each class is contained in the one before it.
type Readers uint8

// The classes of users that permission bits can tell apart.
const (
	Everyone Readers = iota
	OwnerAndGroup
	OwnerOnly
)

// AccessOf returns the Access of a file or directory with that mode and group.
func AccessOf(mode fs.FileMode, group uint32) Access {
	needed := fs.FileMode(0o4)
	if mode.IsDir() {
		needed = 0o5
	}
	switch {
	case mode>>3&needed != needed:
		return Access{Readers: OwnerOnly}
	case mode&needed != needed:
		return Access{Readers: OwnerAndGroup, Group: group}
	}
	return Access{}
}

// Intersect returns the Access of something that is made from two sources.
func (a Access) Intersect(b Access) Access {
	switch {
	case a.Readers > b.Readers:
		return a
	case a.Readers < b.Readers:
		return b
	case a != b: // two different groups
		return Access{Readers: OwnerOnly}
	}
	return a
}

// Limit removes from mode the permissions of those whom a shuts out, for a
// file or directory that belongs to the given group.
func (a Access) Limit(mode fs.FileMode, group uint32) fs.FileMode {
	switch {
	case a.Readers == Everyone:
		return mode
	case a.Readers == OwnerAndGroup && a.Group == group:
		return mode &^ 0o007
	}
	return mode &^ 0o077
}
