package objects

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"

	"github.com/zarrfs/zarrfs/store"
)

// maxSkip is how many unwanted bytes are read to reach the wanted ones.
const maxSkip = 1 << 20

const (
	// rangeAttempts is how often a range is asked for before a large object is downloaded whole.
	rangeAttempts = 3
	// shortDownload is a size that takes hardly longer to download than those attempts do.
	shortDownload = 8 << 20
)

// errBadRange says that an answer does not give the range that was asked for.
var errBadRange = errors.New("the server ignores or mangles byte ranges")

// rangeHeader formats r, which must not be empty.
func rangeHeader(r store.Range) string {
	switch {
	case r.Suffix:
		return fmt.Sprintf("bytes=-%d", r.Length)
	case r.Length > math.MaxInt64/2-r.Offset:
		return fmt.Sprintf("bytes=%d-", r.Offset)
	}
	return fmt.Sprintf("bytes=%d-%d", r.Offset, r.Offset+r.Length-1)
}

// An extent says that a body holds the bytes from start up to end of an object
// of that size. The size, and then perhaps the end, is negative if unknown.
type extent struct{ start, end, size int64 }

// wholeExtent returns the extent of the answer to a request without a range.
func (r *Response) wholeExtent() (extent, error) {
	if r.Header.Get("Content-Range") != "" || r.StatusCode != http.StatusOK {
		e, err := r.statedExtent()
		if err != nil || e.start != 0 || e.end != e.size {
			return extent{}, Transient(errors.New("the server sent part of an object in place of all of it"))
		}
		return e, nil
	}
	if r.Encoding != "" {
		return extent{0, -1, -1}, nil
	}
	return extent{0, r.ContentLength, r.ContentLength}, nil
}

// rangeExtent returns the extent of the answer to a request for asked. It goes by the
// headers and not the status, because some servers send a range with 200.
func (r *Response) rangeExtent(asked store.Range) (extent, error) {
	if r.Header.Get("Content-Range") != "" || r.StatusCode != http.StatusOK {
		return r.statedExtent()
	}
	// With nothing but a length to go by, the body may be all or just the range.
	length := r.ContentLength
	mayBeRange := length == asked.Length || length < asked.Length && asked.Offset > 0
	if mayBeRange || length < 0 || r.Encoding != "" {
		return extent{}, errBadRange
	}
	return extent{0, length, length}, nil
}

func (r *Response) statedExtent() (extent, error) {
	var e extent
	var last int64
	_, err := fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/%d", &e.start, &last, &e.size)
	e.end = last + 1
	if err != nil || e.start < 0 || e.start > e.end || e.end > e.size || r.Encoding != "" ||
		r.ContentLength >= 0 && r.ContentLength != e.end-e.start {
		return extent{}, errBadRange
	}
	return e, nil
}

// reaches reports whether the byte at offset is in the body, and not far in.
func (e extent) reaches(offset int64) bool {
	return e.start <= offset && offset < e.end && offset-e.start <= maxSkip
}

// read fills p with the object's bytes from offset, as far as the body goes.
// The count is of bytes that can be trusted, also beside an error.
func (r *Response) read(e extent, p []byte, offset int64) (int, error) {
	if !e.reaches(offset) {
		return 0, errBadRange
	}
	if _, err := io.CopyN(io.Discard, r.Body, offset-e.start); err != nil {
		return 0, Transient(err)
	}
	n, err := io.ReadFull(r.Body, p[:min(int64(len(p)), e.end-offset)])
	if r.ContentLength >= 0 {
		return n, err // net/http holds the body to its stated length
	}
	if err != nil {
		return 0, Transient(err)
	}
	// The body has no Content-Length, so read it to its end to check that it is as long as
	// the range that it claims to be.
	left := e.end - offset - int64(n)
	if left > maxSkip {
		return 0, errBadRange
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(r.Body, left+1))
	if err != nil {
		return 0, err
	}
	if extra != left {
		return 0, errBadRange
	}
	return n, nil
}

// refusesRange reports whether err may be the server's objection to the range:
// one past the end, any on an empty object, or a form that it does not know.
func refusesRange(err error) bool {
	status := StatusOf(err)
	return errors.Is(err, errBadRange) || status.Status == http.StatusRequestedRangeNotSatisfiable ||
		status.Status == http.StatusNotImplemented || status.Status == http.StatusBadRequest && !status.Unrelated
}
