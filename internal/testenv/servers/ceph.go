package servers

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// CephTenant owns the bucket of [StartCeph], so "tenant:bucket" names it too.
const CephTenant = "tenant"

// cephConfig describes one monitor and one OSD in memory, with no authentication
// between them. Its arguments are the data folder, the folder of libraries, the
// cluster's id and the monitor's port.
const cephConfig = `[global]
fsid = %[3]s
mon host = [v2:127.0.0.1:%[4]s]
public addr = 127.0.0.1
cluster addr = 127.0.0.1
auth cluster required = none
auth service required = none
auth client required = none
ms mon client mode = crc
osd pool default size = 1
osd pool default min size = 1
osd pool default pg num = 1
osd pool default pgp num = 1
osd pool default pg autoscale mode = off
osd crush chooseleaf type = 0
osd objectstore = memstore
memstore device bytes = 2000000000
paxos propose interval = 0.01
mon data avail crit = 0
run dir = %[1]s
crash dir = %[1]s
mon data = %[1]s/mon
osd data = %[1]s/osd
rgw data = %[1]s
admin socket =
log file =
mon cluster log file = /dev/null
plugin dir = %[2]s/ceph
erasure code dir = %[2]s/ceph/erasure-code
osd class dir = %[2]s/rados-classes
osd class load list = *
osd class default list = *
rgw thread pool size = 16
rgw enable lc threads = false
rgw dynamic resharding = false
`

// A cephCluster runs the programs of Debian's Ceph packages, unpacked in root.
type cephCluster struct {
	root, dir string
	env       []string
	daemons   []*exec.Cmd
}

// StartCeph runs Ceph's S3 gateway over a cluster in memory, which takes some
// seconds. root holds Debian's packages, unpacked, and dir gets the cluster's files.
func StartCeph(root, dir string) (*Server, error) {
	cluster := &cephCluster{root: root, dir: dir}
	server, err := cluster.start()
	if err != nil {
		cluster.stop()
		output, _ := os.ReadFile(cluster.logPath()) // the error is worth more than the log
		return nil, fmt.Errorf("starting Ceph: %w\n%s", err, output)
	}
	stopGateway := server.stop
	server.stop = func() {
		stopGateway()
		cluster.stop()
	}
	if err := MakeBucket(server.URL, Bucket); err != nil {
		server.Stop()
		return nil, err
	}
	return server, nil
}

func (c *cephCluster) start() (*Server, error) {
	const id = "7a617272-6673-4000-8000-000000000000"
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	if err := c.configure(id, port); err != nil {
		return nil, err
	}
	monmap := filepath.Join(c.dir, "monmap")
	for _, step := range []struct {
		run  func(args []string) error
		args []string
	}{
		{c.run, []string{"monmaptool", "--create", "--fsid", id, "--addv", "a", "[v2:127.0.0.1:" + port + "]", monmap}},
		{c.run, []string{"ceph-mon", "--mkfs", "-i", "a", "--monmap", monmap}},
		{c.startDaemon, []string{"ceph-mon", "-f", "-i", "a", "--public-addr", "v2:127.0.0.1:" + port}},
		{c.run, []string{"ceph-osd", "--mkfs", "-i", "0", "--no-mon-config"}},
		{c.startDaemon, []string{"ceph-osd", "-f", "-i", "0"}},
		// This waits for the OSD.
		{c.run, []string{"radosgw-admin", "user", "create", "--tenant", CephTenant, "--uid", "test", "--display-name", "test",
			"--access-key", AccessKey, "--secret", SecretKey}},
	} {
		if err := step.run(step.args); err != nil {
			return nil, fmt.Errorf("%s: %w", step.args[0], err)
		}
	}
	return start("s3", "/", func(port string) *exec.Cmd {
		return c.command(context.Background(), []string{"radosgw", "-f", "--rgw-frontends", "beast endpoint=127.0.0.1:" + port})
	})
}

func (c *cephCluster) configure(id, monitorPort string) error {
	plugins, _ := filepath.Glob(filepath.Join(c.root, "usr/lib/*/rados-classes")) // the pattern is valid
	if len(plugins) != 1 {
		return fmt.Errorf("%s does not hold Ceph's packages", c.root)
	}
	libraries := filepath.Dir(plugins[0])
	config := filepath.Join(c.dir, "ceph.conf")
	c.env = []string{
		"CEPH_CONF=" + config,
		fmt.Sprintf("LD_LIBRARY_PATH=%[1]s:%[1]s/ceph:%[2]s/usr/lib:%[2]s/lib/%[3]s", libraries, c.root, filepath.Base(libraries)),
	}
	if err := os.MkdirAll(filepath.Join(c.dir, "osd"), 0o755); err != nil {
		return err
	}
	return os.WriteFile(config, fmt.Appendf(nil, cephConfig, c.dir, libraries, id, monitorPort), 0o644)
}

func (c *cephCluster) logPath() string { return filepath.Join(c.dir, "daemons.log") }

func (c *cephCluster) command(ctx context.Context, args []string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(c.root, "usr/bin", args[0]), args[1:]...)
	command.Env, command.SysProcAttr = c.env, endWithParent()
	return command
}

func (c *cephCluster) run(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTime)
	defer cancel()
	if output, err := c.command(ctx, args).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

func (c *cephCluster) startDaemon(args []string) error {
	log, err := os.OpenFile(c.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	daemon := c.command(context.Background(), args)
	daemon.Stdout, daemon.Stderr = log, log
	if err := daemon.Start(); err != nil {
		return err
	}
	c.daemons = append(c.daemons, daemon)
	return nil
}

func (c *cephCluster) stop() {
	for _, daemon := range slices.Backward(c.daemons) {
		_ = daemon.Process.Kill() // it may have ended already
		_ = daemon.Wait()         // it was killed
	}
}

// MakeBucket makes a bucket on an S3 server.
func MakeBucket(endpoint, name string) error { return putEmpty(endpoint + "/" + name + "/") }

// PutEmpty sends an S3 server a PUT with no body, for a key of [Bucket] that
// zarrfs would not write, such as a directory marker.
func PutEmpty(endpoint, key string) error { return putEmpty(endpoint + "/" + Bucket + "/" + key) }

func putEmpty(url string) error {
	const payloadHash = "UNSIGNED-PAYLOAD"
	request, err := http.NewRequest(http.MethodPut, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-Amz-Content-Sha256", payloadHash)
	keys := aws.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey}
	if err := signer.NewSigner().SignHTTP(request.Context(), keys, request, payloadHash, "s3", "us-east-1", time.Now()); err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("PUT %s: %s", request.URL, response.Status)
	}
	return nil
}
