package testbed

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// The made-up keys that an [S3] asks for.
const (
	S3KeyID  = "berth-test"
	S3Secret = "s3-secret-61c0de"
)

// s3Bucket holds every test's prefix, since SeaweedFS gives each bucket volumes of its own.
const s3Bucket = "berth"

// An S3 is a SeaweedFS server of the test's own, on loopback.
type S3 struct {
	Address string
	dir     string
	args    []string
	cmd     *exec.Cmd
}

// NewS3 starts a server that ends with the package's last test.
func NewS3(t testing.TB) *S3 {
	s := &S3{dir: Must(SharedDir())(t)}
	s.args = []string{
		CondaProgram(t, "seaweedfs", "weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none",
		"-master.volumeSizeLimitMB=2048", "-volume.max=100", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
		"-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.config=s3.json", "-s3.port.iceberg=0",
	}
	ports := FreePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		s.args = append(s.args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
		AtExit(func() error { return os.RemoveAll(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, ports[2*i+1])) }) // which no flag moves
	}
	s.Address = fmt.Sprint("127.0.0.1:", ports[0])
	config := fmt.Sprintf(`{"identities": [{"name": "berth", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`, S3KeyID, S3Secret)
	Check(t, os.WriteFile(filepath.Join(s.dir, "s3.json"), []byte(config), 0o600))
	AtExit(func() error { s.Crash(); return nil })
	s.Start(t)
	return s
}

var sharedS3 sharedServer[S3]

// SharedS3 returns the server for tests that do not stop it.
func SharedS3(t testing.TB) *S3 { return sharedS3.get(t, NewS3) }

// Start starts the server, and waits until it stores objects. That takes 15 seconds:
// SeaweedFS takes one, and then warms up. [S3.Pause] is a quicker outage.
func (s *S3) Start(t testing.TB) {
	s.cmd = exec.Command(s.args[0], s.args[1:]...)
	s.cmd.Dir, s.cmd.Env = s.dir, []string{"HOME=" + s.dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	Check(t, s.cmd.Start())
	Eventually(t, "SeaweedFS is ready", func() bool {
		s.put(t, s3Bucket, "") // It may be there already.
		return s.put(t, s3Bucket+"/first", "x") && s.put(t, s3Bucket+"/second", "x")
	})
}

func (s *S3) put(t testing.TB, path, body string) bool {
	req := Must(http.NewRequest(http.MethodPut, "http://"+s.Address+"/"+path, strings.NewReader(body)))(t)
	req.Close = true
	req.Header.Set("X-Amz-Content-Sha256", "UNSIGNED-PAYLOAD")
	keys := aws.Credentials{AccessKeyID: S3KeyID, SecretAccessKey: S3Secret}
	Check(t, v4.NewSigner().SignHTTP(req.Context(), keys, req, "UNSIGNED-PAYLOAD", "s3", "us-east-1", time.Now()))
	resp, err := (&http.Client{Timeout: 20 * time.Second}).Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// Crash stops the server with no time to save anything.
func (s *S3) Crash() {
	if s.cmd != nil && s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
}

// Pause makes the server hang, until resume is called.
func (s *S3) Pause() (resume func()) {
	_ = s.cmd.Process.Signal(syscall.SIGSTOP)
	_, _ = syscall.Wait4(s.cmd.Process.Pid, nil, syscall.WUNTRACED, nil) // Its threads go on until each has seen the signal.
	return func() { _ = s.cmd.Process.Signal(syscall.SIGCONT) }
}

// NewBucket returns the variables that give berth an empty place in a bucket. The first is BERTH_BLOB_URL.
func (s *S3) NewBucket(testing.TB) []string {
	return []string{
		fmt.Sprintf("BERTH_BLOB_URL=s3://%s/test%s?endpoint=http://%s", s3Bucket, Marker(), s.Address),
		"AWS_ACCESS_KEY_ID=" + S3KeyID, "AWS_SECRET_ACCESS_KEY=" + S3Secret,
	}
}

// Getenv returns a function like [os.Getenv] for a list of variables. Later entries win.
func Getenv(env ...string) func(string) string {
	return func(name string) (value string) {
		for _, entry := range env {
			if v, ok := strings.CutPrefix(entry, name+"="); ok {
				value = v
			}
		}
		return value
	}
}
