package gcs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store/internal/objects"
)

// maxDocument bounds a JSON answer. A page of 1,000 names is far smaller.
const maxDocument = 64 << 20

type service struct {
	transport *objects.Transport
	endpoint  string
	tokens    *tokens // nil if anonymous
	// If pays is set, requests are billed to project, or else to that of the credentials.
	pays    bool
	project string
}

// do sends a request, and makes an error of any status from 400 up.
func (s *service) do(ctx context.Context, method, target string, header http.Header, body *io.SectionReader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target, nil)
	if err != nil {
		return nil, errors.New("the storage endpoint is not a valid URL; check STORAGE_EMULATOR_HOST")
	}
	if header != nil {
		request.Header = header
	}
	if body != nil {
		request.Body, request.ContentLength = io.NopCloser(body), body.Size()
	}
	reused := s.tokens != nil && s.tokens.current.Load().Valid()
	if s.tokens != nil {
		token, err := s.tokens.get(ctx)
		if err != nil {
			return nil, err
		}
		token.SetAuthHeader(request)
	}
	if s.pays {
		if err := s.bill(request); err != nil {
			return nil, err
		}
	}
	response, err := s.transport.Do(request)
	if err != nil || response.StatusCode < 300 || response.StatusCode == statusResumeIncomplete && method == http.MethodPut {
		return response, err
	}
	explanation := objects.Discard(response)
	status := objects.NewStatusError(response, message(explanation))
	if bytes.Contains(bytes.ToLower(explanation), []byte("requester pays")) {
		status.Denied, status.Unrelated = true, true
		return nil, option.Errorf("%w (to pay for the requests yourself, pass --requester-pays with your project)", status)
	}
	switch status.Status {
	case http.StatusServiceUnavailable:
		status.Throttled = true // while it scales up for a busy bucket
	case http.StatusUnauthorized, http.StatusForbidden:
		// A refusal that may hide an absent object names a permission on objects.
		// Others are about credentials, billing or quotas.
		status.Denied = status.Detail != "" && !strings.Contains(status.Detail, "storage.objects.") ||
			status.Status == http.StatusUnauthorized && s.tokens != nil
	}
	if status.Status == http.StatusUnauthorized && s.tokens != nil {
		s.tokens.current.Store(nil)
		if reused {
			return nil, objects.Transient(status) // a cached token may have been revoked, so try a new one
		}
	}
	return nil, status
}

// message extracts the explanation from an error's body, which is JSON except
// for downloads.
func message(body []byte) string {
	var document struct{ Error struct{ Message string } }
	if json.Unmarshal(body, &document) == nil {
		return document.Error.Message
	}
	if line, _, _ := strings.Cut(string(body), "\n"); !strings.HasPrefix(line, "<") {
		return line[:min(len(line), 400)]
	}
	return ""
}

func decode(response *http.Response, target any) error {
	defer objects.Discard(response)
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(target); err != nil {
		return objects.Transient(err)
	}
	return nil
}

// bucket is an [objects.WriteClient].
type bucket struct {
	*service
	name string
	seen atomic.Pointer[time.Time] // when it was last known to exist
}

func (b *bucket) url(api, key string, query url.Values) string {
	if key != "" {
		key = "/" + url.PathEscape(key)
	}
	return b.endpoint + api + "/storage/v1/b/" + url.PathEscape(b.name) + "/o" + key + "?" + query.Encode()
}

// conditions returns the query that makes a request depend on a generation.
func conditions(w objects.Write) url.Values {
	switch {
	case w.Absent:
		return url.Values{"ifGenerationMatch": {"0"}}
	case w.Tag != "":
		return url.Values{"ifGenerationMatch": {w.Tag}}
	}
	return url.Values{}
}

func (b *bucket) Get(ctx context.Context, key, byteRange, tag string) (*objects.Response, error) {
	query := conditions(objects.Write{Tag: tag})
	query.Set("alt", "media")
	// A public object is served from caches for an hour by default.
	header := http.Header{"Cache-Control": {"no-cache"}}
	if byteRange != "" {
		header.Set("Range", byteRange)
	}
	response, err := b.do(ctx, http.MethodGet, b.url("/download", key, query), header, nil) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, b.explain(ctx, err)
	}
	generation := response.Header.Get("X-Goog-Generation")
	if generation == "" {
		objects.Discard(response)
		return nil, objects.Transient(errors.New("the answer names no generation, so it is not from Cloud Storage"))
	}
	// An object stored with gzip as its encoding comes inflated and whole, or,
	// if it forbids that, as it is stored.
	return &objects.Response{Response: response, Tag: generation, Encoding: objects.Encoding(response)}, nil
}

// explain marks a 404 as a missing object only if the bucket exists, since a missing
// bucket has the same status. When in doubt it lists the bucket.
func (b *bucket) explain(ctx context.Context, err error) error {
	const bucketTTL = 5 * time.Second
	status, ok := errors.AsType[*objects.StatusError](err)
	if !ok || status.Status != http.StatusNotFound {
		return err
	}
	if !strings.HasPrefix(status.Detail, "No such object") {
		if seen := b.seen.Load(); seen == nil || time.Since(*seen) > bucketTTL || strings.Contains(status.Detail, "bucket") {
			if _, err := b.List(ctx, ".zarrfs-none/", "", 1); err != nil {
				return err
			}
		}
	}
	status.Missing = true
	return status
}

func (b *bucket) List(ctx context.Context, prefix, token string, limit int) (objects.Page, error) {
	query := url.Values{"prefix": {prefix}, "delimiter": {"/"}, "fields": {"kind,nextPageToken,prefixes,items(name,size)"}}
	if token != "" {
		query.Set("pageToken", token)
	}
	if limit > 0 {
		query.Set("maxResults", strconv.Itoa(limit))
	}
	response, err := b.do(ctx, http.MethodGet, b.url("", "", query), nil, nil) //nolint:bodyclose // decode does
	if status, ok := errors.AsType[*objects.StatusError](err); ok && status.Status == http.StatusNotFound {
		status.Detail, status.Unrelated = "the bucket does not exist", true
	}
	if err != nil {
		return objects.Page{}, err
	}
	var listing struct {
		Kind, NextPageToken string
		Prefixes            []string
		Items               []struct{ Name, Size string }
	}
	if err := decode(response, &listing); err != nil {
		return objects.Page{}, err
	}
	if listing.Kind != "storage#objects" {
		return objects.Page{}, errors.New("the answer is not a listing of Cloud Storage")
	}
	b.seen.Store(new(time.Now()))
	page := objects.Page{Next: listing.NextPageToken}
	for _, item := range listing.Items {
		page.Items = append(page.Items, objects.Item{Key: item.Name, Empty: item.Size == "0"})
	}
	for _, prefix := range listing.Prefixes {
		page.Items = append(page.Items, objects.Item{Key: prefix})
	}
	return page, nil
}
