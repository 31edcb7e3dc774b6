//go:build integration

package python_test

import (
	"encoding/xml"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// TestEngines runs the tests of the Python package, on real Ray and Spark, and
// reports each as its own.
func TestEngines(t *testing.T) {
	python, reportPath := testenv.Python(t, "engines"), filepath.Join(t.TempDir(), "report.xml")
	testenv.Program(t, "java")
	testenv.Program(t, "ip")
	testenv.NeedNetworkNamespace(t)
	pytest := e2e.Command(t, python, "tests/loopback.py", "-m", "pytest", "--tb=short", "--junitxml", reportPath)
	pytest.Dir = filepath.Join(testenv.Root(), "python")
	pytest.Env = append(pytest.Env, "ZARRFS_BINARY="+e2e.Binary(t), "MINIO="+testenv.Program(t, "minio"), "FAKE_GCS="+testenv.Program(t, "fake-gcs-server"))
	if r := e2e.Finish(t, pytest); r.Status != 0 {
		t.Errorf("pytest: status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
	}
	type outcome struct {
		Message string `xml:"message,attr"`
	}
	var report struct {
		Cases []struct {
			Module  string   `xml:"classname,attr"`
			Name    string   `xml:"name,attr"`
			Skipped *outcome `xml:"skipped"`
			Failure *outcome `xml:"failure"`
			Error   *outcome `xml:"error"`
		} `xml:"testsuite>testcase"`
	}
	testenv.Check(t, xml.Unmarshal(e2e.ReadFile(t, reportPath), &report))
	for _, c := range report.Cases {
		t.Run(c.Module+"."+c.Name, func(t *testing.T) {
			if c.Failure != nil || c.Error != nil {
				t.Fail()
			} else if c.Skipped != nil {
				t.Skip(c.Skipped.Message)
			}
		})
	}
}
