package server

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestDoctorRefusesWhatServeWould(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(dir+"/logs", 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := checkDataDir(dir); !strings.Contains(fmt.Sprint(err), `already has "logs"`) {
		t.Errorf("got %v", err)
	}
}
