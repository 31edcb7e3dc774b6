package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store/internal/objects"
)

const maxRedirects = 10

// site is the [objects.Client] for everything under one URL.
type site struct {
	*Client
	base *url.URL
	// hasDirs is set once the server has served an index page or redirected to a
	// directory. After that, a 404 for a directory means that there is none.
	hasDirs atomic.Bool
}

// locate returns the URL of a path below the base, which is empty or starts with "/".
func (s *site) locate(below string) *url.URL {
	target := *s.base
	// S3 behind plain HTTP reads a bare "+" as a space.
	escaped := strings.ReplaceAll((&url.URL{Path: below}).EscapedPath(), "+", "%2B")
	target.Path = strings.TrimRight(s.base.Path, "/") + below
	target.RawPath = strings.TrimRight(s.base.EscapedPath(), "/") + escaped
	return &target
}

// trusts reports whether target may be sent the user's credentials, headers and query:
// it has the base's host, and its scheme or an upgrade to HTTPS.
func (s *site) trusts(target *url.URL) bool {
	upgraded := target.Scheme == "https" && s.base.Port() == ""
	return strings.EqualFold(target.Host, s.base.Host) && (target.Scheme == s.base.Scheme || upgraded)
}

// get follows redirects by itself, because net/http would hand the user's
// headers, and the query as the Referer, to whichever host it is sent to.
func (s *site) get(ctx context.Context, target *url.URL, header http.Header) (*http.Response, error) {
	key := s.keyOf(target)
	for range maxRedirects {
		response, err := s.transport.Do(s.newRequest(ctx, target, header))
		if err != nil || response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
			return response, err
		}
		objects.Discard(response)
		redirected := response.StatusCode/100 == 3
		if redirected && addsSlash(response, target) && endsWithKey(target, key) {
			s.hasDirs.Store(true)
			return nil, objects.ErrDirectory
		}
		next, err := response.Location()
		if !redirected || err != nil {
			return nil, statusError(response, target, key)
		}
		if s.checkRedirect != nil {
			if err := s.checkRedirect(next.String()); err != nil {
				return nil, err
			}
		}
		if s.trusts(next) {
			next.RawQuery = cmp.Or(next.RawQuery, s.base.RawQuery)
		} else if s.base.RawQuery != "" {
			next.RawQuery = strings.Trim(strings.Replace("&"+next.RawQuery+"&", "&"+s.base.RawQuery+"&", "&", 1), "&")
		}
		target = next
	}
	return nil, errors.New("too many redirects")
}

// keyOf returns the end of target's path that a redirect must preserve for its answer
// to be about the same key. That is empty for the top of a store, which may move to
// any name. An archive at the top keeps its name, because an absent one reads as fill
// values where it is a part of a larger store.
func (s *site) keyOf(target *url.URL) string {
	key := strings.TrimPrefix(target.Path, strings.TrimRight(s.base.Path, "/"))
	if key == "" && location.Location(target.Path).IsArchive() && !strings.HasSuffix(target.Path, "/") {
		return path.Base(target.Path)
	}
	return key
}

// statusError describes the answer from target, where the request for key ended.
// Only an answer about the key can say that it is absent: that of a login or
// error page to which the request was redirected cannot.
func statusError(response *http.Response, target *url.URL, key string) error {
	if !endsWithKey(target, key) && !endsWithKey(target, strings.TrimSuffix(key, "/")+"/index.html") {
		status := objects.NewStatusError(response, "the request was redirected to another page, which gave this answer (check the URL and credentials)")
		// A status other than 404 is left open to AbsentStatus, with which the user can say
		// that this is how the server reports absent keys.
		status.Unrelated = status.Status != http.StatusNotFound
		return status
	}
	// Azure behind a CDN or another domain also answers 404 for a container that is missing
	// or private, and never refuses a request because a blob is absent.
	if code := response.Header.Get("X-Ms-Error-Code"); isAzureFailure(response.StatusCode, code) {
		status := objects.NewStatusError(response, fmt.Sprintf("%.60q", code))
		status.Denied = status.Status != http.StatusNotFound
		status.Unrelated = !status.Denied
		return status
	}
	status := objects.NewStatusError(response, "")
	status.Missing = status.Status == http.StatusNotFound
	return status
}

// isAzureFailure reports whether a status that could stand for absence comes with a
// code by which Azure says otherwise.
func isAzureFailure(status int, code string) bool {
	if status == http.StatusNotFound {
		return code == "ContainerNotFound" || code == "ResourceNotFound"
	}
	return code != "" && (status == http.StatusUnauthorized || status == http.StatusForbidden)
}

// endsWithKey reports whether target's path ends in key, as it does on the original
// server and on a mirror.
func endsWithKey(target *url.URL, key string) bool {
	key = strings.Trim(key, "/")
	return key == "" || strings.HasSuffix(strings.TrimSuffix(target.Path, "/"), "/"+key)
}

// addsSlash reports whether a redirect says that target is a directory. Some
// servers leave the name unescaped, so that "a#b/" would lead to "a".
func addsSlash(redirect *http.Response, target *url.URL) bool {
	raw := strings.TrimSuffix(redirect.Header.Get("Location"), "?"+target.RawQuery)
	if raw == path.Base(target.Path)+"/" || strings.HasSuffix(raw, target.Path+"/") {
		return true
	}
	next, err := redirect.Location()
	return err == nil && next.Path == target.Path+"/"
}

func (s *site) newRequest(ctx context.Context, target *url.URL, header http.Header) *http.Request {
	request := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{"User-Agent": {"zarrfs"}}}
	if s.trusts(target) {
		if user := s.base.User; user != nil {
			password, _ := user.Password()
			request.SetBasicAuth(user.Username(), password)
		}
		maps.Copy(request.Header, s.header)
		request.Host = s.header.Get("Host")
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Accept-Encoding", "identity")
	return request.WithContext(ctx)
}

func (s *site) Get(ctx context.Context, key, byteRange, tag string) (*objects.Response, error) {
	header := http.Header{}
	if byteRange != "" {
		header.Set("Range", byteRange)
	}
	if strings.HasPrefix(tag, `"`) { // not a date, nor a weak tag, which never matches
		header.Set("If-Match", tag)
	}
	target := s.locate(strings.TrimSuffix("/"+key, "/"))
	response, err := s.get(ctx, target, header)
	if err != nil {
		return nil, err
	}
	if tag == "" && claimsHTML(response) && !strings.Contains(strings.ToLower(path.Ext(target.Path)), "htm") {
		objects.FreeSlot(response)
		if err := s.refusePage(ctx, target, key); err != nil {
			return nil, errors.Join(err, response.Body.Close())
		}
	}
	tag = cmp.Or(response.Header.Get("ETag"), response.Header.Get("Last-Modified"))
	isAzure := response.Header.Get("X-Ms-Blob-Type") != ""
	return &objects.Response{Response: response, Tag: tag, Encoding: objects.Encoding(response), NoSuffixRanges: isAzure}, nil
}
