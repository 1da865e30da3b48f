package server

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/xdg-go/scram"
)

// users has what SCRAM needs to check each password.
type users struct {
	credentials map[string]scram.StoredCredentials
	// stranger stands for any other user, so that a login does not tell which there are.
	stranger scram.StoredCredentials
	// binding ties a login to the server's certificate. It is zero without one.
	binding scram.ChannelBinding
}

func newUsers(config Config) (u *users, err error) {
	if config.Password == "" {
		return nil, errors.New("the server needs a password")
	}
	factors := scram.KeyFactors{Salt: rand.Text(), Iters: 4096}
	u = &users{credentials: map[string]scram.StoredCredentials{}, stranger: scram.StoredCredentials{
		KeyFactors: factors, StoredKey: []byte(rand.Text()), ServerKey: []byte(rand.Text()),
	}}
	for user, password := range map[string]string{Owner: config.Password, Reader: config.ReaderPassword} {
		if password == "" {
			continue
		}
		u.credentials[user], err = credentialsOf(password, factors)
		if err != nil {
			return nil, err
		}
	}
	if config.Certificate != nil {
		// A certificate whose signature has no hash, as Ed25519's, allows no binding.
		state := tls.ConnectionState{PeerCertificates: []*x509.Certificate{config.Certificate.Leaf}}
		u.binding, _ = scram.NewTLSServerEndpointBinding(&state)
	}
	return u, nil
}

// credentialsOf takes a password that cannot be normalised as it is, as PostgreSQL's clients do.
func credentialsOf(password string, factors scram.KeyFactors) (scram.StoredCredentials, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		client, err = scram.SHA256.NewClientUnprepped("", password, "")
	}
	if err != nil {
		return scram.StoredCredentials{}, err
	}
	return client.GetStoredCredentialsWithError(factors)
}

// converse starts the check of a user's password. The name within SCRAM's own messages means nothing.
func (u *users) converse(user string, binding scram.ChannelBinding) (*scram.ServerConversation, error) {
	checker, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) {
		if known, ok := u.credentials[user]; ok {
			return known, nil
		}
		return u.stranger, nil
	})
	if err != nil {
		return nil, err
	}
	return checker.NewConversationWithChannelBinding(binding), nil
}

// KeptPassword returns the password in a folder's file "password", and the path of that file. If there is none
// it makes one, which only its owner can read.
func KeptPassword(folder string) (password, path string, err error) {
	const ownerOnly = 0o600
	path = filepath.Join(folder, "password")
	kept, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", path, fmt.Errorf("cannot read the password: %w", err)
	}
	password = strings.TrimSpace(strings.TrimPrefix(string(kept), "\uFEFF"))
	if password == "" {
		password = rand.Text()
		err = writeSynced(path, password+"\n", ownerOnly)
	}
	info, statErr := os.Stat(path)
	if statErr == nil && info.Mode().Perm()&^ownerOnly != 0 && runtime.GOOS != "windows" {
		err = cmp.Or(err, os.Chmod(path, ownerOnly))
	}
	if err != nil {
		return "", path, fmt.Errorf("cannot keep the password: %w", err)
	}
	return password, path, nil
}

func writeSynced(path, content string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Sync(), file.Close())
}
