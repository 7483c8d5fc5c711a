// Package sftp is the file store for sftp:// locations.
//
// It signs in to no server whose host key it has not been given. A file is
// written under a hidden name and then renamed, so it appears whole.
package sftp

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
)

// Settings are those of a connection.
type Settings struct {
	Password   job.Secret `job:"password" help:"The password of an OData or SFTP user or, with private_key, that key's passphrase."`
	PrivateKey job.Secret `job:"private_key" help:"The file of the SFTP user's private key, or the key itself."`
	HostKey    string     `job:"host_key" help:"The SFTP server's public key, as ssh-keyscan prints it, or its SHA256 fingerprint."`
	KnownHosts string     `job:"known_hosts" help:"The file that lists the SFTP server's key. The default is ~/.ssh/known_hosts."`
}

// Driver opens sftp://USER@HOST:PORT/PATH.
var Driver = storage.Driver{Scheme: "sftp", Session: session}

// Syntax is how a job writes a connection to a server.
var Syntax = job.Syntax{Name: "SFTP", Settings: reflect.TypeFor[Settings](), Check: check}

func check(c *job.Checker, conn *job.Connection) {
	if _, _, err := parse(string(conn.URL), job.Within{Job: c.Job(), Connection: conn}); err != nil {
		c.Add(fault.As(fault.At(conn.At("url"), err)))
	}
}

// A login is whom to sign in as, where, and how.
type login struct {
	user, address string
	Settings
}

func session(location string, settings any) (name, within string, open func() storage.Store, err error) {
	in, _ := settings.(job.Within) // a location on a command line has no job
	l, within, err := parse(location, in)
	name = fmt.Sprintf("%q", []string{l.user, l.address, string(l.Password), string(l.PrivateKey), l.HostKey, l.KnownHosts})
	return name, within, func() storage.Store { return &store{login: l} }, err
}

// parse divides a location into its login and its path. The path is taken as it stands, since it may be a pattern.
func parse(location string, in job.Within) (l login, within string, err error) {
	location, query := storage.CutSettings(location)
	authority, within, _ := strings.Cut(location[len("sftp://"):], "/")
	u, err := url.Parse("sftp://" + authority)
	if err != nil || u.User.Username() == "" || u.Hostname() == "" {
		return l, "", fault.Invalidf(fault.Pos{}, "the SFTP location cannot be read").WithFix("write it as sftp://user@host:port/path")
	}
	if _, has := u.User.Password(); has {
		return l, "", fault.Invalidf(fault.Pos{}, "an SFTP location holds no password, since it names files in messages").
			WithFix("give it as the connection's password, or in %s", PasswordVariable)
	}
	l = login{user: u.User.Username(), address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22"))}
	if in.Connection != nil {
		l.Settings = job.SettingsOf[Settings](in.Connection)
	}
	if err := l.complete(query, in.Job); err != nil {
		return l, "", err
	}
	// The server starts a path that is not absolute at the user's own folder.
	if home, ok := strings.CutPrefix(within+"/", "~/"); ok {
		return l, path.Clean("./" + home), nil
	}
	return l, path.Clean("/" + within), nil
}

// PasswordVariable has the password for a location that has no connection to give one.
const PasswordVariable = "SLUICE_SFTP_PASSWORD"

// complete adds the settings that follow the location, and makes paths absolute. j may be nil.
func (l *login) complete(query string, j *job.Job) error {
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		switch key {
		case "":
		case "private_key":
			l.PrivateKey = job.Secret(value)
		case "host_key":
			l.HostKey = value
		case "known_hosts":
			l.KnownHosts = value
		default:
			return fault.Invalidf(fault.Pos{}, "an SFTP location takes no setting %q", key).WithFix("it takes private_key, host_key and known_hosts")
		}
	}
	l.Password = cmp.Or(l.Password, job.Secret(os.Getenv(PasswordVariable)))
	locate := func(file string) string {
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			home, _ := os.UserHomeDir() // with none, the file is not found
			return filepath.Join(home, rest)
		}
		if j == nil {
			return file
		}
		return j.Path(file)
	}
	if l.PrivateKey != "" && !l.holdsKey() {
		l.PrivateKey = job.Secret(locate(string(l.PrivateKey)))
	}
	l.KnownHosts = locate(cmp.Or(l.KnownHosts, "~/.ssh/known_hosts"))
	return nil
}

func (l *login) holdsKey() bool { return strings.Contains(string(l.PrivateKey), "PRIVATE KEY-----") }

func (l *login) String() string { return "sftp://" + l.user + "@" + l.address }

// timeout is the longest wait for a server that is silent.
const timeout = 2 * time.Minute

func (l *login) config() (config *ssh.ClientConfig, err error) {
	config = &ssh.ClientConfig{User: l.user}
	config.HostKeyCallback, config.HostKeyAlgorithms, err = l.trust()
	if err != nil {
		return nil, err
	}
	if l.PrivateKey != "" {
		signer, err := l.signer()
		if err != nil {
			return nil, err
		}
		config.Auth = append(config.Auth, ssh.PublicKeys(signer))
	}
	if password := string(l.Password); password != "" {
		answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}
		config.Auth = append(config.Auth, ssh.Password(password), ssh.KeyboardInteractive(answer))
	}
	if config.Auth == nil {
		return nil, fault.Invalidf(fault.Pos{}, "there is nothing to sign in to %v with", l).WithFix("give its connection a password or a private_key")
	}
	return config, nil
}

// signer reads the private key. A password that turns out to be its passphrase is not sent to the server.
func (l *login) signer() (_ ssh.Signer, err error) {
	key := []byte(l.PrivateKey)
	if !l.holdsKey() {
		key, err = os.ReadFile(string(l.PrivateKey))
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok { // which would quote what may be a broken key
		return nil, fault.Invalidf(fault.Pos{}, "cannot read the file of private_key for %v: %v", l, failed.Err)
	}
	signer, err := ssh.ParsePrivateKey(key)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(key, []byte(l.Password))
		l.Password = ""
	}
	if err != nil {
		return nil, fault.Invalidf(fault.Pos{}, "cannot use the private key for %v: %v", l, err).WithFix("give one in OpenSSH's or PEM format, with any passphrase as password")
	}
	return signer, nil
}

// trust returns the check of the server's key, and the algorithms to ask for so that it shows the one that is known.
func (l *login) trust() (_ ssh.HostKeyCallback, algorithms []string, err error) {
	var known []ssh.PublicKey
	accepts := func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if ssh.FingerprintSHA256(key) == strings.TrimRight(strings.TrimSpace(l.HostKey), "=") ||
			slices.ContainsFunc(known, func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) }) {
			return nil
		}
		return errors.New("unknown")
	}
	switch {
	case l.HostKey == "":
		accepts, known, err = l.readKnownHosts(accepts)
	case !strings.HasPrefix(l.HostKey, "SHA256:"):
		known, err = parseHostKeys(l.HostKey)
	}
	for _, key := range known {
		if key.Type() == ssh.KeyAlgoRSA {
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		algorithms = append(algorithms, key.Type())
	}
	// A server with none of those shows another, which the error can then name.
	algorithms = slices.Concat(algorithms, []string{ssh.KeyAlgoED25519}, ssh.SupportedAlgorithms().HostKeys)
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		if accepts(host, remote, key) == nil {
			return nil
		}
		return fault.Invalidf(fault.Pos{}, "the host key of %s is unknown or has changed, so nothing was sent to it: it shows %s %s", l.address, key.Type(), ssh.FingerprintSHA256(key)).
			WithFix("ask the server's owner whether that is its key, and then give it as the connection's host_key")
	}, algorithms, err
}

func parseHostKeys(text string) (keys []ssh.PublicKey, err error) {
	for rest := []byte(text); err == nil; {
		var key ssh.PublicKey
		key, _, _, rest, err = ssh.ParseAuthorizedKey(rest) // which takes a host's name before the key for options
		if err == nil {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, fault.Invalidf(fault.Pos{}, "host_key is not a public key").WithFix("write it as ssh-ed25519 AAAA..., or as SHA256:...")
	}
	return keys, nil
}

// readKnownHosts returns the file's check, and its keys for the server. With no file it returns none.
func (l *login) readKnownHosts(none ssh.HostKeyCallback) (_ ssh.HostKeyCallback, known []ssh.PublicKey, err error) {
	accepts, err := knownhosts.New(l.KnownHosts)
	if errors.Is(err, os.ErrNotExist) {
		return none, nil, nil
	} else if err != nil {
		return nil, nil, fault.Invalidf(fault.Pos{}, "cannot read known_hosts: %v", err)
	}
	// The file tells which keys it has only by refusing another.
	stranger, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil, nil, err
	}
	if refusal, ok := errors.AsType[*knownhosts.KeyError](accepts(l.address, &net.TCPAddr{}, stranger)); ok {
		for _, want := range refusal.Want {
			known = append(known, want.Key)
		}
	}
	return accepts, known, nil
}
