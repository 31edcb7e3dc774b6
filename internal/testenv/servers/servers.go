// Package servers runs object stores on loopback for tests and benchmarks, and
// a proxy that delays, counts and damages what they send.
package servers

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// Bucket is the bucket that each server starts with.
const Bucket = "bucket"

// The credentials that MinIO and Ceph accept.
const (
	AccessKey = "zarrfs-test"
	SecretKey = "zarrfs-test-secret-key"
)

// startTime bounds the wait for a server, on a busy machine.
const startTime = 3 * time.Minute

// lessCollection has a server that is written in Go spend memory rather than CPU time.
const lessCollection = "GOGC=400"

// A Server is a running object store.
type Server struct {
	// URL is its address, and Root the s3://, gs:// or az:// URL of its bucket.
	URL, Root string
	stop      func()
}

// Stop ends the server.
func (s *Server) Stop() { s.stop() }

// Env returns the environment that points the AWS, Google and Azure clients at
// endpoint, and keeps them from the user's settings and from metadata services.
func Env(endpoint string) []string {
	return append([]string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey, "AWS_SESSION_TOKEN=", "AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
		"STORAGE_EMULATOR_HOST=" + endpoint, "GOOGLE_APPLICATION_CREDENTIALS=" + os.DevNull,
	}, azureEnv(endpoint)...)
}

// StartMinIO runs the MinIO at program, with its data in dir.
func StartMinIO(program, dir string) (*Server, error) {
	// A folder is a bucket to MinIO.
	if err := os.MkdirAll(filepath.Join(dir, "data", Bucket), 0o755); err != nil {
		return nil, err
	}
	return start("s3", "/minio/health/cluster", func(port string) *exec.Cmd {
		command := exec.Command(program, "server", "--quiet", "--address", "127.0.0.1:"+port,
			"--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data"))
		command.Env = []string{
			"HOME=" + dir, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=on",
			"MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_API_ODIRECT=off",
			lessCollection,
		}
		return command
	})
}

// StartFakeGCS runs the fake-gcs-server at program, with its data in memory.
func StartFakeGCS(program, dir string) (*Server, error) {
	if err := os.MkdirAll(filepath.Join(dir, Bucket), 0o755); err != nil {
		return nil, err
	}
	return start("gs", "/storage/v1/b/"+Bucket, func(port string) *exec.Cmd {
		command := exec.Command(program, "-scheme", "http", "-host", "127.0.0.1", "-port", port,
			"-backend", "memory", "-data", dir, "-log-level", "error")
		command.Env = []string{lessCollection}
		return command
	})
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func start(scheme, health string, build func(port string) *exec.Cmd) (*Server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	server := &Server{URL: "http://127.0.0.1:" + port, Root: scheme + "://" + Bucket}
	return launch(build(port), server, func() bool {
		response, err := http.Get(server.URL + health)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// launch starts the command of a server, and returns the server once it is ready.
func launch(command *exec.Cmd, server *Server, ready func() bool) (*Server, error) {
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	command.SysProcAttr = endWithParent()
	if err := command.Start(); err != nil {
		return nil, err
	}
	running, ended := context.WithCancel(context.Background())
	go func() {
		_ = command.Wait() // it only ever ends by being killed, or with output that says why
		ended()
	}()
	server.stop = func() {
		_ = command.Process.Kill() // it may have ended already
		<-running.Done()
	}
	for deadline := time.Now().Add(startTime); running.Err() == nil && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if ready() {
			return server, nil
		}
	}
	server.Stop()
	return nil, fmt.Errorf("%s did not come up:\n%s", command.Path, &output)
}
