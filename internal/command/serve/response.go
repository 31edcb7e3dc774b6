package serve

import (
	"io"
	"net/http"
)

// A heldResponse holds its status back until there is content, so that a first
// read that fails can still be answered with an error.
type heldResponse struct {
	http.ResponseWriter
	status   int
	released bool
	err      error
}

func (r *heldResponse) WriteHeader(status int) { r.status = status }

func (r *heldResponse) release() {
	if !r.released {
		r.released = true
		r.ResponseWriter.WriteHeader(r.status)
	}
}

func (r *heldResponse) Write(p []byte) (int, error) {
	r.release()
	return r.ResponseWriter.Write(p)
}

// ReadFrom reads in large pieces, and keeps the error that ServeContent drops.
func (r *heldResponse) ReadFrom(content io.Reader) (n int64, _ error) {
	size := int64(1 << 20)
	if limited, ok := content.(*io.LimitedReader); ok {
		size = min(size, limited.N+1)
	}
	n, r.err = io.CopyBuffer(struct{ io.Writer }{r}, content, make([]byte, size))
	return n, r.err
}
