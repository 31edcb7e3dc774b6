package references_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
)

func targetsOf(t testing.TB, source string, format references.Format, follows ...string) *references.Targets {
	t.Helper()
	c := cache.New(cache.Options{})
	t.Cleanup(c.Close)
	opener := testenv.Must(remote.New(remote.Options{Cache: c, Source: source, Headers: []string{"X-Key: secret"}}))
	options := references.Options{Format: format, Source: location.Location(source), Cache: c, TTL: time.Hour}
	options.Dir = func(at location.Location, mayRedirect func(location.Location) error) (store.Dir, error) {
		if at.IsURL() {
			return opener.Targets(at, options.Source, mayRedirect)
		}
		return new(local.FS).OpenDir(string(at))
	}
	for _, text := range follows {
		options.Follow = append(options.Follow, testenv.Must(references.ParseFollow(text, location.Parse)))
	}
	return references.New(options)
}

func read(targets *references.Targets, r references.Reference) (string, error) {
	ctx := context.Background()
	file, err := targets.File(ctx, r)
	if err != nil {
		return "", err
	}
	data, err := store.ReadRange(ctx, file, store.Range{Length: 1 << 20})
	return string(data), err
}

func whole(at string) references.Reference { return references.Reference{Location: at, Whole: true} }

func wantRead(t *testing.T, targets *references.Targets, r references.Reference, want string) {
	t.Helper()
	if got, err := read(targets, r); got != want || err != nil {
		t.Errorf("%+v gave %q, %v; want %q", r, got, err, want)
	}
}

func wantFailure(t *testing.T, targets *references.Targets, r references.Reference, text string) {
	t.Helper()
	got, err := read(targets, r)
	if err == nil || errors.Is(err, store.ErrNotFound) || !strings.Contains(option.FlagText(err)+"\n", text) {
		t.Errorf("%+v gave %q, %v; want a failure with %q", r, got, err, text)
	}
}

func listing(locations ...string) references.Listing {
	return func(context.Context) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) {
			for _, at := range locations {
				if !yield(at, nil) {
					return
				}
			}
		}
	}
}

// folders returns a directory whose folder "home" holds the source.
func folders(t *testing.T) string {
	top := testenv.WriteFiles(t, testenv.Must(filepath.EvalSymlinks(t.TempDir())), map[string]string{
		"home/a": "0123456789", "home/sub/b c": "b", "home/100%25": "percent", "home/.key": "hidden", "home/.ssh/id": "hidden",
		"home2/a": "neighbour", "other/a": "other", "other/.cache/a": "cached", "it's year=2020/a": "hive",
	})
	for link, to := range map[string]string{"home/in": "sub", "home/out": "../other", "home/key": ".ssh/id", "alias": "home", "other/on": "../home2"} {
		testenv.Check(t, os.Symlink(to, filepath.Join(top, link)))
	}
	return top
}

func TestReferencesStayBelowTheSource(t *testing.T) {
	top := folders(t)
	targets := targetsOf(t, top+"/alias/refs.json", references.Format{})
	wantRead(t, targets, references.Reference{Location: "a", Offset: 2, Length: 3}, "234")
	for _, at := range []string{"sub/b c", "./in/b c", "../home/sub/b c", top + "/alias/sub/b c", "file://" + top + "/home//sub/b c", "file://sub/b c"} {
		wantRead(t, targets, whole(at), "b")
	}
	wantRead(t, targets, whole("100%25"), "percent")
	for at, flag := range map[string]string{
		"../other/a":                   top + "/other/\n",
		"sub/../../other/a":            top + "/other/\n",
		"../home2/a":                   top + "/home2/\n",
		"out/a":                        top + "/other/\n",
		"file://" + top + "/other/a":   "file://" + top + "/other/\n",
		".key":                         top + "/home/.key\n",
		".ssh/id":                      top + "/home/.ssh/\n",
		"key":                          top + "/home/.ssh/\n",
		"../gone/a":                    top + "/gone/ (nothing can be read there",
		"s3://bucket/key/a":            "s3://bucket/key/\n",
		"http://u:pw@localhost/d/a?s=": "http://localhost/d/\n",
	} {
		wantFailure(t, targets, whole(at), "--follow "+flag)
	}
	wantFailure(t, targets, whole("zip://a::s3://bucket/a.zip"), "chain of fsspec URLs")

	escaped := targetsOf(t, top+"/home/repo", references.Format{Escaped: true})
	wantRead(t, escaped, whole("file://"+top+"/home/sub/b%20c"), "b")
	wantFailure(t, escaped, whole("file://"+top+"/home/%2e%2e%2fother/a"), "--follow")
	wantFailure(t, escaped, whole("file://"+top+"/home/%2ekey"), "hidden")
}

func TestFollowPermitsWholeNamesBelowItsPrefix(t *testing.T) {
	top := folders(t)
	targets := targetsOf(t, top+"/elsewhere/refs.json", references.Format{},
		top+"/other", "s3://old/data="+top+"/home", "gs://old/data/sub/ = file://"+top+"/other/", "bucket="+top+"/home")
	wantRead(t, targets, whole("../other/a"), "other")
	wantRead(t, targets, whole("../other/.cache/a"), "cached")
	wantRead(t, targets, whole("s3://old/data/sub/b c"), "b")
	wantRead(t, targets, whole("simplecache::gcs://old/data/sub/a"), "other")
	wantRead(t, targets, whole("bucket/sub/b c"), "b")
	for _, at := range []string{"s3://old/data2/a", "s3://old/data/../home2/a", "../other/on/a", "../home2/a"} {
		wantFailure(t, targets, whole(at), "--follow")
	}
}

func TestTheSuggestedFlagWorksInAShell(t *testing.T) {
	top := folders(t)
	for _, at := range []string{"../it's year=2020/a", ".key", "out/a", "key", "file://" + top + "/other/.cache/a"} {
		_, err := read(targetsOf(t, top+"/home/refs.json", references.Format{}), whole(at))
		_, flag, _ := strings.Cut(option.FlagText(err), "add --follow ")
		value := testenv.Run(t, "bash", "-c", "printf %s "+flag)
		if _, err := read(targetsOf(t, top+"/home/refs.json", references.Format{}, value), whole(at)); err != nil {
			t.Errorf("%s with --follow %s: %v", at, flag, err)
		}
	}
}

func TestBadTargetsAreFailures(t *testing.T) {
	top := folders(t)
	modified := time.Unix(1_700_000_000, 5e8)
	testenv.Check(t, os.Chtimes(top+"/home/a", modified, modified))
	targets := targetsOf(t, top+"/home/refs.json", references.Format{})
	wantRead(t, targets, references.Reference{Location: "a", Offset: 9, Length: 1, NotAfter: time.Unix(1_700_000_000, 0)}, "9")
	for text, r := range map[string]references.Reference{
		"is missing":     whole("none"),
		"b is missing":   whole("a/b"),
		"is a directory": whole("sub"),
		"too short":      {Location: "a", Offset: 9, Length: 2},
		"it has 10":      {Location: "a", Offset: 1 << 62, Length: 1 << 62},
		"cannot have":    {Location: "a", Offset: -1, Length: 1},
		"its ETag":       {Location: "a", Length: 1, ETag: "other"},
		"was modified":   {Location: "a", Length: 1, NotAfter: time.Unix(1_699_999_999, 0)},
	} {
		wantFailure(t, targets, r, text)
	}
}

func TestChunksAreAsPrivateAsTheFoldersOfTheirTargets(t *testing.T) {
	top := folders(t)
	testenv.Check(t, os.Chmod(top+"/home/sub", 0o700))
	file := testenv.Must(targetsOf(t, top+"/home/refs.json", references.Format{}).File(t.Context(), whole("in/b c")))
	if got := file.Info().Access.Readers; got != store.OwnerOnly {
		t.Errorf("the readers are %v", got)
	}
}

// A server has content at every path but those that redirect, and records its requests.
type server struct {
	*httptest.Server
	mu        sync.Mutex
	content   string
	redirects map[string]string
	requests  []string
}

func newServer(t *testing.T, content string) *server {
	s := &server{content: content, redirects: map[string]string{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, password, _ := r.BasicAuth()
		s.requests = append(s.requests, fmt.Sprint(r.URL, "|", password, "|", r.Header.Get("X-Key")))
		if to, found := s.redirects[r.URL.Path]; found {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		w.Header().Set("ETag", `"`+s.content+`"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(s.content))
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if diff := cmp.Diff(want, slices.Compact(s.requests), cmp.Comparer(slices.Equal[[]string])); diff != "" {
		t.Error(diff)
	}
	s.requests = nil
}

func TestSecretsAndRedirectsStayWithinBounds(t *testing.T) {
	home, other := newServer(t, "home"), newServer(t, "other")
	home.redirects = map[string]string{"/d/moved": "/d/a", "/d/up": "/private/a", "/d/away": other.URL + "/e/a?ticket=1"}
	source := strings.Replace(home.URL, "//", "//user:password@", 1) + "/d/refs.json?token=t"

	targets := targetsOf(t, source, references.Format{})
	wantRead(t, targets, whole(home.URL+"/d/a"), "home")
	home.wantRequests(t, "/d/a?token=t|password|secret")
	for _, at := range []string{"../a", home.URL + "/d/%2e%2e/a", home.URL + "/d/.git/a", other.URL + "/e/a", "/etc/hostname"} {
		wantFailure(t, targets, whole(at), "--follow")
	}
	wantFailure(t, targets, whole("..;/a"), `".."`)
	wantFailure(t, targets, whole(home.URL+"/d/%252e%252e/a"), `".."`)
	home.wantRequests(t)
	wantRead(t, targets, whole("moved"), "home")
	wantFailure(t, targets, whole("up"), "--follow "+home.URL+"/private/\n")
	wantFailure(t, targets, whole("away"), "--follow "+other.URL+"/e/\n")
	other.wantRequests(t)

	targets = targetsOf(t, source, references.Format{}, other.URL+"/e/", "s3://old="+other.URL+"/f?own=1")
	wantRead(t, targets, whole("away"), "other")
	wantRead(t, targets, whole(other.URL+"/e/b"), "other")
	wantRead(t, targets, whole("s3://old/c d"), "other")
	other.wantRequests(t, "/e/a?ticket=1||", "/e/b||", "/f/c%20d?own=1||")
}

func TestATargetIsLookedUpOnceAndAgainAfterAChange(t *testing.T) {
	s := newServer(t, "first")
	targets := targetsOf(t, s.URL+"/refs.json", references.Format{})
	var file store.File
	for offset := range int64(4) {
		file = testenv.Must(targets.File(t.Context(), references.Reference{Location: "a", Offset: offset, Length: 1, ETag: "first"}))
	}
	s.mu.Lock()
	if len(s.requests) != 1 {
		t.Errorf("the requests are %v", s.requests)
	}
	s.content = "second"
	s.mu.Unlock()
	if _, err := file.ReadAt(t.Context(), make([]byte, 1), 0); !errors.Is(err, store.ErrChanged) {
		t.Errorf("a read of the old version gave %v", err)
	}
	wantRead(t, targets, whole("a"), "second")
	wantFailure(t, targets, references.Reference{Location: "a", Length: 1, ETag: `"first"`}, "has changed")
	wantFailure(t, targets, references.Reference{Location: "a", Length: 1, NotAfter: time.Now()}, "sends none")
}

func TestPrefixesAndLocations(t *testing.T) {
	top := folders(t)
	all := listing("a", "sub/b c", "s3://b/era5/2020/a", "s3://b/era5/2021/a", "gs://old/x/a", "/srv/data/1/a", "/srv/data/2/a", "zip://b::/opt/a", ".key")
	targets := targetsOf(t, top+"/home/refs.json", references.Format{All: all, Sample: all}, "gs://old="+top+"/other")
	want := []references.Prefix{
		{Prefix: "/opt/", Needs: "--follow /opt/"},
		{Prefix: "/srv/data/", Needs: "--follow /srv/data/"},
		{Prefix: top + "/home/"},
		{Prefix: top + "/home/.key", Needs: "--follow " + top + "/home/.key"},
		{Prefix: "gs://old/x/", Location: top + "/other/x/"},
		{Prefix: "s3://b/era5/", Needs: "--follow s3://b/era5/"},
	}
	slices.SortFunc(want, func(a, b references.Prefix) int { return strings.Compare(a.Prefix, b.Prefix) })
	if diff := cmp.Diff(want, testenv.Must(targets.Prefixes(t.Context()))); diff != "" {
		t.Error(diff)
	}
	wantFailure(t, targets, whole("s3://b/era5/2020/a"), "--follow s3://b/era5/\n")

	found := map[string]bool{}
	for at, err := range targets.Locations(t.Context()) {
		found[string(at)] = err == nil
	}
	for _, at := range []string{top + "/home/sub/b c", top + "/other/x/a", "gs://old/x/a", "/opt/a"} {
		if !found[at] {
			t.Errorf("%s is not among %v", at, found)
		}
	}
}

func TestParseFollowRefusesWhatCannotWork(t *testing.T) {
	for _, text := range []string{"", "=/a", "/a=", "ftp://host/a", "/a=ftp://host/a", "http://"} {
		if follow, err := references.ParseFollow(text, location.Parse); err == nil {
			t.Errorf("%q gave %+v", text, follow)
		}
	}
}

// FuzzLocation checks that no spelling of a location opens anything outside the source's prefix.
func FuzzLocation(f *testing.F) {
	for _, seed := range []string{"a", "../a", "s3://b/d/%2e%2e/a", "file:///a", "https://u@h:443/d/a?q#f", "s3://b/d/.a"} {
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, written string, escaped bool) {
		c := cache.New(cache.Options{})
		defer c.Close()
		spy := &keySpy{}
		targets := references.New(references.Options{
			Format: references.Format{Escaped: escaped}, Source: "s3://b/d/refs.json", Cache: c,
			Dir: func(at location.Location, _ func(location.Location) error) (store.Dir, error) {
				spy.opened = string(at)
				return spy, nil
			},
		})
		_, err := targets.File(t.Context(), whole(written))
		if err == nil || errors.Is(err, store.ErrNotFound) || strings.Contains(err.Error(), "panic") && !strings.Contains(written, "panic") {
			t.Errorf("the error is %v", err)
		}
		if spy.opened != "" && (!strings.HasPrefix(spy.opened+"/", "s3://b/d/") || strings.Contains(spy.opened, "/.")) {
			t.Errorf("%q opened %q", written, spy.opened)
		}
	})
}

type keySpy struct {
	store.Dir
	opened string
}

func (s *keySpy) Fetch(_ context.Context, key string, _ store.Range) (store.File, []byte, error) {
	s.opened = strings.TrimSuffix(s.opened, "/") + "/" + key
	return nil, nil, store.NotFound(key)
}
