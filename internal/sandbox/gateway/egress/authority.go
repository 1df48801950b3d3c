package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/berth/berth/internal/sandbox"
)

// AuthorityHash is OpenSSL's hash of the authority's subject, by which it finds a certificate in a directory.
const AuthorityHash = "04b0b3a5"

// An authority signs the certificates with which the gateway ends TLS. Its key is only ever in this process's memory,
// and no sandbox outlives the process.
type authority struct {
	certificate  *x509.Certificate
	key, leafKey *ecdsa.PrivateKey
}

func newAuthority() (*authority, error) {
	key, err1 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	leafKey, err2 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "berth gateway"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &authority{certificate, key, leafKey}, err
}

// issue returns a certificate for a name or an address.
func (a *authority) issue(host string) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"berth"}}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 1),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.leafKey.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}, err
}

// WriteCertificates fills dir with what sandboxes see at [sandbox.CertificateDir].
func (n *Network) WriteCertificates(dir string) error {
	a, err := n.authority()
	if err != nil {
		return err
	}
	all := []*x509.Certificate{a.certificate}
	for block, rest := pem.Decode(n.Registries.CABundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, certificate)
		}
	}
	var entries []pkcs12.TrustStoreEntry
	for i, certificate := range all { // Java keeps only one of those that share a name.
		entries = append(entries, pkcs12.TrustStoreEntry{Cert: certificate, FriendlyName: strconv.Itoa(i)})
	}
	forJava, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
	err = errors.Join(err, os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755))
	for name, content := range map[string][]byte{
		sandbox.AuthorityPath: own, sandbox.CABundlePath: slices.Concat(n.Registries.CABundle, own), sandbox.JavaTrustStorePath: forJava,
		sandbox.WgetConfigPath: []byte("ca_certificate = " + sandbox.AuthorityPath + "\n"),
	} {
		name = filepath.Join(dir, path.Base(name))
		err = errors.Join(err, os.WriteFile(name, content, 0o644), os.Chmod(name, 0o644))
	}
	return err
}
