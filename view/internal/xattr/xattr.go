// Package xattr has moved to internal/view/xattr.
package xattr

import "github.com/zarrfs/zarrfs/internal/view/xattr"

// Of is [xattr.Of].
var Of = xattr.Of
