package objects

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/sys/spill"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/request"
)

var (
	absent = store.Condition{Absent: true}
	small  = []byte("small")
	large  = testenv.Noise(1, minPartSize+100)
)

func unchanged(t *testing.T, dir *Dir, key string) store.Condition {
	t.Helper()
	file, err := store.Stat(t.Context(), dir, key)
	testenv.Check(t, err)
	return store.Condition{Version: file.Info().Version}
}

// The rival writes after every check that the client could make, so only the
// server can save its object.
func TestARivalsWriteSurvivesOnEveryServerThatCanTell(t *testing.T) {
	for name, habits := range map[string][requestKinds]habit{
		"AWS":                    {enforces, enforces, enforces},
		"Ceph 16":                {wantsBareTags, ignores, ignores},
		"bare tags throughout":   {wantsBareTags, wantsBareTags, wantsBareTags},
		"no tag ever matches":    {enforces, refusesAllTags, refusesAllTags},
		"puts are all it checks": {enforces, notImplemented, notImplemented},
	} {
		for _, data := range [][]byte{small, large} {
			t.Run(fmt.Sprint(name, ", ", len(data)), func(t *testing.T) {
				ctx, server := t.Context(), &fakeServer{habits: habits}
				dir := server.dir(request.Options{})
				loseRace := func(c store.Condition) {
					t.Helper()
					server.before = func(request, key string) error {
						if request == "get" || key != "key" {
							return nil
						}
						return server.change(putRequest, Write{Key: key}, []byte("rival"))
					}
					err := store.PutBytes(ctx, dir, "key", c, data)
					if !errors.Is(err, store.ErrConflict) || string(server.objects["key"].data) != "rival" {
						t.Fatalf("the rival's write is lost, or no conflict: %v", err)
					}
					server.before = nil
				}
				loseRace(absent)
				loseRace(unchanged(t, dir, "key"))
				testenv.Check(t, store.PutBytes(ctx, dir, "key", unchanged(t, dir, "key"), data))
				if !bytes.Equal(server.objects["key"].data, data) {
					t.Error("wrong bytes are stored")
				}
				testenv.Check(t, store.Delete(ctx, dir, "key", unchanged(t, dir, "key")))
				if len(server.objects) != 0 || server.uploads != 0 {
					t.Errorf("%d objects and %d uploads are left", len(server.objects), server.uploads)
				}
			})
		}
	}
}

func TestAConditionIsNeverSilentlyIgnored(t *testing.T) {
	for _, h := range []habit{ignores, refusesAllTags, notImplemented} {
		ctx, server := t.Context(), &fakeServer{habits: [requestKinds]habit{h, h, h}}
		dir := server.dir(request.Options{})
		if err := store.PutBytes(ctx, dir, "key", absent, small); !errors.Is(err, errors.ErrUnsupported) || len(server.objects) != 0 {
			t.Errorf("habit %d: %v, and %d objects are stored", h, err, len(server.objects))
		}
		if enforced, err := dir.EnforcesConditions(ctx); enforced || err != nil {
			t.Errorf("habit %d: EnforcesConditions = %t, %v", h, enforced, err)
		}
		testenv.Check(t, store.PutBytes(ctx, dir, "key", store.Condition{}, small))
	}
}

func TestAnUnenforcedConditionIsStillChecked(t *testing.T) {
	ctx, server := t.Context(), &fakeServer{habits: [requestKinds]habit{ignores, ignores, ignores}}
	dir := server.dir(request.Options{AllowUnenforcedConditions: true})
	for _, data := range [][]byte{small, large} {
		key := fmt.Sprint(len(data))
		testenv.Check(t, store.PutBytes(ctx, dir, key, absent, data))
		first := unchanged(t, dir, key)
		testenv.Check(t, store.PutBytes(ctx, dir, key, first, data))
		for _, broken := range []store.Condition{absent, first} {
			if err := store.PutBytes(ctx, dir, key, broken, data); !errors.Is(err, store.ErrConflict) {
				t.Errorf("%s with %+v: %v", key, broken, err)
			}
		}
	}
}

func TestARefusalOfTheCurrentTagIsNoConflict(t *testing.T) {
	ctx, server := t.Context(), &fakeServer{}
	dir := server.dir(request.Options{})
	testenv.Check(t, store.PutBytes(ctx, dir, "key", absent, small))
	server.habits[putRequest] = refusesAllTags
	if err := store.PutBytes(ctx, dir, "key", unchanged(t, dir, "key"), small); !errors.Is(err, errRightTagRefused) {
		t.Errorf("got %v", err)
	}
}

func TestOnePutHasALimit(t *testing.T) {
	server := &fakeServer{habits: [requestKinds]habit{uploadRequest: ignores}, limits: Limits{RequestSize: minPartSize + 99, Parts: 100}}
	dir := server.dir(request.Options{})
	if err := store.PutBytes(t.Context(), dir, "key", absent, large); !errors.Is(err, store.ErrTooLarge) || len(server.objects) != 0 {
		t.Errorf("got %v, and %d objects are stored", err, len(server.objects))
	}
	testenv.Check(t, store.PutBytes(t.Context(), dir, "key", absent, large[1:]))
}

func TestA409OnCompletingAnUploadIsAConflict(t *testing.T) {
	raced := map[string]bool{}
	server := &fakeServer{before: func(request, key string) error {
		if request != "finish" || raced[key] {
			return nil
		}
		raced[key] = true
		return &StatusError{Status: http.StatusConflict, Retryable: true}
	}}
	dir := server.dir(request.Options{})
	if err := store.PutBytes(t.Context(), dir, "key", absent, large); !errors.Is(err, store.ErrConflict) || server.uploads != 0 {
		t.Errorf("got %v, and %d uploads are left", err, server.uploads)
	}
	if !dir.bucket.knownSupport(uploadRequest).enforced {
		t.Error("the probe took its own 409 for an answer")
	}
	testenv.Check(t, store.PutBytes(t.Context(), dir, "key", absent, large))
}

func TestAProbeBearsOneWriteASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last time.Time
		server := &fakeServer{before: func(request, _ string) error {
			if request == "get" {
				return nil
			}
			if time.Since(last) < time.Second {
				return NewStatusError(&http.Response{StatusCode: http.StatusTooManyRequests}, "")
			}
			last = time.Now()
			return nil
		}}
		if enforced, err := server.dir(request.Options{}).EnforcesConditions(t.Context()); !enforced || err != nil || server.writes != 3 {
			t.Errorf("got %t, %v after %d writes", enforced, err, server.writes)
		}
	})
}

func TestThrottlingIsBorneForAMinute(t *testing.T) {
	for lasts, wantError := range map[time.Duration]bool{time.Minute: false, 70 * time.Second: true} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			server := &fakeServer{before: func(string, string) error {
				if time.Since(began) < lasts {
					return NewStatusError(&http.Response{StatusCode: http.StatusTooManyRequests}, "")
				}
				return nil
			}}
			err := store.PutBytes(t.Context(), server.dir(request.Options{}), "key", store.Condition{}, small)
			if (err != nil) != wantError {
				t.Errorf("throttled for %v: %v", lasts, err)
			}
		})
	}
}

func TestPartsAreEqualAndHoldTheObject(t *testing.T) {
	limits := Limits{RequestSize: 5 << 30, Parts: 10_000}
	for _, c := range []struct {
		size, expected int64
		equal          bool
	}{
		{62 << 30, 0, true}, {2 << 40, 0, false}, {80 << 30, 80 << 30, true},
		{8000*minPartSize + 1, 8000*minPartSize + 1, true}, {5 << 40, 5 << 40, true}, {2 << 40, 100 << 30, false},
	} {
		number, sizes := 0, map[int64]bool{}
		for left := c.size; left > 0; {
			number++
			size := limits.partSize(number, c.expected)
			sizes[size] = true
			left -= size
			if size > limits.RequestSize || size < minPartSize {
				t.Fatalf("%+v: part %d has %d bytes", c, number, size)
			}
		}
		if number > limits.Parts || c.equal && len(sizes) > 1 {
			t.Errorf("%+v: %d parts of %d sizes", c, number, len(sizes))
		}
	}
}

func TestLargePartsWaitInFiles(t *testing.T) {
	server, files := &fakeServer{}, 0
	dir := server.dir(request.Options{NewTempFile: func() (request.TempFile, error) {
		files++
		return spill.CreateFile("")
	}})
	data := bytes.Repeat(large, 2)
	testenv.Check(t, store.Put(t.Context(), dir, "key", store.Condition{}, func(w io.Writer) error {
		store.ExpectSize(w, 100<<30)
		_, err := io.Copy(w, struct{ io.Reader }{bytes.NewReader(data)})
		return err
	}))
	if !maps.Equal(server.partSizes, map[int]int64{1: 2 * minPartSize, 2: 200}) || files != 1 || !bytes.Equal(server.objects["key"].data, data) {
		t.Errorf("wrong bytes, or parts of %v in %d files", server.partSizes, files)
	}
}

func TestARefusalIsAbsentOnlyWhileTheCredentialsWork(t *testing.T) {
	ctx, server := t.Context(), &fakeServer{}
	dir := server.dir(request.Options{AbsentStatus: []int{http.StatusForbidden}})
	testenv.Check(t, store.PutBytes(ctx, dir, "known", store.Condition{}, small))
	unchanged(t, dir, "known")
	for _, expired := range []bool{false, true} {
		server.before = func(_, key string) error {
			if expired || key != "known" {
				return &StatusError{Status: http.StatusForbidden}
			}
			return nil
		}
		_, err := store.Stat(ctx, dir, "other")
		if err == nil || errors.Is(err, store.ErrNotFound) == expired || strings.Contains(option.FlagText(err), "--absent-status") {
			t.Errorf("expired %t: %v", expired, err)
		}
	}
}
