package azure

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/zarrfs/zarrfs/store/internal/objects"
)

// apiVersion is the first whose listings can carry every name.
const apiVersion = "2021-02-12"

// container is an [objects.WriteClient].
type container struct {
	transport   *objects.Transport
	url         string
	credentials credentials
}

// A call is one request, for a blob or, without a key, for the container.
type call struct {
	method, key string
	query       url.Values
	header      http.Header
	body        *io.SectionReader
}

// escape leaves no "+" in the result, which some servers would read as a space.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// do sends a request, and makes an error of any status from 300 up.
func (c *container) do(ctx context.Context, call call) (*http.Response, error) {
	target := c.url
	if call.key != "" {
		target += "/" + strings.ReplaceAll(escape(call.key), "%2F", "/")
	}
	request, err := http.NewRequestWithContext(ctx, call.method, target, nil)
	if err != nil {
		return nil, errors.New("the Azure endpoint is not a valid URL")
	}
	request.URL.RawQuery = strings.ReplaceAll(call.query.Encode(), "+", "%20")
	if call.header != nil {
		request.Header = call.header
	}
	request.Header.Set("X-Ms-Version", apiVersion)
	request.Header.Set("User-Agent", "zarrfs")
	if call.body != nil && call.body.Size() > 0 {
		request.Body, request.ContentLength = io.NopCloser(call.body), call.body.Size()
	}
	if err := c.credentials.authorize(request); err != nil {
		return nil, err
	}
	response, err := c.transport.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	failure := c.translate(response)
	if login, ok := c.credentials.(*tokens); ok && failure.status.Status == http.StatusUnauthorized {
		failure.status.Retryable = login.forget(request)
	}
	return nil, failure
}

func (c *container) Get(ctx context.Context, key, byteRange, tag string) (*objects.Response, error) {
	header := http.Header{}
	if byteRange != "" {
		header.Set("Range", byteRange)
	}
	if tag != "" {
		header.Set("If-Match", tag)
	}
	response, err := c.do(ctx, call{method: http.MethodGet, key: key, header: header}) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, err
	}
	tag = response.Header.Get("ETag")
	switch {
	case isDirectory(response):
		err = objects.ErrDirectory
	case response.Header.Get("X-Ms-Copy-Status") == "pending":
		// Until the copy ends, the blob reads as empty or as zeros.
		err = errors.New("the blob is still being copied within Azure; try again when that has ended")
	case tag == "":
		err = objects.Transient(errors.New("the answer has no ETag, so it is not from Azure's blob service"))
	default:
		return &objects.Response{Response: response, Tag: tag, Encoding: objects.Encoding(response)}, nil
	}
	objects.Discard(response)
	return nil, err
}

// isDirectory recognises a directory of a hierarchical namespace, which reads like an
// empty blob, and the blobs by which Hadoop and blobfuse imitate one.
func isDirectory(response *http.Response) bool {
	return response.Header.Get("X-Ms-Resource-Type") == "directory" ||
		response.ContentLength == 0 && strings.EqualFold(response.Header.Get("X-Ms-Meta-Hdi_isfolder"), "true")
}

// properties returns the headers of a blob.
func (c *container) properties(ctx context.Context, key string) (http.Header, error) {
	response, err := c.do(ctx, call{method: http.MethodHead, key: key}) //nolint:bodyclose // Discard does
	if err != nil {
		return nil, err
	}
	objects.Discard(response)
	return response.Header, nil
}
